"""Decisions on parts, and the lists that they apply to.

Nothing is overwritten: a part's state under an alarm is that of the latest decision on it. Each
alarm holds a part by itself, so releasing it under one lifts no other hold. Scrapping is final.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from operator import itemgetter
from typing import Any, Self

from sqlalchemy import (
    ColumnElement,
    Connection,
    RowMapping,
    Select,
    Subquery,
    func,
    insert,
    literal,
    select,
    true,
    union_all,
    update,
)

from varisource.spc.containment import SuspectRange
from varisource_schemas.base import Page
from varisource_schemas.containment import (
    Action,
    Decision,
    DecisionRequest,
    Disposition,
    ListedPart,
    PartChoice,
    PartMark,
)
from varisource_services.store import tags
from varisource_services.store.queries import Window, any_id, one_of
from varisource_services.store.scans import scored_by
from varisource_services.store.tables import decisions, dispositions, scans, scores, streams
from varisource_services.store.tables import tags as tag_rows

BY_HAND = 0  # in place of an alarm's id
STATES: dict[Action, Disposition] = {"hold": "held", "release": "released", "scrap": "scrapped"}

_DECISIONS = select(decisions, decisions.c.alarm_id.label("alarm"))
_LOOK_BACK = 2_000  # scans, for the last good part

Query = Select[*tuple[Any, ...]]


@dataclass(frozen=True)
class PartList:
    """`rows` has a `part_id`, `sequence`, `suspect`, `state` and `verdict` for each part.

    The verdict is that of its last live scan, since parts are reworked and scanned again.
    """

    stream_id: int
    rows: Subquery

    @classmethod
    def of(cls, stream_id: int, alarm: int | None, *members: Query) -> Self:
        """With no `alarm`, the state is held for any part that isn't scrapped."""
        every = union_all(*members).subquery()
        first, suspect = func.min(every.c.sequence), func.max(every.c.suspect)
        parts = select(every.c.part_id, first.label("sequence"), suspect.label("suspect"))
        part = parts.group_by(every.c.part_id).subquery()
        own = _about(stream_id, part.c.part_id)
        latest = own.where((dispositions.c.alarm == alarm).is_(True)).order_by(
            dispositions.c.decision_id.desc()
        )
        state = func.coalesce(
            own.where(dispositions.c.state == "scrapped").limit(1).scalar_subquery(),
            literal("held") if alarm is None else latest.limit(1).scalar_subquery(),
            "suspect",
        )
        # The 0 keeps the planner on the index of part ids.
        last = select(func.max(scans.c.sequence + 0)).filter_by(
            stream_id=stream_id, part_id=part.c.part_id, history=False
        )
        judged = func.coalesce(last.correlate(part).scalar_subquery(), part.c.sequence)
        verdict = select(scores.c.verdict).where(
            scores.c.stream_id == stream_id, scores.c.sequence == judged
        )
        given = verdict.order_by(scores.c.model_id.desc()).limit(1).scalar_subquery()
        more = state.label("state"), func.coalesce(given, "none").label("verdict")
        return cls(stream_id, select(part, *more).subquery())

    def chosen(self, connection: Connection, only: PartChoice) -> Query:
        its, tagged = self.rows.c, tag_rows.alias()
        wanted = {
            "state": its.state == only.state,
            "suspect": its.suspect == int(bool(only.suspect)),
            "verdict": its.verdict == only.verdict,
            "first_sequence": its.sequence >= any_id(only.first_sequence or 0),
            "last_sequence": its.sequence <= any_id(only.last_sequence or 0),
        }
        query = select(self.rows).where(
            *(c for n, c in wanted.items() if getattr(only, n) is not None)
        )
        if only.tag is None:
            return query
        has_it = select(tagged.c.sequence).where(
            tagged.c.stream_id == self.stream_id,
            tagged.c.sequence == its.sequence,
            tags.is_any(tagged, *tags.wanted(connection, self.stream_id, [only.tag])),
        )
        return query.where(has_it.limit(1).scalar_subquery().is_not(None))

    def counts(self, connection: Connection) -> Sequence[RowMapping]:
        """Of `parts`, for each `suspect`, `state` and `verdict`."""
        keys = self.rows.c["suspect", "state", "verdict"]
        query = select(*keys, func.count().label("parts")).group_by(*keys)
        return connection.execute(query).mappings().all()

    def page(self, connection: Connection, only: PartChoice, window: Window) -> Page[ListedPart]:
        its = self.rows.c
        time = select(scans.c.measured_at).filter_by(
            stream_id=self.stream_id, sequence=its.sequence
        )
        query = self.chosen(connection, only).add_columns(time.label("measured_at"))
        rows, cursor = window.fetch(connection, query, its.sequence)
        tagged = tags.load(connection, self.stream_id, [row["sequence"] for row in rows])
        states = states_of(connection, self.stream_id, [row["part_id"] for row in rows])
        items = [
            ListedPart(
                **row, tags=tagged[row["sequence"]], held_under=held_under(states[row["part_id"]])
            )
            for row in rows
        ]
        return Page(items=items, next=cursor)


