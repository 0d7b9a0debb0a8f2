"""Curves, channels and surfaces: a stored scan as it came and as a model sees it, and shapes."""

from typing import Annotated

from pydantic import ConfigDict, Field

from varisource_schemas.base import Reply, Request
from varisource_schemas.capability import PartTolerance
from varisource_schemas.parts import Score, StoredScan

MAX_SOURCE_NUMBER = 9_999
MAX_COORDINATE = 1e30

Coordinate = Annotated[
    float, Field(strict=True, allow_inf_nan=False, ge=-MAX_COORDINATE, le=MAX_COORDINATE)
]


class Curve(Reply):
    x: list[float]
    z: list[float | None] = Field(description="Null is no reading, or past the curve's end.")
    x_unit: str
    unit: str


class Shape(Curve):
    """A curve on a model's grid."""

    model: int


class _Explained(Reply):
    reconstruction: list[float | None] | None = Field(description="As the sources explain it.")
    residual: list[float | None] | None = Field(
        description="`z` less the reconstruction, a short curve continued at its last height."
    )


class PreparedScan(_Explained, Shape):
    """`z` is the scan after the model's recipe. The rest is null if it can't be scored."""

    vector_residual: list[float | None] | None = Field(
        description="The same for each value that the model reads: the heights, or the reindexed "
        "profile, then the length if lengths vary. Its root mean square is the score's `residual`."
    )


class NamedCurve(Curve):
    name: str


class RawChannels(Reply):
    channels: list[NamedCurve]


class ChannelShape(Reply):
    """A curve on each grid of a model of channels."""

    model: int
    channels: list[NamedCurve]


class PreparedChannel(_Explained, NamedCurve):
    """As a prepared profile. `z` is all null if the scan lacks the channel."""


class PreparedChannels(Reply):
    model: int
    channels: list[PreparedChannel]
    vector_residual: list[float | None] | None = Field(
        description="For each value that the model reads, in multiples of its channel's noise. Its "
        "root mean square is the score's `residual`."
    )


class ViewSummary(Reply):
    kind: str
    shape: list[int] = Field(description="Of its depth, xyz or z.")
    metres: float | None


class RawSurface(Reply):
    """The readings are at `/scans/{sequence}/message`."""

    views: list[ViewSummary]


class ReferenceSurface(Reply):
    """Where a model reads a surface. A shape is `samples + deviation * normals`."""

    model: int
    unit: str
    step: float = Field(description="The spacing of the samples.")
    samples: list[tuple[float, float, float]]
    normals: list[tuple[float, float, float]]
    faces: list[tuple[int, int, int]] = Field(description="Triangles of samples, for drawing.")


class Surface(Reply):
    model: int
    unit: str
    deviation: list[float | None] = Field(
        description="From each sample of the model's surface, along its normal. Null is no reading."
    )


class PreparedSurface(Surface):
    """`deviation` is the scan after the model's recipe. The rest is null if it can't be scored."""

    reconstruction: list[float | None] | None = Field(description="As the sources explain it.")
    residual: list[float | None] | None = Field(
        description="`deviation` less the reconstruction. In the score's `residual`, noisy samples "
        "count for less."
    )
    tolerances: list[PartTolerance] = Field(
        default=[], description="The stream's present ones that this model can measure."
    )


AnyShape = Shape | ChannelShape | Surface


class ScanDetail(StoredScan):
    scores: list[Score] = Field(description="Under each model that has scored it, oldest first.")
    raw: Curve | RawChannels | RawSurface | None = Field(
        description="As it was sent. A scan with no x has its sample numbers."
    )
    prepared: PreparedScan | PreparedChannels | PreparedSurface | None = Field(
        description="Null while there is no model, or if the scan is of another layout or won't "
        "register."
    )
    removed: str | None = Field(
        default=None, description="Says why `raw` and `prepared` are null, after retention."
    )


class DecodeRequest(Request):
    model_config = ConfigDict(json_schema_extra={"examples": [{"coordinates": [0.05]}]})

    coordinates: list[Coordinate | None] | None = Field(
        default=None,
        max_length=MAX_SOURCE_NUMBER,
        fail_fast=True,
        description="Source 1 first. One that is null or left out is typical.",
    )
