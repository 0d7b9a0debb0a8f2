"""Removing a stream's rows, a little in each transaction, so that other streams go on."""

from collections.abc import Iterator
from typing import Any

from sqlalchemy import Column, ColumnElement, Connection, Table, delete, func, select

from varisource_services.store import tables
from varisource_services.store.streams import StreamState

ROWS = 5_000
LARGE_ROWS = 100  # of those that may hold a scan in 3D, a model's file or a refused message
_LARGE = (
    tables.surfaces,
    tables.model_files,
    tables.rejections,
    tables.alarm_shapes,
    tables.score_blocks,
)


def order() -> list[Table]:
    """Rows go before those that they refer to. The outbox is first, since a relay reads it."""
    others = [table for table in tables.metadata.sorted_tables if table is not tables.outbox]
    return [tables.outbox, *reversed(others)]


def remove_some(connection: Connection, stream: StreamState, table: Table) -> bool:
    """Return whether this table may hold more. The stream's own row is left to the caller."""
    for own in _owned(connection, stream, table):
        if (key := _running_key(table)) is None:
            connection.execute(delete(table).where(own))
            continue
        most = LARGE_ROWS if table in _LARGE else ROWS
        some = select(key).where(own).order_by(key).limit(most).subquery()
        last = connection.scalar(select(func.max(some.c[key.name])))
        if last is not None:
            connection.execute(delete(table).where(own, key <= last))
            return True
    return False


def _owned(
    connection: Connection, stream: StreamState, table: Table
) -> Iterator[ColumnElement[bool]]:
    """Conditions that together pick the stream's rows, if the table has any."""
    if "stream_id" in table.c:
        yield table.c.stream_id == stream.id
    elif "model_id" in table.c:
        models = select(tables.models.c.id).where(tables.models.c.stream_id == stream.id)
        yield from (table.c.model_id == model for model in connection.scalars(models).all())
    elif "alarm_id" in table.c:
        alarms = select(tables.alarms.c.id).where(tables.alarms.c.stream_id == stream.id)
        yield table.c.alarm_id.in_(alarms)
    elif table is tables.rejections:
        yield table.c.stream == stream.name


def _running_key(table: Table) -> Column[Any] | None:
    """A table with none of these has few rows for one stream."""
    names = ("sequence", "last_sequence", "id", "model_id", "alarm_id")
    return next((table.c[name] for name in names if name in table.primary_key.columns), None)
