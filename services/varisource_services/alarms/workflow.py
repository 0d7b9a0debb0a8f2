"""What a person does with an alarm. Asking again changes nothing."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence

from sqlalchemy import Connection

from varisource_schemas.alarms import Alarm, Closing
from varisource_services.alarms import watching
from varisource_services.errors import ConflictError
from varisource_services.scoring import Scorers
from varisource_services.store import alarms, audit, deliveries, periods, scans, streams, tags
from varisource_services.store.queries import pieces
from varisource_services.store.streams import StreamState
from varisource_services.streams import edits
from varisource_services.streams.edits import Editor

_NEVER_NORMAL = ("silence", "unscored")
_SCANS_AT_ONCE = 1_000


def acknowledge(editor: Editor, name: str, alarm_id: int) -> None:
    handling = edits.Subject("alarm.acknowledged", "alarm.closed", alarm=alarm_id)
    with editor.changing(name, handling) as (connection, stream):
        alarm = alarms.get(connection, alarm_id, stream.id)
        if alarm.state == "closed" and not alarm.accepted:
            raise _closed(alarm)
        if alarm.state == "open":
            alarms.acknowledge(connection, alarm.id, editor.actor)
            audit.record(connection, editor.actor, "alarm.acknowledged", name, alarm=alarm.id)
            deliveries.add(connection, name, alarm.id, "alarm.acknowledged")


def close(editor: Editor, scorers: Scorers, name: str, alarm_id: int, closing: Closing) -> None:
    """An accepted alarm was closed by the service, so a person may still word its closing."""
    seen = streams.look_up(editor.database, name)
    if seen.period:  # so that no model is loaded under the lock
        scorers.of(seen.period).monitor(seen.settings.alarm_budget)

    closed = edits.Subject("alarm.closed", alarm=alarm_id)
    with editor.changing(name, closed) as (connection, stream):
        case = alarms.case_of(connection, alarm_id, stream.id)
        alarm, raised = case.alarm, case.alarm.raised_sequence
        if alarm.state == "closed":
            if (alarm.cause, alarm.action) == (closing.cause, closing.action):
                return
            if not alarm.accepted:
                raise _closed(alarm)
        alarms.close(connection, alarm.id, editor.actor, closing, stream.last_sequence)
        going_on = case.signal and alarm.ended_sequence is None
        if going_on and stream.period and raised >= periods.charts_began(connection, stream.id):
            monitor = scorers.of(stream.period).monitor(stream.settings.alarm_budget)
            watching.rearm(connection, stream, monitor, raised)
        _announce_closing(connection, name, alarm, editor.actor, closing)


def covered_by(connection: Connection, stream_id: int, baseline: Sequence[int]) -> list[Alarm]:
    """The open alarms whose change is in most of these scans, whose sequence numbers ascend."""
    if not (waiting := alarms.not_closed(connection, stream_id)):
        return []
    # When a scan of history arrived says nothing of when it was made.
    live = [
        row.sequence
        for some in pieces(baseline, _SCANS_AT_ONCE)
        for row in scans.listed(connection, stream_id, some)
        if not row.history
    ]

    def is_covered(alarm: Alarm) -> bool:
        last = alarm.last_sequence or alarm.ended_sequence or baseline[-1]
        changed = live[bisect_left(live, alarm.first_sequence) : bisect_right(live, last)]
        if alarm.kind in _NEVER_NORMAL or 2 * len(changed) <= len(baseline):
            return False
        if not alarm.suspects or (suspect := alarm.suspects[0]).kind != "group":
            return True
        # The cavity that changed may be the very one that the baseline leaves out.
        value = tags.as_stored(suspect.value)[0]
        return any(
            value in tags.texts_of(connection, stream_id, suspect.tag, some)
            for some in pieces(changed, _SCANS_AT_ONCE)
        )

    return list(filter(is_covered, waiting))


def accept(
    connection: Connection,
    stream: StreamState,
    covered: Sequence[Alarm],
    actor: str,
    closing: Closing,
) -> None:
    """New limits have made their changes the normal. Needs the stream's lock."""
    for alarm in covered:
        alarms.accept(connection, alarm, actor, closing, stream.last_sequence)
        _announce_closing(connection, stream.name, alarm, actor, closing, accepted=True)


def _announce_closing(
    connection: Connection, name: str, alarm: Alarm, actor: str, closing: Closing, **more: bool
) -> None:
    detail = {"cause": closing.cause, "action_taken": closing.action}
    audit.record(connection, actor, "alarm.closed", name, alarm=alarm.id, **detail, **more)
    deliveries.add(connection, name, alarm.id, "alarm.closed")


def _closed(alarm: Alarm) -> ConflictError:
    return ConflictError(
        f"Alarm {alarm.id} was closed by {alarm.closed_by}, and stays as it is. "
        "If the change goes on, it raises a new one."
    )
