"""Alarms as charts draw them. Only a few fields of each diagnosis are read."""

from typing import Any

from sqlalchemy import Connection, Row, Select, func, select

from varisource_schemas.series import AlarmSpan
from varisource_services.store.alarms import NOT_CLOSED
from varisource_services.store.tables import alarms

_FIRST = alarms.c.diagnosis["first_sequence"].as_float()  # as_integer has 32 bits
_ALARMS: Select[*tuple[Any, ...]] = select(
    *alarms.c["id", "state", "kind", "source", "ended_sequence", "closed_sequence"],
    alarms.c.diagnosis["sentence"].as_string().label("sentence"),
    _FIRST.label("first_sequence"),
    alarms.c.diagnosis["last_sequence"].as_float().label("over_at"),
)


def within(connection: Connection, stream_id: int, span: range) -> list[AlarmSpan]:
    query = _ALARMS.where(
        alarms.c.stream_id == stream_id,
        func.coalesce(alarms.c.ended_sequence, span.start) >= span.start,
        func.coalesce(alarms.c.closed_sequence, span.start) >= span.start,
        span.stop > _FIRST,
    )
    return list(map(_alarm, connection.execute(query.order_by(alarms.c.id)))) if span else []


def most_urgent(connection: Connection, stream_id: int) -> AlarmSpan | None:
    """The newest open one, or else the newest acknowledged one."""
    query = _ALARMS.where(alarms.c.stream_id == stream_id, NOT_CLOSED)
    order = alarms.c.state != "open", alarms.c.id.desc()
    row = connection.execute(query.order_by(*order).limit(1)).first()
    return _alarm(row) if row else None


def _alarm(row: Row[*tuple[Any, ...]]) -> AlarmSpan:
    ends = [end for end in (row.ended_sequence, row.closed_sequence, row.over_at) if end]
    return AlarmSpan(**row._asdict(), last_sequence=min(ends, default=None))
