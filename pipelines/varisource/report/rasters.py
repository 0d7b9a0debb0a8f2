"""Points on a surface, laid out as images."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.spatial import KDTree

from varisource.scans import Array

_MAP_CELLS = 30_000
_CLOUD_CELLS = 140  # along the longer side
_CLOUD_POINTS = 60_000
_FACE_SAMPLES = 25  # averaged, so that a rough face is not torn between two sides
_STEEP = 0.35  # the z of a normal, below which a sample is on a wall
_SMALLEST_SIDE = 0.03  # of the samples
_SIDES = (
    ("+x side", 0, 1),
    ("−x side", 0, -1),
    ("+y side", 1, 1),
    ("−y side", 1, -1),
    ("underside", 2, -1),
)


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

    @property
    def cells(self) -> dict[str, float]:
        """As Plotly places an image."""
        x0, y0 = self.origin.tolist()
        return {"x0": x0, "y0": y0, "dx": self.cell, "dy": self.cell}

    def renumbered(self, numbers: Array) -> Self:
        return replace(self, shown=np.where(self.shown >= 0, numbers[self.shown], -1))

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
    def of(cls, shape: Array, normals: Array, step: float, faces: Array | None = None) -> Self:
        """`faces` (triangles, 3) say how far apart neighbours may be without a hole between."""
        near = KDTree(shape).query(shape, range(1, min(_FACE_SAMPLES, len(shape)) + 1))[1]
        normals = normals[near].mean(axis=1)
        low, high = shape.min(axis=0), shape.max(axis=0)
        gap = 0.04 * (high - low).max() + 2 * step
        best, sides = shape[:, :2].astype(float), {}
        steep = normals[:, 2] < _STEEP
        facing = np.argmax([sign * normals[:, axis] for _, axis, sign in _SIDES], axis=0)
        rows, places, folded = [], [], np.zeros(len(shape), bool)
        for index, (name, axis, sign) in enumerate(_SIDES):
            own = steep & (facing == index)
            if own.mean() < _SMALLEST_SIDE:
                continue
            seen, view = own | (sign * normals[:, axis] > _STEEP), shape[:, :2].astype(float)
            if axis == 2:  # turned over, beyond the side at +x
                view[:, 0] = best[:, 0].max() + 2 * gap + high[0] - shape[:, 0]
            else:
                edge = high[axis] if sign > 0 else low[axis]
                view[:, axis] = edge + sign * (gap + shape[seen, 2].max() - shape[:, 2])
            best[own], sides[name], folded = view[own], view[seen].mean(axis=0), folded | own
            rows.append(np.flatnonzero(seen))
            places.append(view[seen])
        from_above = np.flatnonzero(~folded)
        drawn = np.concatenate([shape[from_above, :2], *places])
        cell = max(step, float(np.sqrt(np.ptp(drawn, axis=0).prod() / _MAP_CELLS)))
        reach = 0.95 * cell
        if faces is not None and len(faces):
            edges = np.diff(shape[faces, :2], axis=1, append=shape[faces[:, :1], :2])
            reach = max(reach, 0.6 * np.quantile(np.linalg.norm(edges, axis=2).max(axis=1), 0.9))
        raster = Raster.nearest(drawn, cell, reach)
        return cls(raster.renumbered(np.concatenate([from_above, *rows])), shape, best, sides)

    def relief(self) -> Array:
        """The height in each cell, from 60 to 255, and 0 beside the part."""
        heights = self.shape[:, 2]
        image = self.raster.image(60 + 195 * (heights - heights.min()) / (np.ptp(heights) or 1))
        return np.asarray(np.nan_to_num(image).astype(np.uint8))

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
    upwards = np.argsort(points[kept, 2])
    columns, rows = np.rint((places[upwards] - raster.origin) / cell).astype(int).T
    raster.shown[rows, columns] = upwards
    return raster.renumbered(kept)
