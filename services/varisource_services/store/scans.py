"""Raw scans, kept bit for bit."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Self, TypeAlias

from sqlalchemy import ColumnElement, Connection, Row, and_, bindparam, func, select, update

from varisource.scans import Scan
from varisource_schemas import view_arrays
from varisource_schemas.parts import Score
from varisource_schemas.streams import StreamSettings
from varisource_schemas.tags import TagValue
from varisource_schemas.wire import ReceivedScan, ReceivedSurface
from varisource_services.store import packing, tags
from varisource_services.store.look_ups import LookUp
from varisource_services.store.packing import Packed
from varisource_services.store.queries import among, insert_all
from varisource_services.store.streams import StreamState
from varisource_services.store.tables import UtcTime, measurements, now, scans, scores, streams

Identity: TypeAlias = tuple[str, datetime | bytes]  # a part, and its time or else its digest

_APPENDED = (
    *("stream_id", "model_id", "arrived_at"),
    *("sequence", "part_id", "measured_at", "digest", "history"),
)
_KNOWN = select(*scans.c["stream_id", "part_id", "measured_at", "sequence", "digest", "model_id"])
# IS TRUE keeps the planner off the indexes in which all undated scans are alike.
_NO_TIME = scans.c.measured_at.is_(None).is_(True)
_DATED = LookUp(
    lambda own, part, time: _KNOWN.filter_by(stream_id=own, part_id=part, measured_at=time),
    *scans.c["stream_id", "part_id", "measured_at"],
)
_UNDATED = LookUp(
    lambda own, part: _KNOWN.filter_by(stream_id=own, part_id=part).where(_NO_TIME),
    *scans.c["stream_id", "part_id"],
)
_COUNTED = update(streams).where(streams.c.id == bindparam("its_id"))
_COUNTED = _COUNTED.values(
    last_sequence=bindparam("last"),
    heard_at=func.coalesce(bindparam("heard", type_=UtcTime), streams.c.heard_at),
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
        given = sent.measured_at
        time, later = given and settings.to_utc(given), second_time(settings, given)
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


def second_time(settings: StreamSettings, given: datetime | None) -> datetime | None:
    """In UTC, if the stream's clock showed this time twice."""
    if given is None or given.tzinfo:
        return None
    second = settings.to_utc(given.replace(fold=1))
    return second if second > settings.to_utc(given) else None


def scored_by(model_id: int | None = None) -> ColumnElement[bool]:
    """The condition on which `scores` joins `scans`; by default, for the score that is shown."""
    return and_(
        scores.c.stream_id == scans.c.stream_id,
        scores.c.sequence == scans.c.sequence,
        scores.c.model_id == (model_id or scans.c.model_id),
    )


def find_known(
    connection: Connection, identities: Mapping[int, Iterable[Identity]]
) -> dict[int, dict[Identity, KnownScan]]:
    """Both are by the stream's id."""
    wanted = {stream_id: set(own) for stream_id, own in identities.items()}
    found: dict[int, list[Row[Any]]] = {stream_id: [] for stream_id in wanted}
    for row in _candidates(connection, wanted):
        if _identity(row) in wanted[row.stream_id]:
            found[row.stream_id].append(row)
    return {own: _with_scores(connection, own, rows) if rows else {} for own, rows in found.items()}


def _with_scores(
    connection: Connection, stream_id: int, rows: Sequence[Row[Any]]
) -> dict[Identity, KnownScan]:
    query = select(scores.c.sequence, *SCORE_COLUMNS).where(
        scores.c.stream_id == stream_id, among(scores.c.sequence, {row.sequence for row in rows})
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


def _candidates(connection: Connection, wanted: Mapping[int, set[Identity]]) -> list[Row[Any]]:
    every = [(stream_id, *each) for stream_id, own in wanted.items() for each in own]
    if connection.dialect.name == "postgresql" or len(every) == 1:
        dated = [each for each in every if isinstance(each[2], datetime)]
        undated = {each[:2] for each in every if isinstance(each[2], bytes)}
        return _DATED.rows(connection, dated) + _UNDATED.rows(connection, undated)
    rows = list[Row[Any]]()
    for stream_id, own in wanted.items():
        its = _KNOWN.where(scans.c.stream_id == stream_id)
        if ids := {part_id for part_id, time in own if isinstance(time, bytes)}:
            rows += connection.execute(its.where(scans.c.part_id.in_(ids), _NO_TIME))
        if times := [time for _, time in own if isinstance(time, datetime)]:
            ids = {part_id for part_id, time in own if isinstance(time, datetime)}
            near = scans.c.measured_at.between(min(times), max(times))
            rows += connection.execute(its.where(scans.c.part_id.in_(ids), near))
    return rows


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
    connection: Connection, accepted: Iterable[tuple[StreamState, Mapping[int, NewScan]]]
) -> None:
    """Store scans that are numbered on from their stream's last. Needs the streams' locks."""
    if not (shares := [(stream, own) for stream, own in accepted if own]):
        return
    every = [(stream, n, new) for stream, own in shares for n, new in own.items()]
    at = now()
    rows = [
        (stream.id, stream.active_model, at, n, s.part_id, s.measured_at, s.digest, s.history)
        for stream, n, s in every
    ]
    insert_all(connection, scans, _APPENDED, rows)
    for stream, _ in shares:
        if stream.state == "paused":
            these = scans.c.stream_id == stream.id, scans.c.sequence > stream.last_sequence
            connection.execute(update(scans).where(*these).values(paused=True))
    insert_all(
        connection,
        measurements,
        ("stream_id", "sequence", *Packed._fields),
        [(s.id, n, *new.packed) for s, n, new in every if s.settings.kind == "profile"],
    )
    tags.add(connection, ((stream.id, n, new.tags) for stream, n, new in every))
    counted = [
        {
            "its_id": stream.id,
            "last": max(own),
            "heard": None if all(new.history for new in own.values()) else at,
        }
        for stream, own in shares
    ]
    connection.execute(_COUNTED, counted)


def listed(
    connection: Connection, stream_id: int, sequences: Sequence[int]
) -> Sequence[Row[*tuple[Any, ...]]]:
    """Their `SCAN_COLUMNS`, in order."""
    query = select(*SCAN_COLUMNS).where(
        scans.c.stream_id == stream_id, among(scans.c.sequence, sequences)
    )
    return connection.execute(query.order_by(scans.c.sequence)).all()
