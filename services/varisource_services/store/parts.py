"""Stored scans with their tags and scores, and finding those that pass a filter.

PostgreSQL has no statistics after a bulk load, and then sorts a whole stream to find one page. So
a search reads one table, over a bounded span of sequence numbers, and looks up the others by row.
"""

import hashlib
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from operator import attrgetter
from typing import Any, Self

import pyarrow as pa
import pyarrow.compute as pc
from sqlalchemy import (
    BigInteger,
    ColumnElement,
    Connection,
    FromClause,
    Table,
    and_,
    func,
    literal,
    select,
)

from varisource_schemas.base import Page
from varisource_schemas.parts import Part, Score, StoredScan
from varisource_schemas.sizes import MAX_PAGE_ITEMS
from varisource_schemas.verdicts import NO_SCORE, Judgement, Verdict
from varisource_services.errors import NotFoundError
from varisource_services.store import columns, tags
from varisource_services.store.queries import Window, among
from varisource_services.store.scans import SCAN_COLUMNS, SCORE_COLUMNS
from varisource_services.store.streams import StreamState
from varisource_services.store.tables import scans, scores
from varisource_services.store.tables import tags as tags_table

NO_SCORE_FIELDS = dict.fromkeys(Score.model_fields) | dict(Judgement(verdict_reasons=(NO_SCORE,)))

_SPAN_GROWTH = 8
_FEW_SCANS = 20_000
_FEW_FOR_A_CHART = 100_000


@dataclass(frozen=True)
class CoordinateRange:
    source: int
    low: float | None  # both ends are inclusive
    high: float | None


@dataclass(frozen=True)
class PartFilter:
    since: datetime | None = None
    until: datetime | None = None
    tags: Sequence[str] = ()  # each is name:value
    flag: bool | None = None
    part_id: str | None = None
    coordinates: Sequence[CoordinateRange] = ()
    live: bool = False  # none that was sent as history
    model: int | None = None  # whose scores are read, in place of the shown ones
    verdict: Verdict | None = None


@dataclass(frozen=True)
class _Test:
    """A scan passes if it has a row in `rows` that meets `condition`."""

    rows: FromClause
    condition: ColumnElement[bool]


@dataclass(frozen=True)
class Search:
    stream_id: int
    span: range  # no scan outside it passes, nor one that arrives later
    _tests: Sequence[_Test]  # the first is read by its index, so it should be the narrowest
    _time: _Test | None = None  # on the scan's own row, with an index in the order of time

    @classmethod
    def plan(
        cls, connection: Connection, stream: StreamState, only: PartFilter, first: int = 1
    ) -> Self:
        """Among the scans from `first` on."""
        tests = list(map(_tag_test, tags.wanted(connection, stream.id, only.tags)))
        span = range(first, stream.last_sequence + 1)
        if only.live:
            tests.append(_Test(rows := scans.alias(), ~rows.c.history))
        if len(tests) > 1:  # the first may be a cavity, and another the one lot
            for test in tests:
                span = _narrow(connection, stream.id, test, span, _FEW_SCANS)
        if only.flag is not None or only.coordinates or only.verdict in ("pass", "fail"):
            is_rare = only.flag or only.verdict == "fail"
            tests.insert(0 if is_rare else len(tests), _score_test(only))
        if only.verdict == "none":
            tests.append(_unjudged_test(only))
        if own := _scan_test(stream, only):
            span = _narrow(connection, stream.id, own, span, _FEW_SCANS)
            tests.append(_unindexed(own))
        if only.part_id is not None:
            tests.insert(0, _Test(rows := scans.alias(), rows.c.part_id == only.part_id))
        return cls(stream.id, span, tests, own)

    def page(self, connection: Connection, window: Window) -> tuple[list[int], str | None]:
        """Return this window's sequence numbers, and the next one's cursor."""
        ahead, wanted = window.over(self.span), window.limit + 1
        found: list[int] = []
        size = wanted
        while ahead and len(found) < wanted:
            found += self.within(connection, ahead[:size], wanted - len(found))
            ahead, size = ahead[size:], size * _SPAN_GROWTH
            if ahead and not found and size * _SPAN_GROWTH > _FEW_SCANS:
                ahead = self._skip_to_its_time(connection, ahead, size * _SPAN_GROWTH)
        return found[: window.limit], str(found[-2]) if len(found) == wanted else None

    def narrowed(self, connection: Connection, span: range) -> range:
        """Of an ascending span. Only a pass over a long one is worth the cost."""
        for test in self._tests if len(span) > _FEW_FOR_A_CHART else ():
            span = _narrow(connection, self.stream_id, test, span, _FEW_SCANS)
        return span

    def within(self, connection: Connection, span: range, limit: int) -> Sequence[int]:
        """The first sequence numbers of `span` that pass, in its order."""
        if not self._tests:
            return span[:limit]  # sequence numbers have no gaps
        first, *others = self._tests
        sequence = first.rows.c.sequence
        query = select(sequence).where(
            first.rows.c.stream_id == self.stream_id,
            sequence.between(min(span[0], span[-1]), max(span[0], span[-1])),
            first.condition,
            *(self._passes(test, sequence) for test in others),
        )
        query = query.distinct().order_by(sequence if span.step > 0 else sequence.desc())
        return connection.scalars(query.limit(limit)).all()

    def _skip_to_its_time(self, connection: Connection, ahead: range, few: int) -> range:
        """Once a search has come far in vain, reading the time's index costs less than going on."""
        if self._time is None:
            return ahead
        if connection.scalar(
            select(self._passes(_unindexed(self._time), literal(ahead[0], BigInteger)))
        ):
            return ahead  # so it is another test that few pass
        ascending = ahead[:: ahead.step]
        return _narrow(connection, self.stream_id, self._time, ascending, few)[:: ahead.step]

    def _passes(self, test: _Test, sequence: ColumnElement[int]) -> ColumnElement[bool]:
        """Unlike EXISTS, a scalar subquery is never turned into a join."""
        its = test.rows.c
        row = select(its.sequence).where(
            its.stream_id == self.stream_id, its.sequence == sequence, test.condition
        )
        return row.limit(1).scalar_subquery().is_not(None)


