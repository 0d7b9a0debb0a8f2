"""Chart periods: spans of a stream with one model and one set of limits."""

from dataclasses import dataclass
from itertools import starmap

from sqlalchemy import Connection, insert, select, update

from varisource.spc.trend import Trend
from varisource_schemas.charts import ControlLimits
from varisource_services.store.tables import chart_periods, limits


@dataclass(frozen=True)
class Period:
    id: int
    model_id: int
    first_sequence: int
    limits: ControlLimits
    trend: Trend


@dataclass(frozen=True)
class Regime:
    """A model, and the limits that it was used with."""

    model_id: int
    limits_id: int


def start(
    connection: Connection,
    stream_id: int,
    model_id: int,
    bounds: ControlLimits,
    first_sequence: int,
) -> Period:
    row = insert(limits).values(model_id=model_id, bounds=bounds.model_dump(mode="json"))
    limits_id = connection.execute(row.returning(limits.c.id)).scalar_one()
    period_id = resume(connection, stream_id, limits_id, first_sequence)
    return Period(period_id, model_id, first_sequence, bounds, Trend())


def resume(connection: Connection, stream_id: int, limits_id: int, first_sequence: int) -> int:
    """Start a period with limits that are stored already, and return its id."""
    row = insert(chart_periods).values(
        stream_id=stream_id, limits_id=limits_id, first_sequence=first_sequence
    )
    return int(connection.execute(row.returning(chart_periods.c.id)).scalar_one())


def before_active(connection: Connection, stream_id: int) -> Regime | None:
    """Where a rollback leads. Periods that were themselves rolled back don't count.

    Only a rollback resumes stored limits, which tells it from promoting an old model again.
    """
    query = select(limits.c.model_id, limits.c.id).join_from(chart_periods, limits)
    query = query.where(chart_periods.c.stream_id == stream_id).order_by(chart_periods.c.id)
    trail: list[Regime] = []
    for regime in starmap(Regime, connection.execute(query)):
        if regime in trail:
            del trail[trail.index(regime) :]
        trail.append(regime)
    return next((each for each in reversed(trail) if each.model_id != trail[-1].model_id), None)


def current_period(connection: Connection, stream_id: int) -> Period | None:
    row = connection.execute(
        select(chart_periods, limits.c.model_id, limits.c.bounds)
        .join_from(chart_periods, limits)
        .where(chart_periods.c.stream_id == stream_id)
        .order_by(chart_periods.c.id.desc())
        .limit(1)
    ).first()
    if row is None:
        return None
    bounds, trend = ControlLimits(**row.bounds), Trend(**row.state or {})
    return Period(row.id, row.model_id, row.first_sequence, bounds, trend)


def save_trend(connection: Connection, period: Period, trend: Trend) -> None:
    """Needs the stream's lock."""
    its_row = update(chart_periods).where(chart_periods.c.id == period.id)
    connection.execute(its_row.values(state=trend.model_dump()))
