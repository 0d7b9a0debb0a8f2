"""Streams at a glance, and the readings for metrics and health. Each is cheap at any size."""

import shutil
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from uuid import uuid4

from sqlalchemy import (
    BigInteger,
    Connection,
    RowMapping,
    Select,
    bindparam,
    case,
    delete,
    func,
    insert,
    select,
)

from varisource_schemas.base import Page
from varisource_schemas.plant import Plant, StreamGlance
from varisource_schemas.rejections import STRAY
from varisource_schemas.series import AlarmSpan
from varisource_schemas.streams import RunState, Stream, StreamSettings
from varisource_services.store import alarms, jobs, rejections
from varisource_services.store.database import Database
from varisource_services.store.queries import Window, clock
from varisource_services.store.rejections import RejectionFilter
from varisource_services.store.streams import DOOMED, HAS_SCANS, StreamState
from varisource_services.store.tables import alarms as alarms_table
from varisource_services.store.tables import (
    chart_periods,
    limits,
    models,
    probes,
    scans,
    scores,
    streams,
)

RECENT_SCANS = 300
TREND_POINTS = 60
MOST_REJECTIONS = 1_000

# One statement for all the streams of a page, built once.
_ACTIVE_MODEL = (
    select(limits.c.model_id)
    .join_from(chart_periods, limits)
    .where(chart_periods.c.stream_id == streams.c.id)
    .order_by(chart_periods.c.id.desc())
    .limit(1)
    .correlate(streams)
    .scalar_subquery()
)
_STREAMS: Select[*tuple[Any, ...]] = select(
    streams,
    _ACTIVE_MODEL.label("active_model"),
    select(models.c.description["provisional"].as_boolean())
    .where(models.c.id == _ACTIVE_MODEL)
    .label("provisional"),
    select(func.count())
    .where(alarms_table.c.stream_id == streams.c.id, alarms.NOT_CLOSED)
    .label("open_alarms"),
    select(func.max(scans.c.measured_at))
    .where(scans.c.stream_id == streams.c.id)
    .label("last_scan_at"),
).where(streams.c.state != DOOMED)
_GLANCES = _STREAMS.add_columns(
    rejections.waiting_under(streams.c.name, MOST_REJECTIONS).label("rejections")
)
_RECENT = bindparam("first", type_=BigInteger), bindparam("last", type_=BigInteger)
_LIVE_TIME = case((~scans.c.history, scans.c.measured_at))
_PACE = select(func.count(_LIVE_TIME), func.min(_LIVE_TIME), func.max(_LIVE_TIME)).where(
    scans.c.stream_id == bindparam("id"), scans.c.sequence.between(*_RECENT)
)
_SHOWN_MODEL = select(scans.c.model_id).where(
    scans.c.stream_id == scores.c.stream_id, scans.c.sequence == scores.c.sequence
)
_SCORES = (
    select(scores.c.severity, scores.c.flag)
    .where(scores.c.stream_id == bindparam("id"), scores.c.sequence.between(*_RECENT))
    .where(scores.c.model_id == _SHOWN_MODEL.scalar_subquery())
    .order_by(scores.c.sequence)
)


@dataclass(frozen=True)
class Room:
    size: int  # both in bytes
    free: int


def overview(connection: Connection, window: Window, states: Collection[RunState]) -> Plant:
    query = _GLANCES.where(streams.c.state.in_(states))
    rows, cursor = window.fetch(connection, query, streams.c.id)
    urgent = alarms.most_urgent(connection, [row["id"] for row in rows])
    glances = [
        _glance(connection, row, stream, urgent.get(row["id"]))
        for row, stream in zip(rows, _described(connection, rows), strict=True)
    ]
    strays = rejections.count(connection, RejectionFilter(STRAY), MOST_REJECTIONS)
    return Plant(items=glances, next=cursor, stray_rejections=strays)


def _glance(
    connection: Connection, row: RowMapping, stream: Stream, top_alarm: AlarmSpan | None
) -> StreamGlance:
    recent = {"id": row["id"], "first": stream.scans - RECENT_SCANS + 1, "last": stream.scans}
    dated, earliest, latest = connection.execute(_PACE, recent).one()
    seconds = (latest - earliest).total_seconds() if dated else 0
    shown = connection.execute(_SCORES, recent).all()
    severities, flags = zip(*shown, strict=True) if shown else ((), ())
    run = max(-(-len(shown) // TREND_POINTS), 1)
    return StreamGlance(
        **dict(stream),
        recent_scans=min(stream.scans, RECENT_SCANS),
        rate=3600 * (dated - 1) / seconds if seconds else None,
        heard_at=row["heard_at"],
        silent=row["silence_id"] is not None,
        flagged=sum(flags) / len(shown) if shown else None,
        trend=[max(severities[at : at + run]) for at in range(0, len(shown), run)],
        top_alarm=top_alarm,
        rejections=row["rejections"],
    )


def describe(connection: Connection, stream: StreamState) -> Stream:
    """Needs the stream's lock or a snapshot, so that it is still there."""
    (described,) = describe_each(connection, [stream.name])
    return described


def page(
    connection: Connection, window: Window, states: Collection[RunState], station: str | None = None
) -> Page[Stream]:
    query = _STREAMS.where(streams.c.state.in_(states))
    query = query.where(streams.c.station == station) if station else query
    rows, cursor = window.fetch(connection, query, streams.c.id)
    return Page(items=_described(connection, rows), next=cursor)


def describe_each(connection: Connection, names: Collection[str]) -> list[Stream]:
    """In order of name. One that is being deleted is left out."""
    query = _STREAMS.where(streams.c.name.in_(names)).order_by(streams.c.name)
    return _described(connection, connection.execute(query).mappings().all())


def _described(connection: Connection, rows: Sequence[RowMapping]) -> list[Stream]:
    training = jobs.statuses(connection, [row["id"] for row in rows])
    copied = (
        "name",
        "station",
        "part_number",
        "state",
        "open_alarms",
        "last_scan_at",
        "active_model",
    )
    return [
        Stream(
            **StreamSettings.model_validate(row["settings"]).model_dump(),
            **{name: row[name] for name in copied},
            scans=row["last_sequence"],
            scored=row["last_sequence"] if row["active_model"] else 0,
            provisional=bool(row["provisional"]),
            training=training.get(row["id"]),
        )
        for row in rows
    ]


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
