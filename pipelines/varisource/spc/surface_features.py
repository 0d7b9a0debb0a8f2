"""Features of a surface, on its readings as registered and averaged at the model's samples.

A height is z in the frame of the reference part.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache

import numpy as np

from varisource.prepare.surfaces.recipe import SurfaceRecipe
from varisource.prepare.surfaces.sampling import REACH
from varisource.scans import Array, Scan
from varisource.spc.tolerances import Deviations, NominalGauge
from varisource.units import quantity
from varisource_schemas.capability import Specification

FEATURES = ("peak_height", "lowest_height", "mean_height", "height_at", "deviation")
_MOST_MISSING = 0.05


@dataclass(frozen=True, eq=False)
class SurfaceGauge:
    recipe: SurfaceRecipe
    typical: Array  # (points, 3)
    nominal: NominalGauge
    _triangles: dict[tuple[float, float], Array | None] = field(default_factory=dict)

    def fault(self, feature: Specification) -> str | None:
        if feature.quantity not in FEATURES:
            return f"surfaces have only {', '.join(FEATURES)}"
        if feature.quantity == "deviation":
            return self.nominal.fault(feature)
        if feature.x is None:
            return None
        if feature.y is None:
            return "a place on a surface needs x and y"
        if self._triangle_at(feature.x, feature.y) is None:
            corners = np.quantile(self.typical[:, :2], [0, 1], axis=0).ravel()
            left, near, right, far = (quantity(each, "", 4) for each in corners)
            return (
                f"the model has no samples there; they lie within x = {left} to {right} "
                f"and y = {near} to {far}"
            )
        return None

    def read(self, scan: Scan, features: Sequence[Specification]) -> list[float | Deviations]:
        stages = self.recipe.stages(scan)
        if np.isnan(stages.vector).all():
            return [np.nan] * len(features)
        points = self.recipe.shapes(stages.vector)
        measured = cache(lambda: self.nominal.measure(stages.registered))
        return [
            self.nominal.deviations(measured(), feature)
            if feature.quantity == "deviation"
            else self._read(points, feature)
            for feature in features
        ]

    def _read(self, points: Array, feature: Specification) -> float:
        if feature.x is not None and feature.y is not None:
            triangle = self._triangle_at(feature.x, feature.y)
            if triangle is None:
                return np.nan
            return float(_shares(points[triangle], feature.x, feature.y) @ points[triangle, 2])
        offsets = points[:, 2] - self.typical[:, 2]
        missing = np.isnan(offsets)
        if feature.quantity == "mean_height":
            # A plain mean would rise whenever a low patch dropped out.
            mean = self.typical[:, 2].mean() + np.nanmean(offsets)
            return np.nan if missing.mean() > _MOST_MISSING else float(mean)
        side = 1 if feature.quantity == "peak_height" else -1
        top = np.nanargmax(side * points[:, 2])
        lost = self.typical[missing]
        further_out = side * (lost[:, 2] + np.nanmedian(offsets)) >= side * points[top, 2]
        beside = np.linalg.norm(self.recipe.samples[missing] - self.recipe.samples[top], axis=1)
        if further_out.any() or (beside < REACH * self.recipe.step).any():
            return np.nan
        return np.nan if missing[(side * self.typical[:, 2]).argmax()] else float(points[top, 2])

    def _triangle_at(self, x: float, y: float) -> Array | None:
        """The three samples around this place, on the top side if the part has several."""
        if (x, y) not in self._triangles:
            corners = self.typical[self.recipe.faces]
            over = np.flatnonzero((_shares(corners, x, y) >= -1e-9).all(axis=1))
            top = over[corners[over, :, 2].mean(axis=1).argmax()] if len(over) else None
            self._triangles[x, y] = None if top is None else self.recipe.faces[top]
        return self._triangles[x, y]


@np.errstate(all="ignore")  # an upright triangle covers no place
def _shares(corners: Array, x: float, y: float) -> Array:
    """(..., 3): the barycentric coordinates of a place in triangles (..., 3, 3), from above."""
    around = corners[..., 0] - x + 1j * (corners[..., 1] - y)
    areas = (np.roll(around, -1, axis=-1).conj() * np.roll(around, -2, axis=-1)).imag
    return np.asarray(areas / areas.sum(axis=-1, keepdims=True))
