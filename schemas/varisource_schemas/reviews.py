"""Whether a baseline was stable, and what might be left out of the next one."""

from typing import Literal

from pydantic import Field

from varisource_schemas.base import MeasuredAt, Reply

SpanKind = Literal["step", "drift", "burst"]


class ReviewedPart(Reply):
    row: int = Field(description="Its place among the parts that were given, from 0.")
    part_id: str | None
    measured_at: MeasuredAt


class LeftOutPart(ReviewedPart):
    reason: str


class WildPart(ReviewedPart):
    """So far out that a good baseline of this size would hardly hold one."""

    source: int | None = Field(description="Where it is furthest out, if that is the cause.")
    sigmas: float | None = Field(description="How far, in standard deviations.")
    reason: str


class UnstableSpan(Reply):
    """Consecutive parts that differ from the rest of the baseline."""

    kind: SpanKind = Field(
        description="step: another level, at the start or the end. burst: another level, for a "
        "while in between. drift: a steady movement."
    )
    source: int | None = Field(description="Null for the residual.")
    sigmas: float = Field(
        description="Its level against the rest, or how far it drifts, in standard deviations."
    )
    first: ReviewedPart
    last: ReviewedPart = Field(description="It belongs to the span.")
    parts: int
    proposed: bool = Field(
        description="Whether to leave it out. A drift through most of the baseline is not "
        "proposed, since no stable part would remain."
    )
    reason: str


class BaselineReview(Reply):
    """It only proposes: the spans and the wild parts are still in the baseline."""

    parts: int = Field(description="How many were reviewed.")
    by_time: bool = Field(description="Whether they were in the order of their times, or of rows.")
    stable: bool = Field(description="No span was found. Wild parts don't count against it.")
    spans: list[UnstableSpan] = Field(description="The clearest first.")
    wild: list[WildPart] = Field(description="Outside the proposed spans; the worst 100 at most.")
    left_out: list[LeftOutPart] = Field(description="What could not be used at all, and why.")
