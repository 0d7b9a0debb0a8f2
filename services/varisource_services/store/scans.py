"""Raw scans, kept bit for bit."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cache
from typing import Any, Self, TypeAlias

from sqlalchemy import (
    ARRAY,
    ColumnElement,
    Connection,
    Row,
    Select,
    Text,
    and_,
    bindparam,
    func,
    select,
    true,
    update,
)

from varisource.scans import Scan
from varisource_schemas import view_arrays
from varisource_schemas.parts import Score
from varisource_schemas.streams import StreamSettings
from varisource_schemas.tags import TagValue
from varisource_schemas.wire import ReceivedScan, ReceivedSurface
from varisource_services.store import packing, tags
from varisource_services.store.packing import Packed
from varisource_services.store.queries import among, insert_all, one_of
from varisource_services.store.streams import StreamState
from varisource_services.store.tables import UtcTime, measurements, now, scans, scores, streams

Identity: TypeAlias = tuple[str, datetime | bytes]  # a part, and its time or else its digest

_APPENDED = (
    *("stream_id", "model_id", "arrived_at"),
    *("sequence", "part_id", "measured_at", "digest", "history"),
)
_KNOWN = select(*scans.c["part_id", "measured_at", "sequence", "digest", "model_id"]).where(
    scans.c.stream_id == bindparam("stream_id")
)
_COUNTED = (
    update(streams).where(streams.c.id == bindparam("its_id")).returning(streams.c.silence_id)
)
SCAN_COLUMNS = scans.c["sequence", "part_id", "measured_at", "history"]
SCORE_COLUMNS = [
    scores.c.model_id.label(name) if name == "model" else scores.c[name]
    for name in Score.model_fields
]


@dataclass(slots=True)
class NewScan:
    part_id: str
    measured_at: datetime | None  # in UTC
    tags: Mapping[str, TagValue]
    history: bool
    scan: Scan
    packed: Packed
    digest: bytes  # equal for equal measurements, however their numbers were spelt
    an_hour_on: datetime | None  # where the clock showed its time twice: the second time

    @classmethod
    def of(cls, sent: ReceivedScan, settings: StreamSettings, history: bool) -> Self:
        """A surface's readings are stored apart, by `raw`."""
        if isinstance(sent, ReceivedSurface):
            scan = Scan(part_id=sent.part_id, tags=sent.tags, views=sent.views)
            packed, digest = Packed(), view_arrays.digest(sent.views)
        else:
            scan = Scan(sent.z, sent.x, sent.part_id, tags=sent.tags, channels=sent.channels)
            packed, digest = packing.pack(scan), packing.digest(scan)
        time = later = None
        if given := sent.measured_at:
            time = settings.to_utc(given)
            if not given.tzinfo and (second := settings.to_utc(given.replace(fold=1))) > time:
                later = second
        history = history or sent.history
        return cls(sent.part_id, time, sent.tags, history, scan, packed, digest, later)

    @property
    def identity(self) -> Identity:
        return self.part_id, self.measured_at or self.digest


@dataclass(slots=True)
class KnownScan:
    sequence: int
    digest: bytes
    score: Score | None


def scored_by(model_id: int | None = None) -> ColumnElement[bool]:
    """The condition on which `scores` joins `scans`; by default, for the score that is shown."""
    return and_(
        scores.c.stream_id == scans.c.stream_id,
        scores.c.sequence == scans.c.sequence,
        scores.c.model_id == (model_id or scans.c.model_id),
    )


def find_known(
    connection: Connection, stream: StreamState, identities: Iterable[Identity]
) -> dict[Identity, KnownScan]:
    rows = _find(connection, stream.id, set(identities))
    if not rows:
        return {}
    query = select(scores.c.sequence, *SCORE_COLUMNS).where(
        scores.c.stream_id == stream.id, among(scores.c.sequence, {row.sequence for row in rows})
    )
    scored = {
        (row["sequence"], row["model"]): Score(**row)
        for row in connection.execute(query).mappings()
    }
    return {
        _identity(row): KnownScan(
            row.sequence, row.digest, scored.get((row.sequence, row.model_id))
        )
        for row in rows
    }


