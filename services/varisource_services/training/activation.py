"""Putting a model, or new limits, to use. All of it needs the stream's lock."""

from sqlalchemy import Connection

from varisource_schemas.charts import ControlLimits
from varisource_schemas.limits import PeriodCause
from varisource_services.store import alarms, jobs, messaging, periods, scores
from varisource_services.store.streams import StreamState


def activate(
    connection: Connection, stream: StreamState, model_id: int, limits: ControlLimits
) -> None:
    """Start a chart period with this model.

    A stream's first model must have scored every scan so far. Those are shown and sent out now.
    """
    limits_id, last = periods.add_limits(connection, model_id, limits), stream.last_sequence
    start_afresh(connection, stream, limits_id, "model")
    jobs.rewind_rescorings(connection, stream.id, model_id)
    if last and not stream.period:
        scores.show(connection, stream.id, model_id, 1, last)
        messaging.queue_results(connection, stream.id, model_id, 1, last)


def restore(connection: Connection, stream: StreamState, regime: periods.Regime) -> None:
    """Start a chart period with an earlier model and its limits."""
    start_afresh(connection, stream, regime.limits_id, "rollback")
    jobs.rewind_rescorings(connection, stream.id, regime.model_id)


def start_afresh(
    connection: Connection, stream: StreamState, limits_id: int, cause: PeriodCause
) -> None:
    """Open alarms stay open, but parts that other limits judge don't enter their diagnoses."""
    first = stream.last_sequence + 1 if stream.period else 1
    periods.start(connection, stream.id, limits_id, first, cause)
    alarms.cut_windows(connection, stream.id, stream.last_sequence)
