"""An alarm's suspect parts, as its diagnosis stands."""

from collections import Counter
from dataclasses import replace
from typing import get_args

from sqlalchemy import Connection

from varisource.spc.containment import PARTS_TO_NARROW, SuspectRange, others_changed, suspect_range
from varisource.spc.watch.monitor import GRACE_PARTS, Signal
from varisource_schemas.containment import Containment, Disposition
from varisource_schemas.verdicts import Verdict
from varisource_services.containment.recovery import recovery_of
from varisource_services.errors import ConflictError
from varisource_services.store import alarms, charts, holds, streams
from varisource_services.store.alarms import Case
from varisource_services.store.holds import PartList
from varisource_services.store.streams import StreamState


def range_of(connection: Connection, case: Case) -> SuspectRange:
    own = _own_range(case)
    if case.alarm.repeats:  # the repair failed, so the parts between the two alarms are suspect
        earlier = alarms.case_of(connection, case.alarm.repeats)
        if earlier.closed_sequence is not None:
            own = replace(own, first=min(own.first, earlier.closed_sequence + 1))
    if own.group:
        flag_rate = streams.get(connection, case.alarm.stream).settings.flag_rate
        if others_changed(holds.flagged_beside(connection, case.stream_id, own), flag_rate):
            return replace(own, group=None)
    return own


def list_of(connection: Connection, case: Case) -> PartList:
    """Its suspects, and any other part that was decided on under it."""
    suspects = holds.suspect_scans(connection, case.stream_id, range_of(connection, case))
    decided = holds.decided_under(case.stream_id, case.alarm.id)
    return PartList.of(case.stream_id, case.alarm.id, suspects, decided)


def describe(connection: Connection, stream: StreamState, case: Case) -> Containment:
    span, counts = range_of(connection, case), list_of(connection, case).counts(connection)
    states, verdicts = Counter[str](), Counter[str]()
    for row in counts:
        states[row["state"]] += row["parts"]
        verdicts[row["verdict"]] += row["parts"]
    suspects = sum(row["parts"] for row in counts if row["suspect"])
    tag, value = span.group or (None, None)
    return Containment(
        alarm=case.alarm.id,
        sentence=_sentence(connection, stream, case, span, suspects),
        first_sequence=span.first,
        last_sequence=span.last,
        tag=tag,
        value=value,
        last_good=holds.last_good(connection, stream.id, span),
        suspects=suspects,
        states={each: states[each] for each in get_args(Disposition)},
        verdicts={each: verdicts[each] for each in get_args(Verdict)},
        held_not_suspect=sum(
            r["parts"] for r in counts if r["state"] == "held" and not r["suspect"]
        ),
        standing=case.alarm.id in holds.standing(connection, stream.id),
        recovery=recovery_of(connection, stream, case, span),
    )


def _own_range(case: Case) -> SuspectRange:
    alarm = case.alarm
    if case.signal is None:
        raise ConflictError(
            f"Alarm {alarm.id} is for a silent line. Parts that were not scanned can't be listed."
        )
    recovered = None if alarm.accepted else alarm.ended_sequence
    repaired = None if alarm.accepted else case.closed_sequence
    own = suspect_range(Signal.model_validate(case.signal), alarm, recovered, repaired)
    return replace(own, last=alarm.ended_sequence) if alarm.accepted else own


def _sentence(
    connection: Connection, stream: StreamState, case: Case, span: SuspectRange, count: int
) -> str:
    def part(sequence: int) -> str:
        return charts.part_at(connection, stream.id, sequence)[0]

    alarm = case.alarm
    group = " with {} {}".format(*span.group) if span.group else ""
    until = "on"
    if span.last is not None and span.last <= stream.last_sequence:
        until = f"to {part(span.last)}"
    words = (
        f"The alarm points to {count:,} part{'s' * (count != 1)}: those{group} that were "
        f"scanned from {part(span.first)} {until}."
    )
    if span.first < alarm.first_sequence:
        words += f" The change seems to begin at {alarm.first_part_id}, and may be older."
    if alarm.state == "closed" and alarm.ended_sequence is None:
        words += (
            f" The {GRACE_PARTS} scans after the alarm was closed count too, since their parts "
            "may have been made before the repair."
        )
    if alarm.group_only and not span.group:
        first = alarm.suspects[0]
        doubt = "too many of the others are flagged to rule them out"
        if alarm.parts < PARTS_TO_NARROW:
            doubt = f"it takes {PARTS_TO_NARROW} such parts to rule out the others"
        words += f" Only {first.tag} {first.value} seems to have changed, but {doubt}."
    return words
