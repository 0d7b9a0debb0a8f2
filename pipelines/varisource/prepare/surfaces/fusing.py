"""A scan's views as one set of points, in the model's unit."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from varisource.prepare.surfaces.geometry import blocks, joined, middle_of, moved, size_of, some
from varisource.scans import LARGEST_READING, Array, Scan, mask_no_readings
from varisource.units import METRES
from varisource_schemas.recipe import RecipeOptions
from varisource_schemas.views import Cloud, DepthFrame, HeightMap, View

FAR = 100.0  # sizes of the part: from there, all lines of sight are as good as parallel
_STEEPEST = 4.0  # depth per unit of width that a camera still measures
_FEWEST_LEVELS = 5  # fewer may be the faces of a part


@dataclass(frozen=True)
class Fuser:
    options: RecipeOptions
    unit: str

    def scale(self, view: View) -> float:
        return view.metres / METRES[self.unit] if view.metres and self.unit in METRES else 1.0

    def pose(self, view: View) -> Array:
        """With its translation in the model's unit."""
        if view.pose is None:
            return np.eye(4)
        pose = np.array(view.pose, np.float64)
        pose[:3, 3] *= self.scale(view) / (view.metres if isinstance(view, DepthFrame) else 1)
        return pose

    def viewpoint(self, scan: Scan, points: Array) -> Array:
        """(3,): where the sensor stood that saw these of the scan's points; of several, the middle.
        What no camera saw is taken to be seen from far above."""
        middle, size, places = middle_of(points), size_of(points), []
        for view in scan.views:
            up, origin = self.pose(view)[:3, 2:].T
            places.append(origin if self.is_camera(view, points) else middle + FAR * size * up)
        return middle_of(np.array(places))

    def is_camera(self, view: View, points: Array) -> bool:
        """A cloud is in a camera's frame if these of its points lie well along the z axis."""
        if not isinstance(view, Cloud):
            return isinstance(view, DepthFrame)
        axis, origin = self.pose(view)[:3, 2:].T
        sight = middle_of(points) - origin
        return bool(abs(sight @ axis) > max(size_of(points), 0.8 * float(np.linalg.norm(sight))))

    def raw(self, scan: Scan) -> Array:
        """Every reading."""
        return self._joined(scan.views, (b for view in scan.views for b in self._blocks(view)))

    def glimpse(self, scan: Scan, count: int) -> Array:
        """About `count` of the cropped readings, quickly."""
        if any(self._crops):
            cropped = (self._crop(b) for view in scan.views for b in self._blocks(view))
            return some(self._joined(scan.views, cropped), count)
        share = count // len(scan.views) + 1
        return np.concatenate([self._few(view, share) for view in scan.views])

    def above(self, scan: Scan, plane: Array | None = None) -> tuple[Array, Array]:
        """The cropped readings p with plane · (p, 1) > 0, or all of them; flying pixels apart."""
        flying = [np.empty((0, 3))]

        def kept(view: View) -> Iterator[Array]:
            if isinstance(view, DepthFrame):
                for points, loose in self._frame_above(view, plane):
                    flying.append(loose)
                    yield points
            else:
                for points in self._blocks(view):
                    over = plane is None or points @ plane[:3] > -plane[3]
                    yield points if np.all(over) else points.compress(over, 0)

        points = self._joined(
            scan.views, (self._crop(b) for view in scan.views for b in kept(view))
        )
        return points, self._crop(np.concatenate(flying))

    @staticmethod
    def _joined(views: Sequence[View], some_blocks: Iterable[Array]) -> Array:
        return joined(some_blocks, np.empty((sum(map(size_in_points, views)), 3)))

    @property
    def _crops(self) -> tuple[tuple[float, float] | None, ...]:
        surface = self.options.surface
        return surface.crop_x, surface.crop_y, surface.crop_z

    def _crop(self, points: Array) -> Array:
        for axis, crop in enumerate(self._crops):
            if crop:
                points = points[(points[:, axis] >= crop[0]) & (points[:, axis] <= crop[1])]
        return points

    def _blocks(self, view: View) -> Iterator[Array]:
        """Its readings, a few at a time."""
        if isinstance(view, DepthFrame):
            pixels = np.flatnonzero(self._valid(view))
            yield from (self._back_project(view, pixels[rows]) for rows in blocks(len(pixels)))
            return
        options, scale = self.options, self.scale(view)
        for points in (
            _map_blocks(view, scale) if isinstance(view, HeightMap) else _cloud_blocks(view)
        ):
            points[:, 2] = mask_no_readings(points[:, 2], options.builtin_codes, options.no_reading)
            points = points.compress(np.abs(points) @ np.ones(3) < LARGEST_READING, 0)
            points[:, slice(2, 3) if isinstance(view, HeightMap) else slice(3)] *= scale
            yield self._posed(view, points)

    def _few(self, view: View, count: int) -> Array:
        if not isinstance(view, DepthFrame):
            return some(self._joined([view], self._blocks(view)), count)
        return self._back_project(view, some(np.flatnonzero(self._valid(view)), count))

    def _valid(self, frame: DepthFrame) -> Array:
        codes = self.options.no_reading
        return np.asarray(frame.valid & ~np.isin(frame.depth, codes)) if codes else frame.valid

    def _frame_above(self, frame: DepthFrame, plane: Array | None) -> Iterator[tuple[Array, Array]]:
        """Blocks of sound and of flying pixels. The plane is tested on the depths, so that the
        table is never back-projected."""
        chosen = valid = self._valid(frame)
        if plane is not None:
            (across, down), (a, b, c, d) = frame.rays(), plane @ self.pose(frame)
            heights = (b * down).astype(np.float32) + (a * across + c).astype(np.float32)
            with np.errstate(invalid="ignore", over="ignore"):
                heights = np.multiply(heights, frame.depth, out=heights)
            chosen = valid & (heights > float(-d / self.scale(frame)))
        pixels = np.flatnonzero(chosen)
        if not len(pixels):
            return
        noise = float(np.quantile(_jumps(frame, valid, some(pixels, 1000))[0][0], 0.7))
        least = 4 * noise or 2.5 * rounded_to(frame.depth, 10_000)
        for block in (pixels[each] for each in blocks(len(pixels))):
            flying, points = _flying(frame, valid, block, least), self._back_project(frame, block)
            yield points.compress(~flying, 0), points.compress(flying, 0)

    def _back_project(self, frame: DepthFrame, pixels: Array) -> Array:
        row = pixels // frame.depth.shape[1]
        column = pixels - row * frame.depth.shape[1]
        z = frame.depth.take(pixels).astype(np.float64) * self.scale(frame)
        across, down = frame.intrinsics.rays(frame.depth.shape, row, column)
        return self._posed(frame, np.column_stack([z * across, z * down, z]))

    def _posed(self, view: View, points: Array) -> Array:
        return points if view.pose is None else moved(points, self.pose(view))


