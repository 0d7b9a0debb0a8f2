"""Holding, releasing and scrapping parts. All under the stream's lock."""

from dataclasses import replace

from sqlalchemy import Connection

from varisource_schemas.containment import Decision, DecisionRequest, PartChoice
from varisource_services.containment.suspects import list_of, range_of
from varisource_services.errors import ConflictError, NotFoundError
from varisource_services.store import alarms, audit, holds
from varisource_services.store.holds import BY_HAND, STATES, PartList, Query
from varisource_services.store.queries import one_of
from varisource_services.store.streams import StreamState
from varisource_services.streams import edits
from varisource_services.streams.edits import Editor

_ACTIONS = tuple(f"parts.{state}" for state in STATES.values())
_MOST_AUDITED = 20  # ids in an audit entry; the decision has them all


def decide(editor: Editor, name: str, request: DecisionRequest) -> Decision:
    """Either every part that is named is decided on, or none."""
    state, alarm = STATES[request.action], request.alarm
    # Holding more can do no harm, whatever a colleague has just done.
    subjects = [] if state == "held" else [edits.Subject(*_ACTIONS, alarm=alarm)]
    with editor.changing(name, *subjects) as (connection, stream):
        parts = _parts(connection, stream, request)
        stood = False
        if alarm and request.is_whole and state != "scrapped":
            stood = holds.end_standing(connection, stream.id, alarm)
        decision = holds.add(connection, stream.id, request, editor.actor)
        count = holds.apply(connection, stream.id, decision, parts)
        if not count and stood == decision.standing:
            raise ConflictError(
                f"Nothing was changed: no part matches that is not already {state} or scrapped."
            )
        if decision.standing:
            holds.mark_holding(connection, stream.id, True)
        audit.record(
            connection,
            editor.actor,
            f"parts.{state}",
            name,
            decision=decision.id,
            alarm=alarm,
            parts=count,
            reason=request.reason,
            part_ids=[*request.parts]
            if request.parts and len(request.parts) <= _MOST_AUDITED
            else None,
        )
        return holds.get(connection, decision.id)


def hold_new(connection: Connection, stream: StreamState, first: int) -> None:
    """Apply the standing holds to the scans from `first` on, which have just been stored."""
    going_on = False
    for alarm_id, decision in holds.standing(connection, stream.id).items():
        span = range_of(connection, alarms.case_of(connection, alarm_id))
        if span.last is None or span.last >= first:
            going_on = True
            new = holds.suspect_scans(connection, stream.id, replace(span, first=first))
            # A part that was released stays so when it is scanned again.
            parts = PartList.of(stream.id, alarm_id, new).chosen(
                connection, PartChoice(state="suspect")
            )
            holds.apply(connection, stream.id, decision, parts)
    if not going_on:
        holds.mark_holding(connection, stream.id, False)


def _parts(connection: Connection, stream: StreamState, request: DecisionRequest) -> Query:
    alarm, only = request.alarm or BY_HAND, request.only or PartChoice()
    listed = PartList.of(stream.id, alarm, holds.decided_under(stream.id, alarm))
    if request.alarm:
        listed = list_of(connection, alarms.case_of(connection, alarm, stream.id))
    if request.reaches_beyond:
        span = holds.live_scans(stream.id, only.first_sequence or 1, only.last_sequence)
        listed = PartList.of(stream.id, alarm, span)
    if not request.parts:
        return listed.chosen(connection, only)

    named = PartList.of(stream.id, alarm, holds.scans_of(connection, stream.id, request.parts))
    states = {row.part_id: row.state for row in connection.execute(named.chosen(connection, only))}
    for part_id in request.parts:
        if part_id not in states:
            raise NotFoundError(f"Nothing was changed: {stream.name!r} has no part {part_id!r}.")
        if states[part_id] == "scrapped" and request.action != "scrap":
            raise ConflictError(f"Nothing was changed: part {part_id!r} is scrapped, for good.")
    if request.action != "release":
        return named.chosen(connection, only)
    own = listed.chosen(connection, only).where(one_of(connection, listed.rows.c.part_id, states))
    if others := states.keys() - {row.part_id for row in connection.execute(own)}:
        where = f"on the list of alarm {alarm}" if alarm else "held by hand"
        raise ConflictError(
            f"Nothing was changed: part {min(others)!r} is not {where}. To release it, name the "
            "alarm that holds it."
        )
    return own
