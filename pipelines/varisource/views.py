"""What a sensor sees of a surface. A scan of a surface holds one view, or several to be fused.

`metres` is the length of a view's unit, or None where its file doesn't say. `pose` (4, 4) takes
its points into the frame that a scan's views share, and has its translation in that same unit,
except that a depth frame's is in metres.
"""

from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from varisource_schemas.views import Intrinsics as Intrinsics

_Array: TypeAlias = NDArray[Any]


@dataclass(frozen=True, eq=False)
class DepthFrame:
    """`depth` (rows, columns) along the camera's axis: uint16, or float with NaN for no reading.

    In either, 0 and 65535 are no readings. The camera looks along +z, with x right and y down.
    """

    depth: _Array
    intrinsics: Intrinsics
    metres: float
    pose: _Array | None = None

    @property
    def valid(self) -> _Array:
        return np.asarray((self.depth > 0) & (self.depth != 65535) & np.isfinite(self.depth))

    def points(self) -> _Array:
        """(rows, columns, 3) in the unit of `depth`, before the pose, with NaN for no reading."""
        camera, (rows, columns) = self.intrinsics, self.depth.shape
        z = np.where(self.valid, self.depth.astype(np.float64), np.nan)
        x = z * ((np.arange(columns) - camera.cx) / camera.fx)
        y = z * ((np.arange(rows) - camera.cy) / camera.fy)[:, None]
        return np.stack([x, y, z], axis=2)


@dataclass(frozen=True, eq=False)
class Cloud:
    """`xyz` is (points, 3), or (rows, columns, 3) if organised. NaN is no reading.

    With `faces` (triangles, 3) it is a mesh, which can serve as the nominal shape.
    """

    xyz: _Array
    metres: float | None = None
    pose: _Array | None = None
    faces: _Array | None = None

    def points(self) -> _Array:
        return self.xyz


@dataclass(frozen=True, eq=False)
class HeightMap:
    """`z` (rows, columns), with NaN for no reading, at `x` (columns,) and `y` (rows,).

    Without positions, they are the column and row numbers, and share no unit with `z`.
    """

    z: _Array
    x: _Array | None = None
    y: _Array | None = None
    metres: float | None = None
    pose: _Array | None = None

    def points(self) -> _Array:
        """(rows, columns, 3), before the pose."""
        rows, columns = self.z.shape
        x = np.arange(columns) if self.x is None else self.x
        y = np.arange(rows) if self.y is None else self.y
        return np.stack(np.broadcast_arrays(x, y[:, None], self.z), axis=2).astype(np.float64)


View: TypeAlias = DepthFrame | Cloud | HeightMap
