"""All of a stream's statistics over a span of any length, thinned to what a chart can show."""

from datetime import datetime

from pydantic import Field

from varisource_schemas.alarms import AlarmState
from varisource_schemas.base import Reply
from varisource_schemas.diagnoses import AlarmKind
from varisource_schemas.events import LineEvent
from varisource_schemas.limits import PeriodCause


class SeriesPoints(Reply):
    """Columns of equal length, in order of arrival."""

    sequence: list[int]
    part_id: list[str]
    measured_at: list[datetime | None]
    history: list[bool]
    flag: list[bool]
    colour: list[str | None] | None = Field(
        description="The value of the tag named in `colour`, spelt as a `tag` filter takes it."
    )


class SeriesStatistic(Reply):
    statistic: str = Field(description="source_1, source_2…, t2, residual or local.")
    name: str | None = Field(description="Of a source: the one given to it, or the model's.")
    unit: str
    values: list[float | None] = Field(description="By the model of each point's chart period.")
    limits: list[float | None] | None = Field(
        default=None,
        description="For t2 and residual: the limit applied to each point, if not its period's.",
    )


class SeriesPeriod(Reply):
    id: int
    cause: PeriodCause
    model: int
    first_sequence: int
    last_sequence: int
    limits: dict[str, tuple[float | None, float]] = Field(
        description="Low and high, by statistic. An old period of another model may lack `local`."
    )
    adjusted_for: list[str] = Field(
        default=[], description="The tags whose effect is taken out of the sources' values."
    )


class AlarmSpan(Reply):
    id: int
    state: AlarmState
    accepted: bool = False
    kind: AlarmKind
    source: int | None
    sentence: str
    first_sequence: int
    last_sequence: int | None = Field(description="Where it ended or was closed, if it has.")


class Series(Reply):
    first_sequence: int = Field(description="Of the span that was read.")
    last_sequence: int = Field(description="Below `first_sequence` for an empty span.")
    cut_short: bool = Field(description="The span was too long, and its start is left out.")
    scans: int = Field(description="How many in the span pass the filters.")
    flagged: int = Field(description="How many of those are flagged.")
    bucket: int = Field(description="The points hold the extremes of each run of so many scans.")
    points: SeriesPoints
    statistics: list[SeriesStatistic] = Field(description="Empty before the first model.")
    periods: list[SeriesPeriod]
    alarms: list[AlarmSpan] = Field(description="Every one that reaches into the span.")
    events: list[LineEvent] = Field(description="Those in the span, of the last 1,000 logged.")


class TagCount(Reply):
    value: str = Field(description="Spelt as a `tag` filter takes it.")
    scans: int


class TagUse(Reply):
    name: str
    distinct: int = Field(description="How many values it has on these scans.")
    numeric: bool
    values: list[TagCount] = Field(description="The commonest first.")


class TagSummary(Reply):
    scans: int = Field(description="It rests on so many of the latest.")
    items: list[TagUse]
