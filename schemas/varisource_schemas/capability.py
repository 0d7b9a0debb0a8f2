"""Specifications that the user gives, and how well the process keeps to them."""

from datetime import datetime
from itertools import pairwise
from typing import Annotated, Literal, Self, get_args

import numpy as np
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
    "deviation",
    "window",
    "envelope",
]
FEATURES: tuple[Feature, ...] = get_args(Feature)
StudySpan = Literal["limits", "baseline", "all"]
SPECIFICATION_NAME_PATTERN = r"^[A-Za-z0-9][A-Za-z0-9_.-]{0,63}$"
MAX_SPECIFICATIONS = 50
MAX_ENVELOPE_POINTS = 200
_Number = Annotated[float, Field(strict=True, allow_inf_nan=False, ge=-1e30, le=1e30)]
Outline = Annotated[
    tuple[tuple[_Number, _Number], ...], Field(min_length=2, max_length=MAX_ENVELOPE_POINTS)
]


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
    box: Annotated[tuple[_Number, ...], Field(min_length=4, max_length=6)] | None = only_if_given(
        "A zone for deviation, on the nominal mesh: from and to in x, in y and perhaps in z."
    )
    disc: Annotated[tuple[_Number, ...], Field(min_length=3, max_length=4)] | None = only_if_given(
        "A zone for deviation, on the nominal mesh: x, y, perhaps z, and the radius."
    )
    span: tuple[_Number, _Number] | None = only_if_given(
        "For window: from and to in x. Between them the curve must keep to `low` and `high`."
    )
    lower: Outline | None = only_if_given("For envelope: points [x, z] that it must stay above.")
    upper: Outline | None = only_if_given("For envelope: points [x, z] that it must stay below.")
    low: _Number | None = None
    high: _Number | None = None

    @property
    def middle(self) -> float | None:
        """Of a two-sided deviation or window. A part's value is its largest distance from it."""
        if self.quantity not in ("deviation", "window") or self.low is None or self.high is None:
            return None
        return (self.low + self.high) / 2

    @property
    def limits(self) -> tuple[float | None, float | None]:
        """Those on a part's value. For an envelope, that is how far the curve leaves it."""
        if self.quantity == "envelope":
            return None, 0.0
        if self.middle is None or self.high is None:
            return self.low, self.high
        return None, self.high - self.middle

    @property
    def source(self) -> int | None:
        return None if self.quantity in FEATURES else int(self.quantity.removeprefix("source_"))

    @property
    def label(self) -> str:
        """Such as height_at(0.4), or force:peak_height."""
        numbers = self.disc or (self.x, self.y, self.level)
        place = [f"{value:.10g}" for value in numbers if value is not None]
        place += [f"{low:.10g}..{high:.10g}" for low, high in self._sides]
        name = f"{self.channel}:{self.quantity}" if self.channel else self.quantity
        return f"{name}({','.join(place)})" if place else name

    @property
    def _sides(self) -> list[tuple[float, float]]:
        ends = self.box or self.span or ()
        return list(zip(ends[::2], ends[1::2], strict=False))

    @model_validator(mode="after")
    def _sound_on_a_curve(self) -> Self:
        if (self.quantity == "window") != bool(self.span):
            raise ValueError("a window needs a span, from and to in x, and nothing else has one")
        if self.span and self.span[0] >= self.span[1]:
            raise ValueError("a span runs from a lower to a higher x")
        if (self.quantity == "envelope") != bool(self.lower or self.upper):
            raise ValueError("an envelope needs lower, upper or both, and nothing else has them")
        if self.quantity == "envelope" and (self.low, self.high) != (None, None):
            raise ValueError("an envelope's limits are lower and upper, so leave low and high out")
        if any(a[0] >= b[0] for each in (self.lower, self.upper) for a, b in pairwise(each or ())):
            raise ValueError("an envelope's points must rise in x")
        if self.lower and self.upper:
            (low_x, low_z), (high_x, high_z) = np.array(self.lower).T, np.array(self.upper).T
            x = np.union1d(low_x, high_x)
            x = x[(x >= max(low_x[0], high_x[0])) & (x <= min(low_x[-1], high_x[-1]))]
            if len(crossed := x[np.interp(x, low_x, low_z) >= np.interp(x, high_x, high_z)]):
                raise ValueError(f"lower must lie below upper, and doesn't at x = {crossed[0]:g}")
        return self

    @model_validator(mode="after")
    def _sound(self) -> Self:
        if self.limits == (None, None):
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
        if (self.box or self.disc) and self.quantity != "deviation":
            raise ValueError("a zone is only for deviation")
        if self.box and self.disc:
            raise ValueError("a zone is a box or a disc, not both")
        if self.box and (len(self.box) % 2 or any(low >= high for low, high in self._sides)):
            raise ValueError("a box runs from a lower to a higher x, y and perhaps z")
        if self.disc and self.disc[-1] <= 0:
            raise ValueError("a disc needs a radius above 0")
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
    limits: tuple[float | None, float | None] = Field(
        default=(None, None), description="The low and the high limit on these values."
    )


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


class ProposedEnvelope(Reply):
    definition: Specification = Field(description="PUT it as a specification to use it.")
    parts: int = Field(description="How many it was drawn around.")
    first_sequence: int
    last_sequence: int


class SpecifiedCapability(StoredSpecification):
    unit: str
    capability: Capability | None
    problem: str | None = Field(description="Why there is no `capability`, and what to do.")
    shares_out: list[float | None] | None = only_if_given(
        "For deviation: at each of the model's samples, the share of the scans that are out of "
        "tolerance there. Null outside the zone, and where none has a reading."
    )


class PartTolerance(Reply):
    """One scan against a specification on its deviation from the nominal mesh."""

    name: str
    definition: Specification
    within: bool | None = Field(description="Null if too little of the zone has readings.")
    words: str = Field(description="Its worst place, and how much is out.")
    deviation: list[float | None] = Field(
        description="As filtered, at each of the model's samples. Null outside the zone too."
    )
    out: list[int] = Field(description="The samples that are out of tolerance.")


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
