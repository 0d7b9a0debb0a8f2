"""Chart periods: spans of a stream with one model and one set of limits."""

from dataclasses import dataclass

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


def start(
    connection: Connection,
    stream_id: int,
    model_id: int,
    bounds: ControlLimits,
    first_sequence: int,
) -> Period:
    row = insert(limits).values(model_id=model_id, bounds=bounds.model_dump(mode="json"))
    limits_id = connection.execute(row.returning(limits.c.id)).scalar_one()
    row = insert(chart_periods).values(
        stream_id=stream_id, limits_id=limits_id, first_sequence=first_sequence
    )
    period_id = connection.execute(row.returning(chart_periods.c.id)).scalar_one()
    return Period(period_id, model_id, first_sequence, bounds, Trend())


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
    bounds, trend = ControlLimits(**row.bounds), Trend(**row.trend or {})
    return Period(row.id, row.model_id, row.first_sequence, bounds, trend)


def models_in_order(connection: Connection, stream_id: int) -> list[int]:
    """The model of each of the stream's periods, the first period's first."""
    query = select(limits.c.model_id).join_from(chart_periods, limits)
    query = query.where(chart_periods.c.stream_id == stream_id).order_by(chart_periods.c.id)
    return list(connection.scalars(query))


def save_trend(connection: Connection, period: Period, trend: Trend) -> None:
    """Needs the stream's lock."""
    its_row = update(chart_periods).where(chart_periods.c.id == period.id)
    connection.execute(its_row.values(trend=trend.model_dump()))
