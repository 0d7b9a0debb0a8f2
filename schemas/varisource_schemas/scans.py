"""Scans on their way in, and what became of each."""

import math
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from varisource_schemas.base import Reply, StrictRequest, Time, known_time, storable
from varisource_schemas.parts import Score
from varisource_schemas.rejections import Refusal
from varisource_schemas.sizes import MAX_PART_ID_LENGTH, MAX_POINTS
from varisource_schemas.streams import StreamName
from varisource_schemas.tags import Tags

VERSION = 1

Status = Literal["scored", "waiting", "duplicate", "rejected"]
Position = Annotated[float, Field(allow_inf_nan=False)]
PartId = Annotated[
    str,
    Field(min_length=1, max_length=MAX_PART_ID_LENGTH),
    AfterValidator(storable),
    BeforeValidator(lambda part_id: str(part_id) if type(part_id) is int else part_id),
]


def _readable(version: object) -> int:
    """1.0 will do, since some languages write every number so."""
    if type(version) not in (int, float):
        raise ValueError(f"must be the number {VERSION}")
    if version != VERSION:
        raise ValueError(
            f"this varisource reads only version {VERSION}. Upgrade it, or send that version"
        )
    return VERSION


class MessageFields(StrictRequest):
    version: Annotated[int, BeforeValidator(_readable)] = Field(
        default=VERSION, json_schema_extra={"const": VERSION}
    )
    stream: StreamName | None = Field(
        default=None, description="On Kafka, the record's key names the stream unless this does."
    )
    part_id: PartId = Field(examples=["A17/0042"])


class PartFields(MessageFields):
    """What profiles and surfaces share."""

    measured_at: Annotated[Time | None, AfterValidator(known_time)] = Field(
        description="ISO 8601. With no zone, it is read in the stream's. Null if it isn't known."
    )
    tags: Tags = Field(default_factory=dict)
    history: bool = Field(
        default=False, description="An old scan: stored and scored, but kept off the charts."
    )


class ScanFields(PartFields):
    """What a profile's JSON message and the header of its binary one share."""

    x0: Position | None = Field(default=None, description="The first position; 0 by default.")
    dx: Position | None = Field(default=None, description="The step between positions.")

    def _check_positions(self, heights: int, positions: int | None) -> None:
        if positions is not None and (self.x0, self.dx) != (None, None):
            raise ValueError("give either x, or x0 and dx")
        if positions is not None and positions != heights:
            raise ValueError(f"x has {positions} values but z has {heights}")
        if self.dx == 0 or (self.x0 is not None and self.dx is None):
            raise ValueError("dx must be given, and not 0")
        if self.dx and not math.isfinite((self.x0 or 0) + self.dx * heights):
            raise ValueError("dx is too large")


class ScanMessage(ScanFields):
    """One profile. Without `x` or `dx`, its positions are the sample numbers."""

    z: list[float | None] = Field(
        min_length=1,
        max_length=MAX_POINTS,
        fail_fast=True,
        description="Heights. Null is a dropout, and a short list is a short curve.",
    )
    x: Annotated[list[Position], Field(max_length=MAX_POINTS, fail_fast=True)] | None = None

    @model_validator(mode="after")
    def _positions_match_heights(self) -> Self:
        self._check_positions(len(self.z), None if self.x is None else len(self.x))
        return self


class ArrayLayout(StrictRequest):
    name: Literal["z", "x"]
    type: Literal["float32", "float64"] = Field(description="IEEE 754, little-endian.")
    shape: tuple[Annotated[int, Field(ge=1, le=MAX_POINTS)]] = Field(examples=[[200]])


class BinaryHeader(ScanFields):
    """The JSON at the start of a binary message. The arrays follow it, with no gaps."""

    arrays: list[ArrayLayout] = Field(
        max_length=2, fail_fast=True, description="In the order of their bytes."
    )
    compression: Literal["gzip"] | None = Field(default=None, description="Of the arrays, as one.")

    @model_validator(mode="after")
    def _positions_match_heights(self) -> Self:
        points = {array.name: array.shape[0] for array in self.arrays}
        if "z" not in points or len(points) != len(self.arrays):
            raise ValueError("arrays must name z once, and x at most once")
        self._check_positions(points["z"], points.get("x"))
        return self


class Outcome(Reply):
    """What became of one scan. It is on disk by the time this is sent."""

    status: Status
    part_id: str | None = Field(description="Null where a malformed scan has no readable id.")
    stream: str | None = Field(
        default=None, description="From a station: the stream that has the scan, or that scored it."
    )
    sequence: int | None = Field(default=None, description="The stored scan's place in order.")
    score: Score | None = Field(default=None, description="A duplicate has the first one's.")
    rejection: Refusal | None = None
    retagged: bool = Field(default=False, description="A duplicate's new tags were taken.")
