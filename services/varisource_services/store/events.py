"""The log of events on a line."""

from datetime import datetime
from typing import Any

from sqlalchemy import ColumnElement, Connection, Select, delete, func, insert, select, true

from varisource.spc.causes.history import Event
from varisource_schemas.base import Page
from varisource_schemas.events import EventKind, LineEvent
from varisource_services.store.queries import Window, any_id, found
from varisource_services.store.tables import events, scans


def add(
    connection: Connection, stream_id: int, at: datetime, kind: EventKind, note: str, actor: str
) -> LineEvent:
    row = insert(events).values(stream_id=stream_id, at=at, kind=kind, note=note, logged_by=actor)
    return get(connection, stream_id, connection.execute(row.returning(events.c.id)).scalar_one())


def get(connection: Connection, stream_id: int, event_id: int) -> LineEvent:
    query = _listed(stream_id).where(events.c.id == any_id(event_id))
    return LineEvent(**found(connection, query, f"This stream has no event {event_id}."))


def remove(connection: Connection, event: LineEvent) -> None:
    connection.execute(delete(events).where(events.c.id == event.id))


def page(
    connection: Connection,
    stream_id: int,
    window: Window,
    since: datetime | None = None,
    until: datetime | None = None,
    kind: EventKind | None = None,
) -> Page[LineEvent]:
    """In the order in which they were logged. As for parts, `until` itself is left out."""
    query = _listed(stream_id).where(
        events.c.at >= since if since else true(),
        events.c.at < until if until else true(),
        events.c.kind == kind if kind else true(),
    )
    return window.page(connection, query, events.c.id, LineEvent.model_validate)


def between(
    connection: Connection, stream_id: int, since: datetime | None, until: datetime | None
) -> list[Event]:
    """In order of time, with both ends included."""
    query = select(*events.c["at", "kind", "note"]).where(
        events.c.stream_id == stream_id,
        events.c.at >= since if since else true(),
        events.c.at <= until if until else true(),
    )
    return [Event(*row) for row in connection.execute(query.order_by(events.c.at, events.c.id))]


def live_parts_around(
    connection: Connection, stream_id: int, at: datetime
) -> tuple[int | None, int | None]:
    """The sequence numbers of the live parts next to this time, the lower first."""
    time = scans.c.measured_at
    live = select(scans.c.sequence).where(scans.c.stream_id == stream_id, ~scans.c.history).limit(1)
    sides = live.where(time < at).order_by(time.desc()), live.where(time >= at).order_by(time)
    near = [sequence for side in sides if (sequence := connection.scalar(side))]
    return min(near, default=None), max(near, default=None)


def _listed(stream_id: int) -> Select[*tuple[Any, ...]]:
    return select(events, _next_part(stream_id)).where(events.c.stream_id == stream_id)


def _next_part(stream_id: int) -> ColumnElement[int]:
    """The first that was measured after the event, or else that came after it with no time."""

    def first(
        time: ColumnElement[datetime], *conditions: ColumnElement[bool]
    ) -> ColumnElement[int]:
        later = select(scans.c.sequence).where(scans.c.stream_id == stream_id, time >= events.c.at)
        return later.where(*conditions).order_by(time, scans.c.sequence).limit(1).scalar_subquery()

    undated = first(scans.c.arrived_at, scans.c.measured_at.is_(None))
    return func.coalesce(first(scans.c.measured_at), undated).label("sequence")
