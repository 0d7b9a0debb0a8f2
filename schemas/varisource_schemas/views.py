"""What a sensor sees of a surface. A scan holds one view, or several to be fused.

`metres` is the length of a view's unit: 0.001 for mm. A cloud or height map without it is taken
to be in the stream's or the model's unit. `pose` (4, 4) takes a view's points into the frame that
all share. Its translation is in the view's unit, except that a depth frame's is in metres.
"""

from dataclasses import dataclass
from typing import Any, ClassVar, TypeAlias

import numpy as np
from numpy.typing import NDArray

from varisource_schemas.lens import Intrinsics as Intrinsics

Array: TypeAlias = NDArray[Any]

NO_DEPTH = 65535  # as is 0


def has_depth(depth: Array) -> Array:
    return np.asarray((depth > 0) & (depth != NO_DEPTH) & np.isfinite(depth))


@dataclass(frozen=True, eq=False)
class DepthFrame:
    """`depth` (rows, columns) along the camera's axis. 0, 65535 and NaN are no readings.

    The camera looks along +z, with x right and y down.
    """

    kind: ClassVar[str] = "depth"
    array_names: ClassVar[tuple[str, ...]] = ("depth",)

    depth: Array
    intrinsics: Intrinsics
    metres: float
    pose: Array | None = None

    @property
    def valid(self) -> Array:
        valid = has_depth(self.depth)
        return valid & np.isfinite(self.rays()[0]) if self.intrinsics.distortion else valid

    def rays(self) -> tuple[Array, Array]:
        """x / z and y / z of every pixel, each to be broadcast to (rows, columns)."""
        shape = self.depth.shape
        return self.intrinsics.rays(shape, np.arange(shape[0])[:, None], np.arange(shape[1])[None])

    def points(self) -> Array:
        """(rows, columns, 3) in the unit of `depth`, before the pose, with NaN for no reading."""
        z = np.where(self.valid, self.depth.astype(np.float64), np.nan)
        across, down = self.rays()
        return np.stack([z * across, z * down, z], axis=2)


@dataclass(frozen=True, eq=False)
class Cloud:
    """`xyz` is (points, 3), or (rows, columns, 3) if organised. NaN is no reading.

    With `faces` (triangles, 3) it is a mesh, which can serve as the nominal shape.
    """

    kind: ClassVar[str] = "cloud"
    array_names: ClassVar[tuple[str, ...]] = ("xyz", "faces")

    xyz: Array
    metres: float | None = None
    pose: Array | None = None
    faces: Array | None = None

    def points(self) -> Array:
        return self.xyz


@dataclass(frozen=True, eq=False)
class HeightMap:
    """`z` (rows, columns), with NaN for no reading, at `x` (columns,) and `y` (rows,).

    Without positions, they are the column and row numbers, and share no unit with `z`.
    """

    kind: ClassVar[str] = "heights"
    array_names: ClassVar[tuple[str, ...]] = ("z", "x", "y")

    z: Array
    x: Array | None = None
    y: Array | None = None
    metres: float | None = None
    pose: Array | None = None

    def points(self) -> Array:
        """(rows, columns, 3), before the pose."""
        rows, columns = self.z.shape
        x = np.arange(columns) if self.x is None else self.x
        y = np.arange(rows) if self.y is None else self.y
        return np.stack(np.broadcast_arrays(x, y[:, None], self.z), axis=2).astype(np.float64)


View: TypeAlias = DepthFrame | Cloud | HeightMap
