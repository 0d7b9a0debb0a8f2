"""The live scans of a stream's current chart period, as one chart per statistic."""

from collections.abc import Iterable

from sqlalchemy import Connection

from varisource_schemas.base import Page
from varisource_schemas.charts import Chart, ChartPoint
from varisource_services.store import models, parts
from varisource_services.store.paging import Window
from varisource_services.store.search import PartFilter, Search
from varisource_services.store.streams import StreamState


def page(connection: Connection, stream: StreamState, window: Window) -> Page[Chart]:
    period = stream.period
    if period is None:
        return Page(items=[])
    search = Search.plan(connection, stream, PartFilter(charted=True))
    sequences, cursor = search.page(connection, window)
    rows = parts.load(connection, stream, sequences, period.model_id)

    def chart(
        statistic: str,
        values: Iterable[float | None],
        low: float | None,
        high: float,
        trend: float | None,
        source: int | None = None,
    ) -> Chart:
        return Chart(
            statistic=statistic,
            source=source,
            model=period.model_id,
            period=period.id,
            parts=period.trend.parts,
            flagged=period.trend.flagged,
            low=low,
            high=high,
            trend=trend,
            points=[ChartPoint(**vars(row), value=v) for row, v in zip(rows, values, strict=True)],
        )

    charts = []
    for axis, source in enumerate(models.get(connection, stream.id, period.model_id).sources):
        values = [row.coordinates[source.number - 1] if row.coordinates else None for row in rows]
        trend = period.trend.coordinates[source.number - 1] if period.trend.coordinates else None
        low, high = period.limits.sources[axis]
        charts.append(chart(f"source_{source.number}", values, low, high, trend, source.number))
    for name in ("t2", "residual", "missing"):
        trend = period.trend.residual if name == "residual" else None
        charts.append(
            chart(
                name,
                [getattr(row, name) for row in rows],
                None,
                getattr(period.limits, name),
                trend,
            )
        )
    return Page(items=charts, next=cursor)
