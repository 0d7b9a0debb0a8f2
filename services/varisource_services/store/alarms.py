"""Alarms, each with its latest diagnosis."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

from sqlalchemy import (
    BigInteger,
    ColumnElement,
    Connection,
    Row,
    RowMapping,
    Select,
    and_,
    case,
    delete,
    func,
    insert,
    literal,
    or_,
    select,
    update,
)

from varisource_schemas.alarms import Alarm, AlarmShapes, AlarmState, Closing, Progress
from varisource_schemas.base import Page
from varisource_schemas.diagnoses import AlarmKind, Diagnosis
from varisource_schemas.series import AlarmSpan
from varisource_services.store.queries import Window, any_id, found
from varisource_services.store.tables import (
    IN_USE,
    alarm_shapes,
    alarms,
    chart_periods,
    limits,
    now,
    source_names,
    streams,
)

Json: TypeAlias = dict[str, Any]

NOT_CLOSED = alarms.c.state.in_(["open", "acknowledged"])
_DUE = or_(
    alarms.c.diagnosed_until.is_(None),
    alarms.c.diagnosed_until < func.coalesce(alarms.c.window_last, streams.c.last_sequence),
)
_ITS_NAME = and_(
    source_names.c.stream_id == alarms.c.stream_id, source_names.c.number == alarms.c.source
)
_ROWS: Select[*tuple[Any, ...]] = select(
    alarms,
    streams.c.name.label("stream"),
    limits.c.model_id.label("model"),
    source_names.c.name.label("source_name"),
    _DUE.label("due"),
).select_from(
    alarms.join(streams)
    .outerjoin(chart_periods, chart_periods.c.id == alarms.c.period_id)
    .outerjoin(limits)
    .outerjoin(source_names, _ITS_NAME)
)

_FIRST = alarms.c.diagnosis["first_sequence"].as_float()  # as_integer has 32 bits
_SPANS: Select[*tuple[Any, ...]] = select(
    *alarms.c["id", "state", "accepted", "kind", "source", "ended_sequence", "closed_sequence"],
    alarms.c.diagnosis["sentence"].as_string().label("sentence"),
    _FIRST.label("first_sequence"),
    alarms.c.diagnosis["last_sequence"].as_float().label("over_at"),
)


@dataclass(frozen=True)
class AlarmFilter:
    stream_id: int | None = None
    states: Collection[AlarmState] = ()
    kinds: Collection[AlarmKind] = ()
    source: int | None = None
    station: str | None = None

    def conditions(self) -> list[ColumnElement[bool]]:
        members = select(streams.c.id).where(streams.c.station == self.station).correlate(None)
        every = (
            (self.stream_id, alarms.c.stream_id == self.stream_id),
            (self.states, alarms.c.state.in_(self.states)),
            (self.kinds, alarms.c.kind.in_(self.kinds)),
            (self.source, alarms.c.source == self.source),
            (self.station, alarms.c.stream_id.in_(members)),
        )
        # Those of an archived stream can't be closed, so only the stream itself lists them.
        in_use = select(streams.c.id).where(streams.c.state.in_(IN_USE)).correlate(None)
        unarchived = (self.stream_id is None, alarms.c.stream_id.in_(in_use))
        return [condition for given, condition in (*every, unarchived) if given]


@dataclass(frozen=True)
class Case:
    """An alarm, and what it takes to diagnose it."""

    alarm: Alarm
    stream_id: int
    signal: Json | None
    charts_began: int
    window_last: int | None
    revision: int
    closed_sequence: int | None


@dataclass(frozen=True)
class Verdict:
    """What one try at a diagnosis came to."""

    until: int  # no later scan was looked at
    window_first: int
    is_full: bool  # and none needs to be
    diagnosis: Diagnosis | None = None  # None if it failed
    shapes: AlarmShapes | None = None
    repeats: int | None = None


def add(
    connection: Connection,
    stream_id: int,
    period_id: int | None,
    sequence: int,
    rough: Diagnosis,
    signal: Json | None = None,
    charts_began: int = 1,
) -> int:
    """Without a signal, `rough` is all there is to say. Needs the stream's lock."""
    settled = None if signal else sequence
    row = insert(alarms).values(
        stream_id=stream_id,
        period_id=period_id,
        raised_sequence=sequence,
        signal=signal,
        state="open",
        charts_began=charts_began,
        window_first=settled or charts_began,
        window_last=settled,
        diagnosed_until=settled,
        **_diagnosed(rough),
    )
    return int(connection.execute(row.returning(alarms.c.id)).scalar_one())


def raised_by_charts(connection: Connection, stream_id: int, sequence: int) -> int | None:
    query = select(func.max(alarms.c.id)).where(
        alarms.c.stream_id == stream_id,
        alarms.c.raised_sequence == sequence,
        alarms.c.signal.is_not(None),
    )
    alarm_id: int | None = connection.scalar(query)
    return alarm_id


