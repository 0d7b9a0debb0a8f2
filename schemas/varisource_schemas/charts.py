"""Control charts: each live scan's values, beside the limits in force."""

from datetime import datetime

from pydantic import Field

from varisource_schemas.base import Reply


class ControlLimits(Reply):
    t2: float
    residual: float
    missing: float
    length: tuple[float, float] | None = Field(description="Where curves vary in length.")
    sources: list[tuple[float, float]] = Field(description="Low and high, for each source.")


class ChartPoint(Reply):
    sequence: int
    part_id: str
    measured_at: datetime
    value: float | None = Field(description="Null for a scan that couldn't be scored.")
    flag: bool = Field(description="The scan is flagged, on this chart or another.")


class Chart(Reply):
    statistic: str = Field(description="source_1, source_2…, t2, residual or missing.")
    source: int | None
    model: int
    period: int = Field(description="A span of the stream with one model and one set of limits.")
    parts: int = Field(description="Live scans in this period.")
    flagged: int
    low: float | None
    high: float
    trend: float | None = Field(
        description="Of a source or the residual: its moving average (EWMA, weight 0.2) as of now."
    )
    points: list[ChartPoint] = Field(description="In order of arrival.")
