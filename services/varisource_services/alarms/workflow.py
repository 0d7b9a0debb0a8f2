"""What a person does with an alarm. Asking again changes nothing."""

from varisource_schemas.alarms import Alarm, Closing
from varisource_services.alarms import watching
from varisource_services.errors import ConflictError
from varisource_services.scoring import Scorers
from varisource_services.store import alarms, audit, deliveries, periods, streams
from varisource_services.store.database import Database
from varisource_services.streams import edits


def acknowledge(
    database: Database, name: str, alarm_id: int, actor: str, based_on: int | None
) -> None:
    with database.write() as connection:
        handling = edits.Subject("alarm.acknowledged", "alarm.closed", alarm=alarm_id)
        edits.check(connection, name, based_on, handling)
        stream = streams.get(connection, name, lock=True)
        alarm = alarms.get(connection, alarm_id, stream.id)
        if alarm.state == "closed":
            raise _closed(alarm)
        if alarm.state == "open":
            alarms.acknowledge(connection, alarm.id, actor)
            audit.record(connection, actor, "alarm.acknowledged", name, alarm=alarm.id)
            deliveries.add(connection, name, alarm.id, "alarm.acknowledged")


def close(
    database: Database,
    scorers: Scorers,
    name: str,
    alarm_id: int,
    closing: Closing,
    actor: str,
    based_on: int | None,
) -> None:
    with database.read() as connection:
        seen = streams.get(connection, name)
    if seen.period:  # so that no model is loaded under the lock
        scorers.of(seen.period).monitor(seen.settings.alarm_budget)

    with database.write() as connection:
        edits.check(connection, name, based_on, edits.Subject("alarm.closed", alarm=alarm_id))
        stream = streams.get(connection, name, lock=True)
        case = alarms.case_of(connection, alarm_id, stream.id)
        alarm, raised = case.alarm, case.alarm.raised_sequence
        if alarm.state == "closed":
            if (alarm.cause, alarm.action) == (closing.cause, closing.action):
                return
            raise _closed(alarm)
        alarms.close(connection, alarm.id, actor, closing, stream.last_sequence)
        going_on = case.signal and alarm.ended_sequence is None
        if going_on and stream.period and raised >= periods.charts_began(connection, stream.id):
            monitor = scorers.of(stream.period).monitor(stream.settings.alarm_budget)
            watching.rearm(connection, stream, monitor, raised)
        detail = {"cause": closing.cause, "action_taken": closing.action}
        audit.record(connection, actor, "alarm.closed", name, alarm=alarm.id, **detail)
        deliveries.add(connection, name, alarm.id, "alarm.closed")


def _closed(alarm: Alarm) -> ConflictError:
    return ConflictError(
        f"Alarm {alarm.id} was closed by {alarm.closed_by}, and stays as it is. "
        "If the change goes on, it raises a new one."
    )