def suspect_scans(connection: Connection, stream_id: int, suspects: SuspectRange) -> Query:
    query = live_scans(stream_id, suspects.first, suspects.last, suspect=True)
    if not suspects.group:
        return query
    return query.where(~_of_another_group(connection, stream_id, suspects, scans.c.sequence))


def flagged_beside(connection: Connection, stream_id: int, suspects: SuspectRange) -> list[int]:
    """The flagged parts that only its group leaves out of the range, each by its first scan."""
    # Without a join, for which SQLite would reread the flagged scores for each scan.
    live = select(scans.c.part_id).where(scored_by(), ~scans.c.history).correlate(scores)
    query = select(scores.c.sequence, live.scalar_subquery()).where(
        scores.c.stream_id == stream_id,
        scores.c.flag == true(),
        _between(scores.c.sequence, suspects.first, suspects.last),
        _of_another_group(connection, stream_id, suspects, scores.c.sequence),
    )
    rows = sorted(connection.execute(query), key=itemgetter(0), reverse=True)
    return sorted({part_id: sequence for sequence, part_id in rows if part_id}.values())


def _of_another_group(
    connection: Connection, stream_id: int, suspects: SuspectRange, sequence: ColumnElement[int]
) -> ColumnElement[bool]:
    assert suspects.group
    name, its = suspects.group[0], tag_rows.c
    # IS TRUE, or the planner may read the tag of every scan.
    own = its.stream_id == stream_id, (its.name == name).is_(True)
    used = (
        select(its.value)
        .distinct()
        .where(*own, _between(its.sequence, suspects.first, suspects.last))
    )
    taken = [value for value in connection.scalars(used) if suspects.takes({name: value})]
    # A column that the index of values lacks, or SQLite would read all of that for each scan.
    other = select(its.is_text).where(*own, its.sequence == sequence, its.value.not_in(taken))
    return other.scalar_subquery().is_not(None)


def live_scans(stream_id: int, first: int, last: int | None, suspect: bool = False) -> Query:
    span = _between(scans.c.sequence, first, last)
    return _members(stream_id, suspect).where(span, ~scans.c.history)


def scans_of(connection: Connection, stream_id: int, part_ids: Collection[str]) -> Query:
    return _members(stream_id, False).where(one_of(connection, scans.c.part_id, part_ids))


def decided_under(stream_id: int, alarm: int) -> Query:
    query = select(*dispositions.c["part_id", "sequence"], literal(0).label("suspect"))
    return query.where(dispositions.c.stream_id == stream_id, dispositions.c.alarm == alarm)


def held_now(stream_id: int) -> Query:
    """Under any alarm. Some may have been scrapped since."""
    held = dispositions.alias()
    later = _about(stream_id, held.c.part_id).where(
        (dispositions.c.alarm == held.c.alarm).is_(True),
        dispositions.c.decision_id > held.c.decision_id,
    )
    query = select(*held.c["part_id", "sequence"], literal(0).label("suspect"))
    return query.where(held.c.stream_id == stream_id, held.c.state == "held", ~later.exists())


def states_of(
    connection: Connection, stream_id: int, part_ids: Collection[str]
) -> dict[str, dict[int, Disposition]]:
    """For each part, by alarm."""
    found: dict[str, dict[int, Disposition]] = {part_id: {} for part_id in part_ids}
    query = select(*dispositions.c["stream_id", "part_id", "alarm", "state"])
    query = query.where(one_of(connection, dispositions.c.part_id, part_ids))
    for row in connection.execute(query.order_by(dispositions.c.decision_id)):
        if row.stream_id == stream_id:  # in the query, it would lure the planner off the index
            found[row.part_id][row.alarm] = row.state
    return found


