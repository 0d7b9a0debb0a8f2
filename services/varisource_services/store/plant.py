"""Streams at a glance, and the readings for metrics and health. Each is cheap at any size."""

import shutil
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from uuid import uuid4

from sqlalchemy import Connection, delete, func, insert, select

from varisource_schemas.base import Page
from varisource_schemas.plant import Plant, StreamGlance
from varisource_schemas.rejections import STRAY
from varisource_schemas.streams import RunState, Stream
from varisource_services.store import alarms, jobs, models, rejections
from varisource_services.store.database import Database
from varisource_services.store.queries import Window, clock
from varisource_services.store.rejections import RejectionFilter
from varisource_services.store.streams import HAS_SCANS, StreamState, find
from varisource_services.store.tables import probes, scans, scores, streams

RECENT_SCANS = 300
TREND_POINTS = 60
MOST_REJECTIONS = 1_000


@dataclass(frozen=True)
class Room:
    size: int  # both in bytes
    free: int


def overview(connection: Connection, window: Window, states: Collection[RunState]) -> Plant:
    listed = page(connection, window, states)
    glances = [each for stream in listed.items if (each := _glance(connection, stream))]
    return Plant(
        items=glances, next=listed.next, stray_rejections=_waiting_rejections(connection, STRAY)
    )


def _glance(connection: Connection, stream: Stream) -> StreamGlance | None:
    """None if it has just been deleted."""
    row = connection.execute(select(streams).where(streams.c.name == stream.name)).first()
    if row is None:
        return None
    first, last = stream.scans - RECENT_SCANS + 1, stream.scans
    recent = connection.execute(
        select(*scans.c["sequence", "model_id", "measured_at", "history"])
        .where(scans.c.stream_id == row.id, scans.c.sequence.between(first, last))
        .order_by(scans.c.sequence)
    ).all()
    query = select(*scores.c["sequence", "model_id", "severity", "flag"]).where(
        scores.c.stream_id == row.id, scores.c.sequence.between(first, last)
    )
    scored = {score[:2]: score for score in connection.execute(query)}
    shown = [scored[scan[:2]] for scan in recent if scan[:2] in scored]
    run = max(-(-len(shown) // TREND_POINTS), 1)
    return StreamGlance(
        **dict(stream),
        recent_scans=len(recent),
        rate=_per_hour([s.measured_at for s in recent if s.measured_at and not s.history]),
        heard_at=row.heard_at,
        silent=row.silence_id is not None,
        flagged=sum(score.flag for score in shown) / len(shown) if shown else None,
        trend=[max(s.severity for s in shown[at : at + run]) for at in range(0, len(shown), run)],
        top_alarm=alarms.most_urgent(connection, row.id),
        rejections=_waiting_rejections(connection, stream.name),
    )


def _waiting_rejections(connection: Connection, name: str) -> int:
    return rejections.count(connection, RejectionFilter(name), MOST_REJECTIONS)


def describe(connection: Connection, stream: StreamState) -> Stream:
    model = stream.active_model
    latest = select(func.max(scans.c.measured_at)).where(scans.c.stream_id == stream.id)
    return Stream(
        **stream.settings.model_dump(),
        name=stream.name,
        station=stream.station,
        part_number=stream.part_number,
        state=stream.state,
        open_alarms=alarms.count_open(connection, stream.id),
        last_scan_at=connection.scalar(latest),
        scans=stream.last_sequence,
        scored=stream.last_sequence if model else 0,
        active_model=model,
        provisional=models.get(connection, stream.id, model).provisional if model else False,
        training=jobs.status(connection, stream.id),
    )


def page(
    connection: Connection, window: Window, states: Collection[RunState], station: str | None = None
) -> Page[Stream]:
    query = select(streams.c.id, streams.c.name).where(streams.c.state.in_(states))
    query = query.where(streams.c.station == station) if station else query
    rows, cursor = window.fetch(connection, query, streams.c.id)
    return Page(items=describe_each(connection, [row["name"] for row in rows]), next=cursor)


def describe_each(connection: Connection, names: Collection[str]) -> list[Stream]:
    """One that is being deleted is left out."""
    found = (find(connection, name) for name in names)
    return [describe(connection, stream) for stream in found if stream]


def rooms(database: Database) -> dict[str, Room]:
    """Only what can be seen from here: a bucket has no size, nor has another machine's disk.

    Space that is reserved for root doesn't count.
    """
    folders, found = {}, {}
    if database.blobs and "://" not in database.blobs.url:
        folders["blobs"] = Path(database.blobs.url)
    if database.on_sqlite:
        folders["database"] = Path(str(database)).parent
    for store, folder in folders.items():
        with suppress(OSError):
            usage = shutil.disk_usage(folder)
            found[store] = Room(usage.used + usage.free, usage.free)
    return found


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
        streams.c.state == "running", HAS_SCANS, streams.c.heard_at.is_not(None)
    )
    rows, time = connection.execute(query).all(), clock(connection)
    return {name: max((time - heard_at).total_seconds(), 0) for name, heard_at in rows}


def _per_hour(times: Sequence[datetime]) -> float | None:
    seconds = (max(times) - min(times)).total_seconds() if times else 0
    return 3600 * (len(times) - 1) / seconds if seconds else None
