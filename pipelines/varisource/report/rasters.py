"""Points on a surface, laid out as images."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.spatial import KDTree

from varisource.scans import Array

_MAP_CELLS = 30_000
_CLOUD_CELLS = 140  # along the longer side
_CLOUD_POINTS = 60_000
_STEEP = 0.5  # the z of a normal, below which a sample is on a wall
_SMALLEST_SIDE = 0.02  # of the samples
_SIDES = (("+x side", 0, 1), ("−x side", 0, -1), ("+y side", 1, 1), ("−y side", 1, -1))


@dataclass(frozen=True)
class Raster:
    """Square cells from `origin` (2,). Each shows the point `shown` (rows, columns), or -1."""

    origin: Array
    cell: float
    shown: Array

    @classmethod
    def nearest(cls, places: Array, cell: float, reach: float) -> Self:
        origin = places.min(axis=0) - cell
        x, y = (np.arange(count) for count in np.rint(np.ptp(places, axis=0) / cell + 3))
        centres = origin + cell * np.stack(np.meshgrid(x, y), axis=2)
        distances, shown = KDTree(places).query(centres, distance_upper_bound=reach)
        return cls(origin, cell, np.where(np.isfinite(distances), shown, -1))

    def image(self, values: Array) -> Array:
        return np.where(self.shown >= 0, values[self.shown], np.nan)


@dataclass(frozen=True)
class Plan:
    """A part from above, with its walls folded outwards like those of a box, so none is hidden."""

    raster: Raster
    shape: Array  # (points, 3)
    places: Array  # (points, 2): where each sample is best seen
    sides: dict[str, Array]  # the middle of each side that is folded out

    @classmethod
    def of(cls, shape: Array, normals: Array, step: float) -> Self:
        low, high = shape.min(axis=0), shape.max(axis=0)
        gap = 0.04 * (high - low).max() + 2 * step
        places, sides = shape[:, :2].astype(float), {}
        facing = np.argmax([sign * normals[:, axis] for _, axis, sign in _SIDES], axis=0)
        under = normals[:, 2] < -0.8
        for index, (name, axis, sign) in enumerate(_SIDES):
            wall = (facing == index) & (normals[:, 2] < _STEEP) & ~under
            if wall.mean() >= _SMALLEST_SIDE:
                edge = high[axis] if sign > 0 else low[axis]
                places[wall, axis] = edge + sign * (gap + shape[wall, 2].max() - shape[wall, 2])
                sides[name] = places[wall].mean(axis=0)
        if under.mean() >= _SMALLEST_SIDE:
            places[under, 0] = places[:, 0].max() + gap + high[0] - shape[under, 0]
            sides["underside"] = places[under].mean(axis=0)
        cell = max(step, float(np.sqrt(np.ptp(places, axis=0).prod() / _MAP_CELLS)))
        return cls(Raster.nearest(places, cell, 0.95 * cell), shape, places, sides)

    def place_of(self, point: Array) -> Array:
        return np.asarray(self.places[np.linalg.norm(self.shape - point, axis=1).argmin()])


def cloud_from_above(points: Array) -> Raster:
    """Where several of the `points` (n, 3) share a cell, the highest hides the others."""
    rng = np.random.default_rng(0)
    kept = rng.choice(len(points), min(len(points), _CLOUD_POINTS), replace=False)
    places = points[kept, :2].astype(float)
    cell = float(np.ptp(places, axis=0).max()) / _CLOUD_CELLS or 1.0
    gaps = KDTree(places).query(places[:500], [min(5, len(places))])[0]
    raster = Raster.nearest(places, cell, max(0.75 * cell, float(np.median(gaps))))
    shown = np.where(raster.shown >= 0, kept[raster.shown], -1)
    upwards = np.argsort(points[kept, 2])
    columns, rows = np.rint((places[upwards] - raster.origin) / cell).astype(int).T
    shown[rows, columns] = kept[upwards]
    return Raster(raster.origin, cell, shown)
