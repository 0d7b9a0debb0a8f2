"""What a person does with an alarm. Asking again changes nothing."""

from varisource_schemas.alarms import Alarm, Closing
from varisource_services.alarms import watching
from varisource_services.errors import ConflictError
from varisource_services.scoring import Scorers
from varisource_services.store import alarms, audit, deliveries, periods, streams
from varisource_services.streams import edits
from varisource_services.streams.edits import Editor


def acknowledge(editor: Editor, name: str, alarm_id: int) -> None:
    handling = edits.Subject("alarm.acknowledged", "alarm.closed", alarm=alarm_id)
    with editor.changing(name, handling) as (connection, stream):
        alarm = alarms.get(connection, alarm_id, stream.id)
        if alarm.state == "closed":
            raise _closed(alarm)
        if alarm.state == "open":
            alarms.acknowledge(connection, alarm.id, editor.actor)
            audit.record(connection, editor.actor, "alarm.acknowledged", name, alarm=alarm.id)
            deliveries.add(connection, name, alarm.id, "alarm.acknowledged")


def close(editor: Editor, scorers: Scorers, name: str, alarm_id: int, closing: Closing) -> None:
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
            raise _closed(alarm)
        alarms.close(connection, alarm.id, editor.actor, closing, stream.last_sequence)
        going_on = case.signal and alarm.ended_sequence is None
        if going_on and stream.period and raised >= periods.charts_began(connection, stream.id):
            monitor = scorers.of(stream.period).monitor(stream.settings.alarm_budget)
            watching.rearm(connection, stream, monitor, raised)
        detail = {"cause": closing.cause, "action_taken": closing.action}
        audit.record(connection, editor.actor, "alarm.closed", name, alarm=alarm.id, **detail)
        deliveries.add(connection, name, alarm.id, "alarm.closed")


def _closed(alarm: Alarm) -> ConflictError:
    return ConflictError(
        f"Alarm {alarm.id} was closed by {alarm.closed_by}, and stays as it is. "
        "If the change goes on, it raises a new one."
    )
