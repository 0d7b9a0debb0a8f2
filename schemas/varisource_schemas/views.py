"""What a sensor sees of a surface. A scan holds one view, or several to be fused.

`metres` is the length of a view's unit: 0.001 for mm. A cloud or height map without it is taken
to be in the stream's unit. `pose` (4, 4) takes a view's points into the frame that all share. Its
translation is in the view's unit, except that a depth frame's is in metres.
"""

from dataclasses import dataclass
from typing import Any, ClassVar, TypeAlias

from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]


@dataclass(frozen=True)
class Intrinsics:
    """A pinhole camera, in pixels."""

    fx: float
    fy: float
    cx: float
    cy: float


@dataclass(frozen=True, eq=False)
class DepthFrame:
    """`depth` (rows, columns) along the camera's axis. 0, 65535 and NaN are no readings."""

    kind: ClassVar[str] = "depth"
    array_names: ClassVar[tuple[str, ...]] = ("depth",)

    depth: Array
    intrinsics: Intrinsics
    metres: float
    pose: Array | None = None


@dataclass(frozen=True, eq=False)
class Cloud:
    """`xyz` is (points, 3), or (rows, columns, 3). A mesh has `faces` (triangles, 3) too."""

    kind: ClassVar[str] = "cloud"
    array_names: ClassVar[tuple[str, ...]] = ("xyz", "faces")

    xyz: Array
    metres: float | None = None
    pose: Array | None = None
    faces: Array | None = None


@dataclass(frozen=True, eq=False)
class HeightMap:
    """`z` (rows, columns), with NaN for no reading, at `x` (columns,) and `y` (rows,)."""

    kind: ClassVar[str] = "heights"
    array_names: ClassVar[tuple[str, ...]] = ("z", "x", "y")

    z: Array
    x: Array | None = None
    y: Array | None = None
    metres: float | None = None
    pose: Array | None = None


View: TypeAlias = DepthFrame | Cloud | HeightMap