def end(connection: Connection, alarm_id: int, sequence: int) -> bool:
    """Return whether it had yet to be closed. Needs the stream's lock, as do the next three."""
    change = update(alarms).where(alarms.c.id == alarm_id)
    change = change.values(ended_sequence=sequence, ended_at=now(), window_last=_at_most(sequence))
    return bool(connection.scalar(change.returning(alarms.c.state)) != "closed")


def acknowledge(connection: Connection, alarm_id: int, actor: str) -> None:
    values = {"state": "acknowledged", "acknowledged_at": now(), "acknowledged_by": actor}
    connection.execute(update(alarms).where(alarms.c.id == alarm_id).values(values))


def close(
    connection: Connection, alarm_id: int, actor: str, closing: Closing, sequence: int
) -> None:
    change = update(alarms).where(alarms.c.id == alarm_id).values(closing.model_dump())
    change = change.values(state="closed", closed_at=now(), closed_by=actor)
    connection.execute(change.values(closed_sequence=sequence, window_last=_at_most(sequence)))


def accept(
    connection: Connection, alarm: Alarm, actor: str, closing: Closing, sequence: int
) -> None:
    """End it, if it has not ended, and close it. Needs the stream's lock."""
    if alarm.ended_sequence is None:
        end(connection, alarm.id, sequence)
    close(connection, alarm.id, actor, closing, sequence)
    connection.execute(update(alarms).where(alarms.c.id == alarm.id).values(accepted=True))


def cut_windows(connection: Connection, stream_id: int, last: int) -> None:
    """No scan after `last` enters the diagnosis of an alarm that the stream has now."""
    growing = update(alarms).where(alarms.c.stream_id == stream_id, alarms.c.window_last.is_(None))
    connection.execute(growing.values(window_last=last))


def outdate(
    connection: Connection, stream_id: int, first: int | None = None, last: int | None = None
) -> None:
    """Mark the diagnoses that rest on these sequence numbers, or all, as due again."""
    change = update(alarms).where(alarms.c.stream_id == stream_id, alarms.c.signal.is_not(None))
    if first is not None:
        change = change.where(or_(alarms.c.window_last.is_(None), alarms.c.window_last >= first))
    if last is not None:
        change = change.where(alarms.c.window_first <= last)
    connection.execute(change.values(diagnosed_until=None, revision=alarms.c.revision + 1))


def due(connection: Connection, only: AlarmFilter, window: Window) -> list[int]:
    """The ids of those whose diagnosis is out of date."""
    query = select(alarms.c.id).join_from(alarms, streams).where(_DUE, *only.conditions())
    return [row["id"] for row in window.fetch(connection, query, alarms.c.id)[0]]


def keep(connection: Connection, diagnosed: Case, verdict: Verdict) -> None:
    """Needs no lock. It is dropped if the alarm was outdated, or diagnosed further, meanwhile."""
    alarm_id, until = diagnosed.alarm.id, verdict.until
    values: Json = {"diagnosed_until": until, "failed": verdict.diagnosis is None}
    values |= {"window_first": verdict.window_first}
    if verdict.is_full:
        values |= {"window_last": _at_most(until)}
    if verdict.diagnosis:
        values |= _diagnosed(verdict.diagnosis) | {"repeats": verdict.repeats}
    change = update(alarms).where(
        alarms.c.id == alarm_id,
        alarms.c.revision == diagnosed.revision,
        func.coalesce(alarms.c.diagnosed_until, 0) <= until,
    )
    if connection.execute(change.values(values)).rowcount and verdict.diagnosis:
        connection.execute(delete(alarm_shapes).where(alarm_shapes.c.alarm_id == alarm_id))
        if verdict.shapes:
            shapes = verdict.shapes.model_dump(mode="json")
            connection.execute(insert(alarm_shapes).values(alarm_id=alarm_id, shapes=shapes))


def case_of(connection: Connection, alarm_id: int, stream_id: int | None = None) -> Case:
    query = _ROWS.where(alarms.c.id == any_id(alarm_id))
    if stream_id is not None:
        query = query.where(alarms.c.stream_id == stream_id)
    return _case(found(connection, query, f"This stream has no alarm {alarm_id}."))


def reaching(
    connection: Connection, stream_id: int, sequence: int, closed: Collection[int]
) -> list[Case]:
    """Those of the charts that had not ended by this scan. Of the closed ones, only these."""
    query = _ROWS.where(
        alarms.c.stream_id == stream_id,
        alarms.c.signal.is_not(None),
        or_(NOT_CLOSED, alarms.c.id.in_(closed)),
        func.coalesce(alarms.c.ended_sequence, sequence) >= sequence,
    )
    return list(map(_case, connection.execute(query.order_by(alarms.c.id)).mappings()))


