"""The messages of a surface, and the one that stands for a scan in the blob store."""

import math
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import AfterValidator, Field, model_validator

from varisource_schemas.base import StrictRequest
from varisource_schemas.blobs import BlobAddress
from varisource_schemas.lens import COEFFICIENTS
from varisource_schemas.scans import MessageFields, PartFields, Position
from varisource_schemas.sizes import MAX_SURFACE_BYTES, MAX_SURFACE_POINTS, MAX_VIEWS

_RIGID_WITHIN = 0.01  # a calibration file may round to three decimals


def _rigid(pose: list[list[float]]) -> list[list[float]]:
    if pose[3] != [0, 0, 0, 1]:
        raise ValueError("its last row must be 0, 0, 0, 1; the translation is the last column")
    turn = np.array(pose)[:3, :3].clip(-2, 2)
    if np.abs(turn @ turn.T - np.eye(3)).max() > _RIGID_WITHIN:
        raise ValueError("must only turn and move the points; `metres` gives their scale")
    if np.linalg.det(turn) < 0:
        raise ValueError("must not mirror the points; check the signs and the order of its axes")
    return pose


_FOUR = Field(min_length=4, max_length=4, fail_fast=True)
Pose = Annotated[list[Annotated[list[Position], _FOUR]], _FOUR, AfterValidator(_rigid)]
Positive = Annotated[float, Field(gt=0, allow_inf_nan=False)]
Grid = Annotated[list[Annotated[list[float | None], Field(fail_fast=True)]], Field(fail_fast=True)]
Positions = Annotated[list[Position], Field(fail_fast=True)]


class Camera(StrictRequest):
    """A pinhole camera, in pixels."""

    fx: Positive
    fy: Positive
    cx: Position
    cy: Position
    distortion: list[Position] = Field(
        default=[],
        max_length=len(COEFFICIENTS),
        fail_fast=True,
        description=f"Brown-Conrady, as in OpenCV: {', '.join(COEFFICIENTS)}. The rest are 0.",
    )


class ViewFields(StrictRequest):
    kind: Literal["depth", "cloud", "heights"]
    metres: Positive | None = Field(
        default=None, description="The unit's length: 0.001 for mm. By default the stream's unit."
    )
    intrinsics: Camera | None = Field(default=None, description="Of a depth frame.")
    pose: Pose | None = Field(default=None, description="4 rows of 4, into the shared frame.")

    @model_validator(mode="after")
    def _depth_is_never_guessed(self) -> Self:
        if self.kind == "depth" and self.metres is None:
            raise ValueError("a depth frame must state its unit as `metres`, such as 0.001 for mm")
        if self.kind == "depth" and self.intrinsics is None:
            raise ValueError("a depth frame must state its `intrinsics`: fx, fy, cx and cy")
        if self.kind != "depth" and self.intrinsics:
            raise ValueError("only a depth frame has `intrinsics`")
        return self


class PlainView(ViewFields):
    """Grids are lists of rows. Null is no reading."""

    depth: Grid | None = None
    xyz: Grid | Annotated[list[Grid], Field(fail_fast=True)] | None = None
    faces: Annotated[list[Positions], Field(fail_fast=True)] | None = None
    z: Grid | None = None
    x: Positions | None = None
    y: Positions | None = None


class SurfaceMessage(PartFields):
    """One small surface, as JSON."""

    views: list[PlainView] = Field(min_length=1, max_length=MAX_VIEWS, fail_fast=True)


class ViewArray(StrictRequest):
    name: Literal["depth", "xyz", "faces", "z", "x", "y"]
    type: Literal["uint16", "uint32", "float32", "float64"] = Field(description="Little-endian.")
    shape: list[Annotated[int, Field(ge=0, le=2 * MAX_SURFACE_POINTS)]] = Field(
        min_length=1, max_length=3, fail_fast=True, description="The last axis runs fastest."
    )

    @property
    def dtype(self) -> np.dtype[Any]:
        return np.dtype(self.type).newbyteorder("<")

    @property
    def nbytes(self) -> int:
        return self.dtype.itemsize * math.prod(self.shape)


class PackedView(ViewFields):
    arrays: list[ViewArray] = Field(max_length=3, fail_fast=True)


class SurfaceHeader(PartFields):
    """The JSON at the start of a binary surface. The views' arrays follow it, with no gaps."""

    views: list[PackedView] = Field(min_length=1, max_length=MAX_VIEWS, fail_fast=True)
    compression: Literal["gzip"] | None = Field(default=None, description="Of the arrays, as one.")

    @property
    def nbytes(self) -> int:
        return sum(array.nbytes for view in self.views for array in view.arrays)

    @model_validator(mode="after")
    def _within_limit(self) -> Self:
        if self.nbytes > MAX_SURFACE_BYTES:
            raise ValueError(
                f"The header lists {self.nbytes:,} bytes of arrays, and the limit is "
                f"{MAX_SURFACE_BYTES:,}"
            )
        return self


class ReferenceMessage(MessageFields):
    """Stands for the scan message that the blob holds."""

    blob: BlobAddress