def _find(connection: Connection, stream_id: int, wanted: set[Identity]) -> list[Row[Any]]:
    rows, own = list[Row[Any]](), {"stream_id": stream_id}
    if undated := {part_id for part_id, time in wanted if isinstance(time, bytes)}:
        # IS TRUE keeps the planner off the indexes in which all undated scans are alike.
        no_time = scans.c.measured_at.is_(None).is_(True)
        query = _KNOWN.where(one_of(connection, scans.c.part_id, undated), no_time)
        rows += connection.execute(query, own)
    if dated := [(part_id, time) for part_id, time in wanted if isinstance(time, datetime)]:
        ids, times = map(list, zip(*dated, strict=True))
        if connection.dialect.name == "postgresql":
            rows += connection.execute(_each_pair(), own | {"ids": ids, "times": times})
        else:
            near = scans.c.measured_at.between(min(times), max(times))
            rows += connection.execute(_KNOWN.where(scans.c.part_id.in_(set(ids)), near), own)
    return [row for row in rows if _identity(row) in wanted]


@cache
def _each_pair() -> Select[*tuple[Any, ...]]:
    """One look-up each, whatever the planner believes of a table that grows this fast."""
    ids, times = bindparam("ids", type_=ARRAY(Text)), bindparam("times", type_=ARRAY(UtcTime))
    pair = func.unnest(ids, times).table_valued("id", "time").render_derived()
    match = _KNOWN.where(scans.c.part_id == pair.c.id, scans.c.measured_at == pair.c.time)
    found = match.limit(1).lateral()
    return select(found).join_from(pair, found, true())


def _identity(row: Row[Any]) -> Identity:
    return row.part_id, row.measured_at or row.digest


def last_to_arrive(
    connection: Connection, stream_id: int, since: datetime, until: datetime
) -> datetime | None:
    """Its time, among the scans that were measured in this span."""
    own = scans.c.stream_id == stream_id
    # Adding 0 keeps the planner from walking the whole stream backwards.
    last = select(func.max(scans.c.sequence + 0)).where(
        own, scans.c.measured_at.between(since, until)
    )
    its_time = select(scans.c.measured_at).where(own, scans.c.sequence == connection.scalar(last))
    time: datetime | None = connection.scalar(its_time)
    return time


def append(
    connection: Connection, stream: StreamState, by_sequence: Mapping[int, NewScan]
) -> int | None:
    """Store scans that are numbered on from the stream's last. Needs the stream's lock.

    If they break a silence that raised an alarm, return its id.
    """
    if not by_sequence:
        return None
    own, model, numbered = stream.id, stream.active_model, by_sequence.items()
    alike = own, model, now()
    insert_all(
        connection,
        scans,
        _APPENDED,
        [(*alike, n, s.part_id, s.measured_at, s.digest, s.history) for n, s in numbered],
    )
    if stream.state == "paused":
        these = scans.c.stream_id == own, scans.c.sequence > stream.last_sequence
        connection.execute(update(scans).where(*these).values(paused=True))
    if stream.settings.kind == "profile":
        insert_all(
            connection,
            measurements,
            ("stream_id", "sequence", *Packed._fields),
            [(own, n, *new.packed) for n, new in numbered],
        )
    tags.add(connection, own, {n: new.tags for n, new in numbered})
    counted = {"its_id": own, "last_sequence": max(by_sequence)}
    if all(new.history for new in by_sequence.values()):
        connection.execute(_COUNTED, counted)
        return None
    silence: int | None = connection.scalar(_COUNTED, {**counted, "heard_at": now()})
    return silence


def listed(
    connection: Connection, stream_id: int, sequences: Sequence[int]
) -> Sequence[Row[*tuple[Any, ...]]]:
    """Their `SCAN_COLUMNS`, in order."""
    query = select(*SCAN_COLUMNS).where(
        scans.c.stream_id == stream_id, among(scans.c.sequence, sequences)
    )
    return connection.execute(query.order_by(scans.c.sequence)).all()