def following(connection: Connection, earlier: Case, first: int, last: int) -> int | None:
    """Another of the charts' alarms that repeats it, began among these scans or outlasted them."""
    end = func.coalesce(alarms.c.ended_sequence, alarms.c.closed_sequence, last + 1)
    meanwhile = and_(last >= _FIRST, or_(first <= _FIRST, end > last))
    query = select(func.min(alarms.c.id)).where(
        alarms.c.stream_id == earlier.stream_id,
        alarms.c.id != earlier.alarm.id,
        alarms.c.signal.is_not(None),
        or_(alarms.c.repeats == earlier.alarm.id, meanwhile),
    )
    later: int | None = connection.scalar(query)
    return later


def get(connection: Connection, alarm_id: int, stream_id: int | None = None) -> Alarm:
    return case_of(connection, alarm_id, stream_id).alarm


def page(connection: Connection, only: AlarmFilter, window: Window) -> Page[Alarm]:
    return window.page(connection, _ROWS.where(*only.conditions()), alarms.c.id, _alarm)


def shapes_of(connection: Connection, alarm_id: int) -> AlarmShapes | None:
    query = select(alarm_shapes.c.shapes).where(alarm_shapes.c.alarm_id == alarm_id)
    shapes = connection.scalar(query)
    return AlarmShapes.model_validate(shapes) if shapes else None


def unsettled_before(
    connection: Connection, later: Case, closed_since: int, most: int
) -> Sequence[Alarm]:
    """Those that earlier charts left open and unended, or that were closed since; newest first."""
    left_open = and_(
        alarms.c.raised_sequence < later.charts_began,
        alarms.c.ended_sequence.is_(None),
        or_(NOT_CLOSED, alarms.c.closed_sequence >= later.alarm.raised_sequence),
    )
    query = _ROWS.where(
        alarms.c.stream_id == later.stream_id,
        alarms.c.id < later.alarm.id,
        ~alarms.c.accepted,
        or_(left_open, alarms.c.closed_sequence.between(closed_since, later.alarm.raised_sequence)),
    )
    rows = connection.execute(query.order_by(alarms.c.id.desc()).limit(most)).mappings()
    return list(map(_alarm, rows))


def not_closed(connection: Connection, stream_id: int) -> list[Alarm]:
    """The oldest first, each as it was last diagnosed."""
    query = _ROWS.where(alarms.c.stream_id == stream_id, NOT_CLOSED).order_by(alarms.c.id)
    return list(map(_alarm, connection.execute(query).mappings()))


def count_by_stream(connection: Connection) -> dict[str, tuple[int, int]]:
    """How many were ever raised, and how many of those are not closed."""
    query = select(streams.c.name, func.count(), func.count().filter(NOT_CLOSED))
    rows = connection.execute(query.join_from(alarms, streams).group_by(streams.c.name))
    return {name: (raised, still_open) for name, raised, still_open in rows}


def spans_within(connection: Connection, stream_id: int, span: range) -> list[AlarmSpan]:
    query = _SPANS.where(
        alarms.c.stream_id == stream_id,
        func.coalesce(alarms.c.ended_sequence, span.start) >= span.start,
        func.coalesce(alarms.c.closed_sequence, span.start) >= span.start,
        span.stop > _FIRST,
    )
    return list(map(_span, connection.execute(query.order_by(alarms.c.id)))) if span else []


def most_urgent(connection: Connection, stream_ids: Collection[int]) -> dict[int, AlarmSpan]:
    """By stream: open before acknowledged, then any other kind before silence, then the newest."""
    order = alarms.c.state != "open", alarms.c.kind == "silence", alarms.c.id.desc()
    its = select(alarms.c.id).where(alarms.c.stream_id == streams.c.id, NOT_CLOSED)
    top = its.order_by(*order).limit(1).correlate(streams).scalar_subquery()
    tops = select(top).where(streams.c.id.in_(stream_ids))
    query = _SPANS.add_columns(alarms.c.stream_id).where(alarms.c.id.in_(tops))
    return {row.stream_id: _span(row) for row in connection.execute(query)}


def _at_most(sequence: int) -> ColumnElement[int]:
    last = alarms.c.window_last
    return case((last < sequence, last), else_=literal(sequence, BigInteger))


def _diagnosed(diagnosis: Diagnosis) -> Json:
    whole = diagnosis.model_dump(mode="json")
    return {"diagnosis": whole, "kind": diagnosis.kind, "source": diagnosis.source}


def _case(row: RowMapping) -> Case:
    names = ("stream_id", "signal", "charts_began", "window_last", "revision", "closed_sequence")
    return Case(_alarm(row), *(row[name] for name in names))


def _alarm(row: RowMapping) -> Alarm:
    growing = row["window_last"] is None
    current: Progress = "failed" if row["failed"] else "sharpening" if growing else "final"
    own = {"diagnosis": "pending" if row["due"] else current, "period": row["period_id"]}
    return Alarm.model_validate({**row, **row["diagnosis"], **own})


def _span(row: Row[*tuple[Any, ...]]) -> AlarmSpan:
    ends = [end for end in (row.ended_sequence, row.closed_sequence, row.over_at) if end]
    return AlarmSpan(**row._asdict(), last_sequence=min(ends, default=None))
