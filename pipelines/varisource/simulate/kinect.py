"""A virtual Kinect above a table, on which housings are put down any way round."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import ndimage
from scipy.spatial.transform import Rotation

from varisource.scans import Array, Scan
from varisource.simulate import housing
from varisource.simulate.housing import Dent
from varisource.simulate.shapes import NORMAL_SIGMA, Distribution
from varisource_schemas.views import DepthFrame, Intrinsics

__all__ = ["Dent", "Frames", "KinectLine"]

DISTANCE_MM = 700.0
OFFSET_MM = 20.0
_NOISE_PER_MM = 1.425e-6  # the depth noise is this times the square of the depth
_CELL_MM = 0.5
_REACH = np.array([housing.HALF_LENGTH, housing.HALF_WIDTH]) + 2
_MARCH_MM = 3.0
_GRAZING_SLOPE = 3.0  # depth per unit of width, past which a pixel is on an edge
_EDGE_DROPOUTS, _EDGE_FLYERS, _STRAY_DROPOUTS = 0.45, 0.25, 0.001


@dataclass(frozen=True)
class Frames:
    scans: list[Scan]
    sources: Array  # (parts, 3)
    placements: Array  # (parts, 3): x and y in mm, and the angle in radians


@dataclass(frozen=True)
class KinectLine:
    """Frames of any size have the same field of view. `tilt` is about x and y, in degrees."""

    width: int = 640
    height: int = 480
    tilt: tuple[float, float] = (6.0, -3.0)

    n_sources = len(housing.SOURCES)
    noise_mm = _NOISE_PER_MM * DISTANCE_MM**2

    @property
    def intrinsics(self) -> Intrinsics:
        focal = 525.0 * self.width / 640
        return Intrinsics(focal, focal, (self.width - 1) / 2, (self.height - 1) / 2)

    @property
    def pixel_mm(self) -> float:
        return DISTANCE_MM / self.intrinsics.fx

    @cached_property
    def camera(self) -> Array:
        """(4, 4): from the camera's frame to the table's, in mm."""
        pose = np.eye(4)
        pose[:3, :3] = Rotation.from_euler("xy", self.tilt, degrees=True).as_matrix() * [1, -1, -1]
        pose[:3, 3] = -DISTANCE_MM * pose[:3, 2]
        return pose

    def sample(self, n_parts: int, seed: int = 0, distribution: Distribution = "normal") -> Frames:
        rng = np.random.default_rng(seed)
        size = (n_parts, self.n_sources)
        uniform = distribution == "uniform"
        sources = rng.uniform(-1, 1, size) if uniform else rng.normal(0, NORMAL_SIGMA, size)
        placements = np.array([self.place(rng) for _ in sources]).reshape(-1, 3)
        scans = [self.scan(s, rng, p) for s, p in zip(sources, placements, strict=True)]
        return Frames(scans, sources, placements)

    @staticmethod
    def place(rng: np.random.Generator) -> Array:
        return rng.uniform(-1, 1, 3) * [OFFSET_MM, OFFSET_MM, np.pi]

    def scan(
        self,
        sources: Array,
        rng: np.random.Generator,
        placement: Array | None = None,
        dent: Dent | None = None,
        missing: float | None = None,
    ) -> Scan:
        """One frame. `missing` is the share of the part, from one side, that gives no reading."""
        x, y, angle = self.place(rng) if placement is None else placement
        to_part = Rotation.from_euler("z", -angle).as_matrix()
        origin = to_part @ (self.camera[:3, 3] - [x, y, 0])
        grid_x, grid_y = (np.arange(-r, r + _CELL_MM, _CELL_MM, dtype=np.float32) for r in _REACH)
        relief = housing.heights(grid_x[:, None], grid_y, sources, dent)

        window = self._window(x, y, float(relief.max()))
        rays = self._rays[window] @ to_part.T
        near = _cast(origin, rays, relief)
        hits = origin + near[..., None] * rays
        near = self._with_edge_faults(near, rng)
        if missing:
            on_part, side = hits[..., 2] > 1, rng.uniform(0, 2 * np.pi)
            along = hits[..., :2] @ [np.cos(side), np.sin(side)]
            near[on_part & (along <= np.quantile(along[on_part], missing))] = 0

        depth = self._table_depth.copy()
        depth[window] = near
        depth += _NOISE_PER_MM * depth * depth * rng.standard_normal(depth.shape, np.float32)
        depth.flat[rng.integers(depth.size, size=int(_STRAY_DROPOUTS * depth.size))] = 0
        return Scan(views=(DepthFrame(np.rint(depth).astype(np.uint16), self.intrinsics, 1e-3),))

    @cached_property
    def _rays(self) -> Array:
        """(rows, columns, 3) in the table's frame, per mm of depth."""
        flat = DepthFrame(np.ones((self.height, self.width)), self.intrinsics, 1e-3)
        return np.asarray(flat.points() @ self.camera[:3, :3].T)

    @cached_property
    def _table_depth(self) -> Array:
        return np.asarray(-self.camera[2, 3] / self._rays[..., 2], np.float32)

    def _window(self, x: float, y: float, top: float) -> tuple[slice, slice]:
        """The rows and columns that may see the part."""
        reach, lens = float(np.hypot(*_REACH)), self.intrinsics
        box = np.stack(np.meshgrid([x - reach, x + reach], [y - reach, y + reach], [0, top]), -1)
        seen = (box.reshape(-1, 3) - self.camera[:3, 3]) @ self.camera[:3, :3]
        pixels = seen[:, :2] / seen[:, 2:] * lens.fx + [lens.cx, lens.cy]
        (left, upper), (right, lower) = np.maximum([pixels.min(0), pixels.max(0) + 2], 0).astype(
            int
        )
        return slice(upper, lower), slice(left, right)

    def _with_edge_faults(self, depth: Array, rng: np.random.Generator) -> Array:
        """At an edge, a pixel may give nothing, or a depth between the two sides."""
        nearest, farthest = ndimage.minimum_filter(depth, 3), ndimage.maximum_filter(depth, 3)
        edge = farthest - nearest > 2 * _GRAZING_SLOPE * self.pixel_mm
        luck, between = rng.random((2, *depth.shape))
        depth = np.where(
            edge & (luck > 1 - _EDGE_FLYERS), nearest + between * (farthest - nearest), depth
        )
        return np.where(edge & (luck < _EDGE_DROPOUTS), 0, depth)


