"""Putting a model to use."""

from sqlalchemy import Connection

from varisource_schemas.charts import ControlLimits
from varisource_services.store import jobs, outbox, periods, scores
from varisource_services.store.streams import StreamState


def activate(
    connection: Connection, stream: StreamState, model_id: int, limits: ControlLimits
) -> None:
    """Start a chart period with this model. Needs the stream's lock.

    A stream's first model must have scored every scan so far. Those are charted and sent out now.
    """
    last = stream.last_sequence
    first = last + 1 if stream.period else 1
    period = periods.start(connection, stream.id, model_id, limits, first)
    jobs.rewind_rescorings(connection, stream.id, model_id)
    if first <= last:
        scores.show(connection, stream.id, model_id, first, last)
        trend = period.trend.after(scores.of_live_scans(connection, stream.id, model_id))
        periods.save_trend(connection, period, trend)
        outbox.add(connection, stream.id, model_id, first, last)


def restore(connection: Connection, stream: StreamState, regime: periods.Regime) -> None:
    """Start a chart period with an earlier model and its limits. Needs the stream's lock."""
    periods.resume(connection, stream.id, regime.limits_id, stream.last_sequence + 1)
    jobs.rewind_rescorings(connection, stream.id, regime.model_id)
