"""A stream's models. The model file holds all that scoring needs; this describes it."""

from datetime import datetime
from typing import Literal

from pydantic import ConfigDict, Field

from varisource_schemas.base import Reply, only_if_given
from varisource_schemas.baselines import BaselineChoice, BaselineScan, Exclusions
from varisource_schemas.charts import ControlLimits
from varisource_schemas.recipe import RecipeOptions
from varisource_schemas.reviews import SpanKind
from varisource_schemas.steering import PlainMovement, Steering
from varisource_schemas.streams import Kind

Origin = Literal["first_model", "training", "upload"]


class SourceMatch(Reply):
    """How a source relates to those of the model that `comparison` names.

    A matched source takes over the old one's number, sign, name and unit. Any other gets a number
    that the stream has never used. `strength` is the rank correlation of the two sources'
    coordinates, times the cosine between their effects on the shape, on up to 500 profiles or 100
    surfaces of each baseline. A match needs 0.8, and a lead of 0.3 over every rival, unless both
    follow the same tag. A source counts as new if there are under 30 scans to compare on, and
    usually if the two baselines don't overlap.
    """

    status: Literal["matched", "new"] = Field(description="If matched, it has the old number.")
    strength: float = Field(description="From 0 to 1. If new, that of the closest old source.")


class SourceSummary(Reply):
    """Also carries the other fields of the library's `Source`, such as its read-outs."""

    model_config = ConfigDict(extra="allow")

    number: int
    name: str = Field(description="The given name, or else `own_name`.")
    given_name: str | None = Field(default=None, description="If a person has named this number.")
    own_name: str = Field(default="", description="What the model made of its read-outs.")
    share: float = Field(description="Of the baseline's variance.")
    sigma: float
    unit: str = Field(default="", description="Of its coordinate and `sigma`, in every version.")
    stability: float | None = Field(
        description="From 0 to 1: how far the scans rule out other ways to separate it from the "
        "other sources. Null if the method doesn't measure that."
    )
    distinctness: float = Field(description="1 if no mix of the other sources can imitate it.")
    steering: Steering | None = Field(default=None, description="The tag that it follows.")
    pinned_to: PlainMovement | None = None
    steering_words: str = Field(default="", description="Either of those two, in sentences.")
    match: SourceMatch | None = Field(description="Null in a stream's first version.")


class LeftOutScan(Reply):
    sequence: int
    part_id: str | None
    reason: str


class Excluded(Reply):
    """What a training's `baseline.exclude` kept out."""

    reason: str = Field(description="The request's `exclusion_reason`.")
    scans: int
    spans: list[tuple[int, int]] = Field(description="Each run's first and last; 1,000 at most.")


class WildScan(BaselineScan):
    """So far out that a good baseline of this size would hardly hold one."""

    source: int | None = Field(description="Where it is furthest out, if that is the cause.")
    sigmas: float | None
    reason: str


class UnstableScans(Reply):
    """Consecutive scans that differ from the rest of the baseline."""

    kind: SpanKind
    source: int | None = Field(description="Null for the residual.")
    sigmas: float = Field(description="Their level against the rest, or how far they drift.")
    first: BaselineScan
    last: BaselineScan
    parts: int
    proposed: bool = Field(description="Whether to leave them out. Not if too few would remain.")
    reason: str


class VersionReview(Reply):
    """It only proposes: the spans and the wild scans are in this version's baseline.

    To act on it, request a training with this version's `baseline`, and with `exclude` and
    `exclusion_reason` from here. A first model has no `baseline`, so add `until` to keep to its
    scans.
    """

    parts: int
    stable: bool = Field(description="No span was found. Wild scans don't count against it.")
    spans: list[UnstableScans] = Field(description="The clearest first.")
    wild: list[WildScan]
    exclude: Exclusions | None = Field(
        description="For a training's `baseline.exclude`: the proposals, added to this version's "
        "own exclusions. Null if there are no proposals."
    )
    exclusion_reason: str | None = Field(description="For that training, likewise.")


class ModelChannel(Reply):
    name: str
    unit: str
    x_unit: str
    noise: float = Field(description="In its unit. The model weighs the channel by one over this.")
    derived: bool = Field(
        default=False,
        description="Whether it is the x or z of a curve that doubles back, which scans send as "
        "they would any other curve.",
    )


class FitSettings(Reply):
    kind: Kind = "profile"
    method: str
    n_sources: int | None = Field(description="As asked for; null if the data decided.")
    seed: int | None
    recipe: RecipeOptions
    causes: list[str] | None = Field(default=None, description="As asked for; null if it chose.")
    movements: list[PlainMovement] = Field(default=[], description="Each was made a source.")
    unit: str
    x_unit: str | None
    channels: list[ModelChannel] | None = only_if_given(
        "If its scans have any. `unit` and `x_unit` stand in where a channel states none."
    )


class Performance(Reply):
    flagged: float = Field(description="The share of the scans that it flags.")
    residual: float | None = Field(description="The median, over those that it can score.")


class Comparison(Reply):
    """Two models on the scans that were the stream's latest when this one was stored.

    A model has an advantage on scans of its own baseline.
    """

    model: int = Field(description="The other: the one then active, or else the latest.")
    scans: int
    this: Performance | None = Field(description="Null if there were no scans.")
    other: Performance | None


class ModelDescription(FitSettings):
    origin: Origin
    created_by: str
    job: int | None
    baseline: BaselineChoice | None = Field(description="As a requested training chose it.")
    baseline_parts: int = Field(description="How many scans it was fitted on.")
    first_sequence: int | None = Field(description="The baseline's first scan; null if uploaded.")
    last_sequence: int | None = Field(description="The baseline's last scan; null if uploaded.")
    left_out: list[LeftOutScan] = Field(description="The stream's scans that were unfit for it.")
    excluded: Excluded | None = Field(default=None, description="Null if none were asked for.")
    review: VersionReview | None = Field(default=None, description="Null if uploaded.")
    unexplained: float = Field(description="The share of the variation, on unseen parts.")
    error_curve: list[float] = Field(
        description="That share with 1, 2… sources, if searched. The search holds out parts of its "
        "own, so it can lie a little below `unexplained`."
    )
    pca_curve: list[float] = Field(
        default=[], description="That share with 1, 2… principal components, if the file has it."
    )
    provisional: bool
    notes: list[str]
    sources: list[SourceSummary] = Field(description="In the order of their numbers.")
    limits: ControlLimits
    comparison: Comparison | None = Field(description="Null in a stream's first version.")


class ModelVersion(ModelDescription):
    id: int
    created_at: datetime
    active: bool