def page(
    connection: Connection, stream: StreamState, only: PartFilter, window: Window
) -> Page[StoredScan]:
    sequences, cursor = Search.plan(connection, stream, only).page(connection, window)
    items = load(connection, stream, sequences, only.model)
    return Page(items=items[::-1] if window.newest_first else items, next=cursor)


def load(
    connection: Connection, stream: StreamState, sequences: Collection[int], model: int | None
) -> list[StoredScan]:
    return list(map(StoredScan.model_validate, load_fields(connection, stream, sequences, model)))


def load_fields(
    connection: Connection, stream: StreamState, sequences: Collection[int], model: int | None
) -> list[dict[str, Any]]:
    """In order of arrival, with this model's scores or else the shown ones.

    They are joined here, since a planner with poor statistics rereads the scores for each scan.
    """
    if not sequences:
        return []

    def rows_of(table: Table, *columns: ColumnElement[Any]) -> list[dict[str, Any]]:
        query = select(*columns).where(
            table.c.stream_id == stream.id, among(table.c.sequence, sequences)
        )
        result = connection.execute(query.order_by(table.c.sequence))
        names = list(result.keys())
        return [dict(zip(names, row, strict=True)) for row in result.all()]

    tagged = tags.load(connection, stream.id, sequences)
    # Scans first: by the time one names a model, that model's score is stored.
    rows = rows_of(scans, *SCAN_COLUMNS, scans.c.model_id, scans.c.digest)
    scored = {
        (row["sequence"], row["model"]): row
        for row in rows_of(scores, scores.c.sequence, *SCORE_COLUMNS)
    }
    return [
        {**scored.get((row["sequence"], model or row["model_id"]), NO_SCORE_FIELDS), **row}
        | {"tags": tagged[row["sequence"]]}
        for row in rows
    ]


def load_columns(
    connection: Connection, stream: StreamState, sequences: Collection[int], model: int | None
) -> dict[str, pa.Array]:
    """As `load_fields`, without the tags, and in the types of `columns.fetch`."""

    def rows_of(table: Table, *wanted: ColumnElement[Any]) -> pa.RecordBatch:
        these = table.c.stream_id == stream.id, among(table.c.sequence, sequences)
        return columns.fetch(connection, select(*wanted).where(*these))

    rows = rows_of(scans, *SCAN_COLUMNS, scans.c.model_id).sort_by("sequence")
    every = rows_of(scores, scores.c.sequence, *SCORE_COLUMNS)
    shown = model or columns.in_order_of(rows, every["sequence"])["model_id"]
    scored = columns.in_order_of(every.filter(pc.equal(every["model"], shown)), rows["sequence"])
    return {name: each[name] for each in (scored, rows) for name in each.schema.names}


def get(
    connection: Connection, stream: StreamState, part_id: str, model: int | None = None
) -> Part:
    found = load(
        connection, stream, sequences_of(connection, stream, part_id, MAX_PAGE_ITEMS), model
    )
    if all(scan.measured_at for scan in found):  # otherwise the last to arrive is the latest
        found.sort(key=attrgetter("measured_at"))
    latest, *others = found[::-1]
    every_score = scores_of(connection, stream, latest.sequence)
    return Part(**dict(latest), other_scans=others, scores=every_score)


def get_scan(
    connection: Connection, stream: StreamState, sequence: int, model: int | None
) -> StoredScan:
    if sequence > stream.last_sequence:
        raise NotFoundError(
            f"Stream {stream.name!r} has {stream.last_sequence} scans, so no scan {sequence}."
        )
    return load(connection, stream, [sequence], model)[0]


