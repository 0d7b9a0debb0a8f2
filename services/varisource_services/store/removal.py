"""Removing a deleted stream's rows, and raw scans that have been kept long enough.

Each call removes a little, so that other streams go on.
"""

from collections.abc import Collection, Iterator
from datetime import datetime
from itertools import takewhile
from typing import Any

from sqlalchemy import (
    Column,
    ColumnElement,
    Connection,
    Table,
    delete,
    func,
    insert,
    select,
    update,
)

from varisource_schemas.blobs import BlobAddress
from varisource_services.store import raw, tables
from varisource_services.store.jobs import OPEN
from varisource_services.store.queries import one_of
from varisource_services.store.streams import StreamState
from varisource_services.store.tables import (
    baseline_scans,
    jobs,
    models,
    scans,
    spent_blobs,
    streams,
    surfaces,
)

ROWS = 5_000
LARGE_ROWS = 100  # of those that may hold a scan in 3D, a model's file or a refused message
_LARGE = (
    tables.surfaces,
    tables.model_files,
    tables.rejections,
    tables.alarm_shapes,
    tables.score_blocks,
    tables.gauge_studies,
)

EXPIRED_SCANS = {"profile": 1_000, "surface": 100}


def tables_in_order() -> list[Table]:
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


def expired(connection: Connection, stream: StreamState, before: datetime) -> range:
    """The next few scans that arrived before this time.

    There are none while scans wait for a first model, or while a job may need them.
    """
    first = stream.removed_until + 1
    working = select(jobs.c.id).where(jobs.c.stream_id == stream.id, jobs.c.state.in_(OPEN))
    if stream.active_model is None or connection.scalar(working.limit(1)):
        return range(0)
    ahead = scans.c.sequence.between(
        first, stream.removed_until + EXPIRED_SCANS[stream.settings.kind]
    )
    query = select(scans.c.arrived_at).where(scans.c.stream_id == stream.id, ahead)
    times = connection.scalars(query.order_by(scans.c.sequence)).all()
    return range(first, first + len(list(takewhile(lambda time: time and time < before, times))))


def remove_expired(connection: Connection, stream: StreamState, span: range) -> int:
    """Return how many there were outside the baselines. Needs the stream's lock.

    Their blobs are noted as spent, since a file can't be removed in a transaction.
    """
    table = raw.table_of(stream)
    in_a_baseline = (
        select(baseline_scans.c.sequence)
        .join_from(baseline_scans, models)
        .where(models.c.stream_id == stream.id)
        .where(baseline_scans.c.sequence.between(span[0], span[-1]))
    )
    expired = (
        table.c.stream_id == stream.id,
        table.c.sequence.between(span[0], span[-1]),
        table.c.sequence.not_in(in_a_baseline),
    )
    if table is surfaces:
        names = tuple(spent_blobs.c.keys())
        blobs = select(*surfaces.c[names]).where(*expired, surfaces.c.blob_key.is_not(None))
        connection.execute(insert(spent_blobs).from_select(names, blobs))
    its_row = update(streams).where(streams.c.id == stream.id)
    connection.execute(its_row.values(removed_until=span[-1]))
    return connection.execute(delete(table).where(*expired)).rowcount


def spent_blobs_of(connection: Connection, stream_id: int) -> dict[int, BlobAddress | None]:
    """The next few, by sequence number. None stands for one that another scan has too."""
    shared = select(surfaces.c.sequence).where(surfaces.c.blob_sha256 == spent_blobs.c.blob_sha256)
    query = select(spent_blobs, shared.exists().label("shared"))
    query = query.where(spent_blobs.c.stream_id == stream_id).order_by(spent_blobs.c.sequence)
    return {
        row.sequence: None if row.shared else BlobAddress(key=row.blob_key, sha256=row.blob_sha256)
        for row in connection.execute(query.limit(EXPIRED_SCANS["surface"]))
    }


def forget_spent(connection: Connection, stream_id: int, until: int) -> None:
    done = spent_blobs.c.stream_id == stream_id, spent_blobs.c.sequence <= until
    connection.execute(delete(spent_blobs).where(*done))


def blobs_in_use(connection: Connection, checksums: Collection[str]) -> set[str]:
    its = surfaces.c.blob_sha256
    return set(connection.scalars(select(its).where(one_of(connection, its, checksums))))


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
