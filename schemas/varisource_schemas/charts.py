"""Control charts: each live scan's values, beside the limits in force."""

from datetime import datetime
from typing import Literal, Self, get_args

from pydantic import Field, field_validator, model_validator

from varisource_schemas.base import Reply, Request
from varisource_schemas.sizes import DEFAULT_FLAG_RATE

ChartType = Literal[
    "individuals", "moving_range", "xbar_r", "xbar_s", "ewma", "cusum", "t2", "mewma"
]
Scale = Literal["linear", "log", "cube_root"]
Rule = Literal[
    "beyond_limit",
    "2_of_3",
    "4_of_5",
    "8_on_one_side",
    "9_on_one_side",
    "6_in_a_trend",
    "14_alternating",
    "15_near_centre",
    "8_away_from_centre",
]
RULES: tuple[Rule, ...] = get_args(Rule)
RULE_SETS: dict[str, tuple[Rule, ...]] = {
    "western_electric": RULES[:4],
    "nelson": RULES[:3] + RULES[4:],
}
MAX_SUBGROUP = 25
LEAST_WEIGHT = 0.02
_TYPES_WITH: dict[str, tuple[ChartType, ...]] = {
    "subgroup": ("xbar_r", "xbar_s", "ewma", "cusum", "t2", "mewma"),
    "weight": ("ewma", "mewma"),
    "rules": ("individuals", "xbar_r", "xbar_s"),
}


class ChartOptions(Request):
    """An option that the type has no use for is refused, so that nobody relies on it."""

    type: ChartType = "individuals"
    subgroup: int | None = Field(
        default=None,
        ge=1,
        le=MAX_SUBGROUP,
        description="Consecutive parts for each point: 5 for xbar_r and xbar_s, otherwise 1.",
    )
    weight: float | None = Field(
        default=None, ge=LEAST_WEIGHT, le=1, description="Of the newest point in an EWMA: 0.2."
    )
    rules: list[str] = Field(
        default=[],
        max_length=20,
        description=f"Besides the limits, with commas between: {', '.join([*RULE_SETS, *RULES])}.",
    )

    @property
    def parts_per_point(self) -> int:
        return self.subgroup or (5 if self.type in ("xbar_r", "xbar_s") else 1)

    @field_validator("rules")
    @classmethod
    def _known(cls, lists: list[str]) -> list[str]:
        names = [name.strip() for listed in lists for name in listed.split(",") if name.strip()]
        if not set(names) <= {*RULE_SETS, *RULES}:
            raise ValueError(f"choose from {', '.join([*RULE_SETS, *RULES])}")
        return names

    @model_validator(mode="after")
    def _suit_the_type(self) -> Self:
        given = {"subgroup": self.parts_per_point > 1, "weight": self.weight, "rules": self.rules}
        for option, types in _TYPES_WITH.items():
            if given[option] and self.type not in types:
                raise ValueError(f"{option} is for {', '.join(types)}, not for {self.type}")
        if self.type in ("xbar_r", "xbar_s") and self.subgroup == 1:
            raise ValueError(f"{self.type} needs a subgroup of 2 or more; use individuals")
        return self


class ControlLimits(Reply):
    t2: float
    residual: float
    local: float | None = Field(None, description="Null in limits that release 0.1.0 stored.")
    missing: float
    length: tuple[float, float] | None = Field(description="Where curves vary in length.")
    sources: list[tuple[float, float]] = Field(description="Low and high, for each source.")
    flag_rate: float = Field(DEFAULT_FLAG_RATE, description="Of good parts, as they were set for.")
    adjusted_for: list[str] = Field(
        default=[], description="The tags whose effect is taken out of the charted coordinates."
    )
    accepted: list[str] = Field(default=[], description="What is accepted as normal, in words.")


class ChartPoint(Reply):
    sequence: int
    part_id: str
    measured_at: datetime | None
    value: float | None = Field(description="Null for a scan that couldn't be scored.")
    limit: float | None = Field(None, description="The one applied to it, if that is not `high`.")
    flag: bool = Field(description="The scan is flagged, on this chart or another.")


class Chart(Reply):
    """With the limit that flags a single part. Those of a source only show its usual range."""

    statistic: str = Field(description="source_1, source_2…, t2, residual, local or missing.")
    source: int | None
    name: str | None = Field(None, description="Of a source: the one given to it, or the model's.")
    adjusted_for: list[str] = Field([], description="Of a source: tags whose effect is taken out.")
    model: int
    period: int = Field(description="A span of the stream with one model and one set of limits.")
    parts: int = Field(description="Live scans in this period.")
    flagged: int
    centre: float | None = Field(None, description="Where good parts lie, if that is recorded.")
    low: float | None
    high: float
    points: list[ChartPoint] = Field(description="In order of arrival.")


class TracePoint(Reply):
    """A part, or a subgroup that is named after its last part."""

    first_sequence: int
    sequence: int
    part_id: str
    measured_at: datetime | None
    readings: int = Field(description="Its parts that have a value.")
    value: float | None
    centre: float | None
    low: float | None
    high: float | None
    broken: list[Rule]


class ChartTrace(Reply):
    name: str = Field(description="Such as mean, range, ewma or upper sum.")
    points: list[TracePoint] = Field(description="In order of arrival.")


class Sigmas(Reply):
    within: float = Field(description="From one part to the next. The limits use this one.")
    overall: float


class TextbookChart(Reply):
    """It shows signals, and raises no alarm."""

    statistic: str
    source: int | None
    name: str | None
    type: ChartType
    subgroup: int
    model: int
    period: int
    scale: Scale = Field(description="Of the statistic: `log` is its natural logarithm.")
    estimator: str = Field(description="How the sigma or the covariance was found.")
    sigmas: Sigmas | None = Field(description="On `scale`. Null for t2 and mewma.")
    notes: list[str]
    warmed_from: int | None = Field(
        description="The sequence number that the pass began at, if not at the chart's first part."
    )
    traces: list[ChartTrace]
    next: str | None = Field(description="Pass as `cursor` for the points before these.")