def held_under(states: Mapping[int, Disposition]) -> list[int | None]:
    if "scrapped" in states.values():
        return []
    return [alarm or None for alarm, state in sorted(states.items()) if state == "held"]


def last_good(connection: Connection, stream_id: int, suspects: SuspectRange) -> PartMark | None:
    """Before these, and of their group."""
    if (last := suspects.first - 1) < 1:
        return None
    before = replace(suspects, first=last - _LOOK_BACK, last=last)
    query = suspect_scans(connection, stream_id, before).add_columns(scans.c.measured_at)
    query = query.join(scores, scored_by()).where(
        _between(scores.c.sequence, before.first, last), ~scores.c.flag, scores.c.verdict != "fail"
    )
    row = connection.execute(query.order_by(scans.c.sequence.desc()).limit(1)).mappings().first()
    return PartMark(**row) if row else None


def add(connection: Connection, stream_id: int, request: DecisionRequest, actor: str) -> Decision:
    """It applies to no part yet. Needs the stream's lock, as do the next three."""
    row = insert(decisions).values(
        stream_id=stream_id,
        alarm_id=request.alarm,
        action=request.action,
        reason=request.reason,
        parts=0,
        standing=request.action == "hold" and request.is_whole,
        decided_by=actor,
    )
    return get(connection, connection.execute(row.returning(decisions.c.id)).scalar_one())


def apply(connection: Connection, stream_id: int, decision: Decision, parts: Query) -> int:
    """To those of a `PartList`'s rows that it would change. Return how many there are."""
    its, state = parts.subquery().c, STATES[decision.action]
    fixed = stream_id, decision.id, decision.alarm or BY_HAND, state
    rows = select(its.sequence, its.part_id, *map(literal, fixed))
    names = "sequence", "part_id", "stream_id", "decision_id", "alarm", "state"
    adding = insert(dispositions).from_select(
        names, rows.where(its.state.not_in((state, "scrapped")))
    )
    if count := connection.execute(adding.execution_options(preserve_rowcount=True)).rowcount:
        its_row = update(decisions).where(decisions.c.id == decision.id)
        connection.execute(its_row.values(parts=decisions.c.parts + count))
    return count


def end_standing(connection: Connection, stream_id: int, alarm_id: int) -> bool:
    """Return whether the alarm had a standing hold."""
    its = update(decisions).filter_by(stream_id=stream_id, alarm_id=alarm_id, standing=True)
    return bool(connection.execute(its.values(standing=False)).rowcount)


def mark_holding(connection: Connection, stream_id: int, holding: bool) -> None:
    connection.execute(update(streams).where(streams.c.id == stream_id).values(holding=holding))


def standing(connection: Connection, stream_id: int) -> dict[int, Decision]:
    """By alarm."""
    query = _DECISIONS.where(decisions.c.stream_id == stream_id, decisions.c.standing)
    return {row["alarm"]: Decision(**row) for row in connection.execute(query).mappings()}


def get(connection: Connection, decision_id: int) -> Decision:
    row = connection.execute(_DECISIONS.where(decisions.c.id == decision_id)).mappings().one()
    return Decision(**row)


def page(
    connection: Connection, stream_id: int, alarm: int | None, part_id: str | None, window: Window
) -> Page[Decision]:
    query = _DECISIONS.where(decisions.c.stream_id == stream_id)
    if alarm:
        query = query.where(decisions.c.alarm_id == any_id(alarm))
    if part_id is not None:
        its = select(dispositions.c.decision_id).where(dispositions.c.part_id == part_id)
        query = query.where(decisions.c.id.in_(its))
    return window.page(connection, query, decisions.c.id, Decision.model_validate)


def _between(sequence: ColumnElement[int], first: int, last: int | None) -> ColumnElement[bool]:
    return sequence.between(any_id(first), any_id(last or 2**62))


def _members(stream_id: int, suspect: bool) -> Query:
    query = select(*scans.c["part_id", "sequence"], literal(int(suspect)).label("suspect"))
    return query.where(scans.c.stream_id == stream_id)


def _about(stream_id: int, part_id: ColumnElement[str]) -> Query:
    """IS TRUE keeps the planner on the index of part ids."""
    own = (dispositions.c.stream_id == stream_id).is_(True)
    return select(dispositions.c.state).where(dispositions.c.part_id == part_id, own)
