"""Scans on their way in, and what became of each."""

import math
from datetime import UTC, datetime, timedelta
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field, model_validator

from varisource_schemas.base import Reply, Request, Time, storable
from varisource_schemas.parts import Score
from varisource_schemas.rejections import Refusal
from varisource_schemas.sizes import MAX_BATCH_SCANS, MAX_PART_ID_LENGTH, MAX_POINTS
from varisource_schemas.tags import Tags

# A time on this day stands in for an unknown one.
UNDATED_FROM = datetime(1970, 1, 1, tzinfo=UTC)
UNDATED_UNTIL = UNDATED_FROM + timedelta(days=1)

Status = Literal["scored", "waiting", "duplicate", "rejected"]
Position = Annotated[float, Field(allow_inf_nan=False)]
PartId = Annotated[
    str,
    Field(min_length=1, max_length=MAX_PART_ID_LENGTH),
    AfterValidator(storable),
    BeforeValidator(lambda part_id: str(part_id) if type(part_id) is int else part_id),
]


class ScanMessage(Request):
    """One profile. Without `x` or `dx`, its positions are the sample numbers."""

    model_config = ConfigDict(strict=True)

    part_id: PartId = Field(examples=["A17/0042"])
    measured_at: Time = Field(description="ISO 8601. With no zone, it is read in the stream's.")
    tags: Tags = Field(default_factory=dict)
    z: list[float | None] = Field(
        min_length=1,
        max_length=MAX_POINTS,
        fail_fast=True,
        description="Heights. Null is a dropout, and a short list is a short curve.",
    )
    x: Annotated[list[Position], Field(max_length=MAX_POINTS, fail_fast=True)] | None = None
    x0: Position | None = Field(default=None, description="The first position; 0 by default.")
    dx: Position | None = Field(default=None, description="The step between positions.")

    @model_validator(mode="after")
    def _positions_match_heights(self) -> Self:
        if self.x is not None and (self.x0, self.dx) != (None, None):
            raise ValueError("give either x, or x0 and dx")
        if self.x is not None and len(self.x) != len(self.z):
            raise ValueError(f"x has {len(self.x)} values but z has {len(self.z)}")
        if self.dx == 0 or (self.x0 is not None and self.dx is None):
            raise ValueError("dx must be given, and not 0")
        if self.dx and not math.isfinite((self.x0 or 0) + self.dx * len(self.z)):
            raise ValueError("dx is too large")
        return self


class ScanBatch(Request):
    model_config = ConfigDict(
        json_schema_extra={
            "examples": [
                {
                    "scans": [
                        {
                            "part_id": "A17/0042",
                            "measured_at": "2025-03-14T09:26:53Z",
                            "tags": {"cavity": 3},
                            "x0": 0,
                            "dx": 0.5,
                            "z": [0.02, 0.61, 0.79, 0.58, 0.01],
                        }
                    ]
                }
            ]
        }
    )

    scans: list[ScanMessage] = Field(max_length=MAX_BATCH_SCANS)
    history: bool = Field(
        default=False, description="Old scans: stored and scored, but kept off the charts."
    )


class Outcome(Reply):
    """What became of one scan. It is on disk by the time this is sent."""

    status: Status
    part_id: str | None = Field(description="Null where a malformed scan has no readable id.")
    sequence: int | None = Field(default=None, description="The stored scan's place in order.")
    score: Score | None = Field(default=None, description="A duplicate has the first one's.")
    rejection: Refusal | None = None
