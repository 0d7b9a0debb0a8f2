"""The live scans of a stream's current chart period, as one chart per statistic."""

from collections.abc import Iterable

from sqlalchemy import Connection

from varisource_schemas.base import Page
from varisource_schemas.charts import Chart, ChartPoint
from varisource_services.store import models, parts
from varisource_services.store.paging import Window
from varisource_services.store.streams import StreamState
from varisource_services.store.tables import scans


def page(connection: Connection, stream: StreamState, window: Window) -> Page[Chart]:
    period = stream.period
    if period is None:
        return Page(items=[])
    query = parts.with_scores(stream).where(
        scans.c.sequence >= period.first_sequence, ~scans.c.history
    )
    rows, cursor = window.fetch(connection, query, scans.c.sequence)
    rows = sorted(rows, key=lambda row: row["sequence"])

    def chart(
        statistic: str,
        values: Iterable[float | None],
        low: float | None,
        high: float,
        source: int | None = None,
    ) -> Chart:
        return Chart(
            statistic=statistic,
            source=source,
            model=period.model_id,
            period=period.id,
            low=low,
            high=high,
            points=[ChartPoint(**row, value=v) for row, v in zip(rows, values, strict=True)],
        )

    charts = []
    for axis, source in enumerate(models.get(connection, stream.id, period.model_id).sources):
        values = [row["coordinates"] and row["coordinates"][source.number - 1] for row in rows]
        low, high = period.limits.sources[axis]
        charts.append(chart(f"source_{source.number}", values, low, high, source.number))
    for name in ("t2", "residual", "missing"):
        charts.append(chart(name, [row[name] for row in rows], None, getattr(period.limits, name)))
    return Page(items=charts, next=cursor)
