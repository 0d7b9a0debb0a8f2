"""Streams, and the lock that orders all that happens on one."""

from dataclasses import dataclass

from sqlalchemy import Connection, insert, select, update
from sqlalchemy.exc import IntegrityError

from varisource_schemas.base import Page
from varisource_schemas.streams import RunState, Stream, StreamSettings
from varisource_services.errors import NotFoundError
from varisource_services.store import jobs, models, periods
from varisource_services.store.paging import Window
from varisource_services.store.tables import streams


@dataclass(frozen=True)
class StreamState:
    id: int
    name: str
    settings: StreamSettings
    last_sequence: int  # also the number of scans, since sequence numbers have no gaps
    period: periods.Period | None
    state: RunState

    @property
    def active_model(self) -> int | None:
        return self.period.model_id if self.period else None


def find(connection: Connection, name: str, *, lock: bool = False) -> StreamState | None:
    """With `lock`, others who ask for the lock wait until this transaction ends."""
    query = select(streams).where(streams.c.name == name)
    row = connection.execute(query.with_for_update() if lock else query).first()
    if row is None:
        return None
    settings = StreamSettings.model_validate(row.settings)
    period = periods.current_period(connection, row.id)
    return StreamState(row.id, row.name, settings, row.last_sequence, period, row.state)


def get(connection: Connection, name: str, *, lock: bool = False) -> StreamState:
    stream = find(connection, name, lock=lock)
    if stream is None:
        raise NotFoundError(f"There is no stream {name!r}. Create it with PUT /v1/streams/{name}.")
    return stream


def create(connection: Connection, name: str, settings: StreamSettings) -> bool:
    """False if another transaction has just created it."""
    row = insert(streams).values(name=name, settings=settings.model_dump(mode="json"))
    try:
        with connection.begin_nested():
            connection.execute(row)
    except IntegrityError:
        return False
    return True


def change(connection: Connection, stream: StreamState, settings: StreamSettings) -> None:
    values = settings.model_dump(mode="json")
    connection.execute(update(streams).where(streams.c.id == stream.id).values(settings=values))


def describe(connection: Connection, name: str) -> Stream:
    stream = get(connection, name)
    model = stream.active_model
    return Stream(
        **stream.settings.model_dump(),
        name=name,
        state=stream.state,
        scans=stream.last_sequence,
        scored=stream.last_sequence if model else 0,
        active_model=model,
        provisional=models.get(connection, stream.id, model).provisional if model else False,
        training=jobs.status(connection, stream.id),
    )


def page(connection: Connection, window: Window) -> Page[Stream]:
    rows, cursor = window.fetch(connection, select(streams.c.id, streams.c.name), streams.c.id)
    return Page(items=[describe(connection, row["name"]) for row in rows], next=cursor)


def describe_all(connection: Connection) -> list[Stream]:
    return [describe(connection, name) for name in connection.scalars(select(streams.c.name)).all()]