def scores_of(connection: Connection, stream: StreamState, sequence: int) -> list[Score]:
    query = select(*SCORE_COLUMNS).where(
        scores.c.stream_id == stream.id, scores.c.sequence == sequence
    )
    return [
        Score(**row) for row in connection.execute(query.order_by(scores.c.model_id)).mappings()
    ]


def shown_models(
    connection: Connection, stream: StreamState, sequences: Collection[int]
) -> set[int]:
    query = select(scans.c.model_id).where(
        scans.c.stream_id == stream.id, among(scans.c.sequence, sequences)
    )
    return {model for model in connection.scalars(query.distinct()) if model}


def sequences_of(
    connection: Connection, stream: StreamState, part_id: str, limit: int | None = None
) -> list[int]:
    """Those of a part's scans, the last measured first."""
    # With `=`, the index on time gives this order too, and PostgreSQL may walk that one instead.
    query = (
        select(scans.c.sequence)
        .where(scans.c.stream_id == stream.id, scans.c.part_id.between(part_id, part_id))
        .order_by(scans.c.part_id.desc(), scans.c.measured_at.desc(), scans.c.sequence.desc())
    )
    found = list(connection.scalars(query.limit(limit)))
    if not found:
        raise NotFoundError(f"Stream {stream.name!r} has no part {part_id!r}.")
    return found


def lasting_id(stream: str, fields: Mapping[str, Any]) -> str:
    """Of a stored scan. The same scan gets the same in any database."""
    time = fields["measured_at"]
    identity = f"{stream} {time and time.isoformat()} {fields['part_id']}".encode()
    return hashlib.sha256(fields["digest"] + identity).hexdigest()[:32]


def span_of_time(connection: Connection, stream: StreamState, only: PartFilter) -> range:
    """No scan outside it was measured in this time. Where very many were, it is the whole."""
    whole = range(1, stream.last_sequence + 1)
    test = _scan_test(stream, PartFilter(only.since, only.until))
    return _narrow(connection, stream.id, test, whole, _FEW_FOR_A_CHART) if test else whole


def _tag_test(wanted: tags.Wanted) -> _Test:
    rows = tags_table.alias()
    return _Test(rows, tags.is_any(rows, wanted))


def _scan_test(stream: StreamState, only: PartFilter) -> _Test | None:
    rows, conditions = scans.alias(), []
    if only.since:
        conditions.append(rows.c.measured_at >= stream.settings.to_utc(only.since))
    if only.until:
        conditions.append(rows.c.measured_at < stream.settings.to_utc(only.until))
    if only.part_id is not None:
        conditions.append(rows.c.part_id == only.part_id)
    return _Test(rows, and_(*conditions).self_group()) if conditions else None


def _unindexed(test: _Test) -> _Test:
    """IS TRUE keeps the planner from rereading a whole range of time for each span."""
    return _Test(test.rows, test.condition.is_(True))


def _score_test(only: PartFilter) -> _Test:
    rows = scores.alias()
    conditions = [] if only.flag is None else [rows.c.flag == only.flag]
    if only.verdict in ("pass", "fail"):  # spelt out, for the partial index
        conditions.append(rows.c.verdict == literal(only.verdict, literal_execute=True))
    for wanted in only.coordinates:
        value = rows.c.coordinates[wanted.source - 1].as_float()
        if wanted.low is not None:
            conditions.append(value >= wanted.low)
        if wanted.high is not None:
            conditions.append(value <= wanted.high)
    shown = select(scans.c.model_id).where(
        scans.c.stream_id == rows.c.stream_id, scans.c.sequence == rows.c.sequence
    )
    model = only.model or shown.scalar_subquery()
    return _Test(rows, and_(*conditions, rows.c.model_id == model))


def _unjudged_test(only: PartFilter) -> _Test:
    """A scan with no score has no verdict either."""
    rows = scans.alias()
    verdict = select(scores.c.verdict).where(
        scores.c.stream_id == rows.c.stream_id,
        scores.c.sequence == rows.c.sequence,
        scores.c.model_id == (only.model or rows.c.model_id),
    )
    return _Test(rows, func.coalesce(verdict.scalar_subquery(), "none") == "none")


def _narrow(connection: Connection, stream_id: int, test: _Test, span: range, few: int) -> range:
    """Where few scans pass a test, search only from the first of them to the last."""
    its = test.rows.c
    some = select(its.sequence).where(its.stream_id == stream_id, test.condition).limit(few)
    sequence = some.subquery().c.sequence
    summary = select(func.count(), func.min(sequence), func.max(sequence))
    count, first, last = connection.execute(summary).one()
    if count == few:
        return span
    return range(max(first, span.start), min(last + 1, span.stop)) if count else range(0)
