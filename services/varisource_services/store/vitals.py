"""Readings for the metrics and the health checks. Each is cheap enough for every scrape."""

import shutil
from dataclasses import dataclass
from pathlib import Path
from uuid import uuid4

from sqlalchemy import Connection, delete, func, insert, select

from varisource_services.store.clock import clock
from varisource_services.store.tables import IN_USE, jobs, probes, streams


@dataclass(frozen=True)
class Room:
    size: int  # both in bytes
    free: int


def room_at(folder: str | Path) -> Room | None:
    """None for a folder that is missing. Space that is reserved for root doesn't count."""
    try:
        usage = shutil.disk_usage(folder)
    except OSError:
        return None
    return Room(usage.used + usage.free, usage.free)


def database_bytes(connection: Connection) -> int:
    """Tables and indexes, without the write-ahead log."""
    if connection.dialect.name == "sqlite":
        query = "SELECT page_count * page_size FROM pragma_page_count(), pragma_page_size()"
    else:
        query = "SELECT pg_database_size(current_database())"
    return int(connection.exec_driver_sql(query).scalar_one())


def add_probe(connection: Connection, content: bytes) -> None:
    connection.execute(insert(probes).values(key=uuid4().hex, content=content))


def remove_probes(connection: Connection) -> None:
    connection.execute(delete(probes))


def quiet_seconds(connection: Connection) -> dict[str, float]:
    """Since the last live scan or the resumption, for running streams that have had a scan."""
    query = select(streams.c.name, streams.c.heard_at).where(
        streams.c.state == "running", streams.c.last_sequence > 0, streams.c.heard_at.is_not(None)
    )
    rows, time = connection.execute(query).all(), clock(connection)
    return {name: max((time - heard_at).total_seconds(), 0) for name, heard_at in rows}


def job_failures(connection: Connection) -> dict[str, int]:
    """Failed tries at jobs of any kind, for streams that are in use. Cancelled jobs count too."""
    query = (
        select(streams.c.name, func.coalesce(func.sum(jobs.c.failures), 0))
        .outerjoin_from(streams, jobs)
        .where(streams.c.state.in_(IN_USE))
        .group_by(streams.c.name)
    )
    return {name: int(count) for name, count in connection.execute(query)}