def rounded_to(values: Array, count: int) -> float:
    """The usual step between the distinct values among `count` of them, or 0 if too few tell."""
    values = some(values.ravel(), count)
    levels = np.unique(values[np.isfinite(values)]).astype(np.float64)
    return float(np.quantile(np.diff(levels), 0.4)) if len(levels) >= _FEWEST_LEVELS else 0.0


def size_in_points(view: View) -> int:
    if isinstance(view, Cloud):
        return view.xyz.size // 3
    return (view.depth if isinstance(view, DepthFrame) else view.z).size


def _cloud_blocks(cloud: Cloud) -> Iterator[Array]:
    points = cloud.xyz.reshape(-1, 3)
    return (np.array(points[rows], np.float64, order="C") for rows in blocks(len(points)))


def _map_blocks(heights: HeightMap, scale: float) -> Iterator[Array]:
    """Only positions that it states have a unit to be scaled."""
    (rows, columns), z = heights.z.shape, heights.z.ravel()
    x = np.arange(columns) if heights.x is None else heights.x.astype(np.float64) * scale
    y = np.arange(rows) if heights.y is None else heights.y.astype(np.float64) * scale
    for cells in blocks(len(z)):
        row, column = np.divmod(np.arange(*cells.indices(len(z))), columns)
        yield np.stack([x[column], y[row], z[cells]], axis=1, dtype=np.float64)


def _jumps(frame: DepthFrame, valid: Array, pixels: Array) -> tuple[Array, Array]:
    """(4, pixels): the steps in depth to the left, right, above and below, and which are known."""
    width = frame.depth.shape[1]
    beside = pixels + np.array([[-1], [1], [-width], [width]])
    depth, known = frame.depth.take(pixels).astype(np.float32), valid.take(beside, mode="clip")
    return np.where(known, np.abs(frame.depth.take(beside, mode="clip") - depth), 0), known


def _flying(frame: DepthFrame, valid: Array, pixels: Array, least: float) -> Array:
    """Those with a jump in depth to one side, and a jump or no reading to the other."""
    (jumps, known), depth = (
        _jumps(frame, valid, pixels),
        frame.depth.take(pixels).astype(np.float32),
    )
    far = jumps > np.maximum(_STEEPEST * depth / abs(frame.intrinsics.fx), least)
    cut_off = far | ~known
    return np.asarray(((far[::2] & cut_off[1::2]) | (far[1::2] & cut_off[::2])).any(axis=0))
