"""A scan's views as one set of points, in the model's unit."""

from dataclasses import dataclass

import numpy as np

from varisource.prepare.surfaces.geometry import middle_of, moved, size_of, some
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
        return np.concatenate([np.empty((0, 3)), *map(self._all, scan.views)])

    def glimpse(self, scan: Scan, count: int) -> Array:
        """About `count` of the cropped readings, quickly."""
        if any(self._crops):
            return some(self._crop(self.raw(scan)), count)
        share = count // len(scan.views) + 1
        return np.concatenate([self._few(view, share) for view in scan.views])

    def above(self, scan: Scan, plane: Array | None = None) -> tuple[Array, Array]:
        """The cropped readings p with plane · (p, 1) > 0, or all of them; flying pixels apart."""
        kept, flying = [], [np.empty((0, 3))]
        for view in scan.views:
            if isinstance(view, DepthFrame):
                points, loose = self._frame_above(view, plane)
                kept.append(points)
                flying.append(loose)
            else:
                points = self._all(view)
                kept.append(points if plane is None else points[points @ plane[:3] > -plane[3]])
        return self._crop(np.concatenate(kept)), self._crop(np.concatenate(flying))

    @property
    def _crops(self) -> tuple[tuple[float, float] | None, ...]:
        surface = self.options.surface
        return surface.crop_x, surface.crop_y, surface.crop_z

    def _crop(self, points: Array) -> Array:
        for axis, crop in enumerate(self._crops):
            if crop:
                points = points[(points[:, axis] >= crop[0]) & (points[:, axis] <= crop[1])]
        return points

    def _all(self, view: View) -> Array:
        if isinstance(view, DepthFrame):
            return self._few(view, view.depth.size)
        points = np.array(view.points(), np.float64).reshape(-1, 3)
        options = self.options
        points[:, 2] = mask_no_readings(points[:, 2], options.builtin_codes, options.no_reading)
        points = points.compress(np.abs(points) @ np.ones(3) < LARGEST_READING, 0)
        scale = self.scale(view)
        if isinstance(view, HeightMap):
            points *= [1 if view.x is None else scale, 1 if view.y is None else scale, scale]
        else:
            points *= scale
        return self._posed(view, points)

    def _few(self, view: View, count: int) -> Array:
        if not isinstance(view, DepthFrame):
            return some(self._all(view), count)
        return self._back_project(view, some(np.flatnonzero(self._valid(view)), count))

    def _valid(self, frame: DepthFrame) -> Array:
        codes = self.options.no_reading
        return np.asarray(frame.valid & ~np.isin(frame.depth, codes)) if codes else frame.valid

    def _frame_above(self, frame: DepthFrame, plane: Array | None) -> tuple[Array, Array]:
        """The plane is tested on the depths, so that the table is never back-projected."""
        chosen = valid = self._valid(frame)
        if plane is not None:
            lens, (rows, columns) = frame.intrinsics, frame.depth.shape
            a, b, c, d = plane @ self.pose(frame)
            across = (a * (np.arange(columns) - lens.cx) / lens.fx + c).astype(np.float32)
            down = (b * (np.arange(rows) - lens.cy) / lens.fy).astype(np.float32)
            with np.errstate(invalid="ignore", over="ignore"):
                heights = (down[:, None] + across) * frame.depth
            chosen = valid & (heights > float(-d / self.scale(frame)))
        pixels = np.flatnonzero(chosen)
        flying = _flying(frame, valid, pixels)
        return self._back_project(frame, pixels[~flying]), self._back_project(frame, pixels[flying])

    def _back_project(self, frame: DepthFrame, pixels: Array) -> Array:
        lens, (row, column) = frame.intrinsics, np.divmod(pixels, frame.depth.shape[1])
        z = frame.depth.take(pixels).astype(np.float64) * self.scale(frame)
        x, y = z * (column - lens.cx) / lens.fx, z * (row - lens.cy) / lens.fy
        return self._posed(frame, np.column_stack([x, y, z]))

    def _posed(self, view: View, points: Array) -> Array:
        return points if view.pose is None else moved(points, self.pose(view))


def rounded_to(values: Array, count: int) -> float:
    """The usual step between the distinct values among `count` of them, or 0 if too few tell."""
    values = some(values.ravel(), count)
    levels = np.unique(values[np.isfinite(values)]).astype(np.float64)
    return float(np.quantile(np.diff(levels), 0.4)) if len(levels) >= _FEWEST_LEVELS else 0.0


def _flying(frame: DepthFrame, valid: Array, pixels: Array) -> Array:
    """Those with a jump in depth to one side, and a jump or no reading to the other."""
    if not len(pixels):
        return np.zeros(0, bool)
    width = frame.depth.shape[1]
    beside = pixels + np.array([[-1], [1], [-width], [width]])
    depth, known = frame.depth.take(pixels).astype(np.float32), valid.take(beside, mode="clip")
    jumps = np.where(known, np.abs(frame.depth.take(beside, mode="clip") - depth), 0)
    noise = float(np.quantile(some(jumps[0], 1000), 0.7))
    least = 4 * noise or 2.5 * rounded_to(frame.depth, 10_000)
    far = jumps > np.maximum(_STEEPEST * depth / abs(frame.intrinsics.fx), least)
    cut_off = far | ~known
    return np.asarray(((far[::2] & cut_off[1::2]) | (far[1::2] & cut_off[::2])).any(axis=0))
