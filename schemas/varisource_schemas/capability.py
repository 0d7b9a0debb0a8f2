"""Specifications that the user gives, and how well the process keeps to them."""

from datetime import datetime
from typing import Annotated, Literal, Self, get_args

from pydantic import Field, model_validator

from varisource_schemas.base import Reply, Request, only_if_given
from varisource_schemas.scans import ChannelName

Feature = Literal[
    "peak_height",
    "lowest_height",
    "peak_position",
    "height_at",
    "mean_height",
    "width_at",
    "area",
    "length",
]
FEATURES: tuple[Feature, ...] = get_args(Feature)
StudySpan = Literal["limits", "baseline", "all"]
SPECIFICATION_NAME_PATTERN = r"^[A-Za-z0-9][A-Za-z0-9_.-]{0,63}$"
MAX_SPECIFICATIONS = 50
_Number = Annotated[float, Field(strict=True, allow_inf_nan=False, ge=-1e30, le=1e30)]


class Specification(Request):
    """A part on a limit is within it."""

    quantity: str = Field(
        pattern=rf"^(source_[1-9][0-9]{{0,2}}|{'|'.join(FEATURES)})$",
        description=f"source_1, source_2…, {', '.join(FEATURES)}.",
    )
    channel: ChannelName | None = only_if_given("For a feature of scans that have channels.")
    x: _Number | None = Field(default=None, description="For height_at.")
    y: _Number | None = Field(default=None, description="For height_at, on a surface.")
    level: _Number | None = Field(default=None, description="For width_at.")
    low: _Number | None = None
    high: _Number | None = None

    @property
    def source(self) -> int | None:
        return None if self.quantity in FEATURES else int(self.quantity.removeprefix("source_"))

    @property
    def label(self) -> str:
        """Such as height_at(0.4), or force:peak_height."""
        place = [f"{value:.10g}" for value in (self.x, self.y, self.level) if value is not None]
        name = f"{self.channel}:{self.quantity}" if self.channel else self.quantity
        return f"{name}({','.join(place)})" if place else name

    @model_validator(mode="after")
    def _sound(self) -> Self:
        if self.low is None and self.high is None:
            raise ValueError("give a low limit, a high limit or both")
        if self.low is not None and self.high is not None and self.low >= self.high:
            raise ValueError("the low limit must lie below the high limit")
        if self.source and self.channel:
            raise ValueError("a source spans the channels, so leave the channel out")
        if self.quantity == "height_at" and self.x is None:
            raise ValueError("height_at needs x, and y too on a surface")
        if self.quantity == "width_at" and self.level is None:
            raise ValueError("width_at needs a level")
        if self.quantity != "height_at" and (self.x, self.y) != (None, None):
            raise ValueError("x and y are only for height_at")
        if self.quantity != "width_at" and self.level is not None:
            raise ValueError("a level is only for width_at")
        return self


class Index(Reply):
    """With its 95% confidence interval."""

    value: float
    low: float
    high: float


class Indices(Reply):
    mean: float
    within: float = Field(description="The sigma from one part to the next.")
    estimator: str = Field(description="Of `within`.")
    overall: float = Field(description="The sample standard deviation.")
    cp: Index | None = Field(description="Null for a one-sided specification, as is `pp`.")
    cpk: Index
    pp: Index | None
    ppk: Index
    expected_within: float = Field(description="The share out of specification, if normal.")
    expected_overall: float
    expected_by_tails: float = Field(
        description="That share if each tail goes on falling off exponentially, as its outermost "
        "values do. It assumes no normal process, and is too high for one."
    )


class Caution(Reply):
    kind: Literal["few_parts", "constant", "missing", "not_normal", "unstable", "autocorrelated"]
    message: str


class Histogram(Reply):
    edges: list[float] = Field(description="One more than there are counts.")
    counts: list[int]


class Conclusion(Reply):
    kind: Literal["capable", "not_capable", "undecided"]
    message: str = Field(description="Why.")


class Capability(Reply):
    conclusion: Conclusion
    parts: int = Field(description="Those with a value.")
    missing: int = Field(description="Those with none.")
    below: int
    above: int
    observed: float | None = Field(description="The share of `parts` out of specification.")
    indices: Indices | None = Field(description="Null where a warning says why there are none.")
    warnings: list[Caution]
    histogram: Histogram | None


class StoredSpecification(Reply):
    name: str
    definition: Specification = Field(description="PUT it again to confirm it.")
    label: str
    source_name: str | None
    model: int | None = Field(description="For one on a source: the model that it was set for.")
    confirmed: bool = Field(description="False while another model than that is active.")


class SpecifiedCapability(StoredSpecification):
    unit: str
    capability: Capability | None
    problem: str | None = Field(description="Why there is no `capability`, and what to do.")


class CapabilityStudy(Reply):
    """Every specification of a stream, on the same scans."""

    model: int | None
    span: StudySpan = Field(
        description="limits: the scans since the present limits. baseline: none has come since, so "
        "those from the start of the limits' baseline. all: whatever limits judged them."
    )
    scans: int
    rescans: int = Field(description="Those among them that repeat a part, which counts once.")
    most_scans: int = Field(description="The most that one study of this stream takes.")
    cut_short: bool = Field(description="Earlier scans pass the filter too, and are left out.")
    first_sequence: int | None
    last_sequence: int | None
    first_measured_at: datetime | None
    last_measured_at: datetime | None
    items: list[SpecifiedCapability]