def _cast(origin: Array, rays: Array, relief: Array) -> Array:
    """The depth at which each ray first meets the relief or the table: march down, then refine."""
    depth = -origin[2] / rays[..., 2]
    top = float(relief.max()) + 0.1
    foot = origin[:2] + depth[..., None] * rays[..., :2]
    lean = rays[..., :2] / rays[..., 2:]
    near = (np.abs(foot + lean * top / 2) < _REACH + np.abs(lean) * top / 2).all(axis=-1)
    foot, lean = ((foot[near] + _REACH) / _CELL_MM).T, (lean[near] / _CELL_MM).T

    def clearance(z: Array, which: Array | slice = slice(None), order: int = 1) -> Array:
        cells = foot[:, which] + lean[:, which] * z
        return np.asarray(z - ndimage.map_coordinates(relief, cells, order=order))

    low, falling = np.zeros(foot.shape[1]), np.arange(foot.shape[1])
    for level in np.arange(top - _MARCH_MM, 0, -_MARCH_MM):
        landed = clearance(level, falling, order=0) <= 0
        low[falling[landed]], falling = level, falling[~landed]
    low, high = np.maximum(low - 1, 0), low + _MARCH_MM + 1  # the march saw only whole cells
    under, over = clearance(low), clearance(high)
    for _ in range(3):
        z = low + (high - low) * np.clip(-under / np.maximum(over - under, 1e-9), 0, 1)
        gap = clearance(z)
        low, under = np.where(gap <= 0, z, low), np.where(gap <= 0, gap, under)
        high, over = np.where(gap > 0, z, high), np.where(gap > 0, gap, over)
    depth[near] += z / rays[near][:, 2]
    return np.asarray(depth)
