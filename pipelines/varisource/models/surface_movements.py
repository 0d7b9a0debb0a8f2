"""The simple ways in which a surface can move, as changes along the normals of its samples."""

from dataclasses import dataclass
from typing import Self
from weakref import WeakKeyDictionary

import numpy as np
from scipy import sparse
from scipy.spatial import KDTree

from varisource.prepare.surfaces.recipe import SurfaceRecipe
from varisource.scans import Array

RIGID = ("move_x", "move_y", "move_z", "turn", "tilt_x", "tilt_y")
OF_A_PLANE = ("move_z", "tilt_x", "tilt_y")
DEFORMING = ("size_x", "size_y", "size_z", "bow_x", "bow_y", "twist")
_NEIGHBOURS = 9


@dataclass(frozen=True)
class Sheet:
    """Samples (points, 3) with their normals, and the operators on values at them."""

    samples: Array
    normals: Array
    smoothing: sparse.csr_array
    slopes: tuple[sparse.csr_array, ...]  # along x, y and z, within the tangent plane

    @classmethod
    def of(cls, samples: Array, normals: Array) -> Self:
        samples, normals = np.asarray(samples, float), np.asarray(normals, float)
        count, k = len(samples), min(_NEIGHBOURS, len(samples))
        even = _evened(samples)
        near = KDTree(even).query(even, range(1, k + 1))[1]
        offsets = samples[near] - samples[near].mean(axis=1, keepdims=True)
        offsets -= (offsets @ normals[:, :, None]) * normals[:, None]
        scatter = offsets.mT @ offsets
        ridge = 1e-4 * np.trace(scatter, axis1=1, axis2=2).clip(min=1e-150)
        slopes = np.linalg.solve(scatter + ridge[:, None, None] * np.eye(3), offsets.mT)

        def operator(weights: Array) -> sparse.csr_array:
            rows = np.arange(count + 1) * k
            return sparse.csr_array((weights.ravel(), near.ravel(), rows), shape=(count, count))

        smoothing = operator(np.full(near.shape, 1 / k))
        return cls(samples, normals, smoothing, tuple(operator(slopes[:, at]) for at in range(3)))

    def effects(self, vector: Array, within: Array) -> dict[str, Array]:
        """What one unit of each kind does to the shape `vector`, at the samples `within`, smoothed.

        A size is the whole extent, a tilt is one end against the other, a bow is the middle
        against the ends, a twist is one pair of corners against the other, a turn is in degrees.
        """
        points = self.samples + vector[:, None] * self.normals
        # A displacement u of the shape changes the distance along a sample's normal by u · lean.
        lean = self.normals - np.column_stack([slope @ vector for slope in self.slopes])
        low, high = points[within].min(axis=0), points[within].max(axis=0)
        offsets, extent = points - (low + high) / 2, (high - low).clip(min=1e-150)
        (x, y, z), (lean_x, lean_y, lean_z) = offsets.T, lean.T
        u, v, w = (offsets / extent).T
        effects = {
            "move_x": lean_x,
            "move_y": lean_y,
            "move_z": lean_z,
            "turn": np.radians(x * lean_y - y * lean_x),
            "tilt_x": u * lean_z - z / extent[0] * lean_x,
            "tilt_y": v * lean_z - z / extent[1] * lean_y,
            "size_x": u * lean_x,
            "size_y": v * lean_y,
            "size_z": (w + 0.5) * lean_z,
            "bow_x": (1 / 3 - 4 * u**2) * lean_z,
            "bow_y": (1 / 3 - 4 * v**2) * lean_z,
            "twist": 2 * u * v * lean_z,
        }
        return {kind: (self.smoothing @ effect)[within] for kind, effect in effects.items()}


_SHEETS: WeakKeyDictionary[SurfaceRecipe, Sheet] = WeakKeyDictionary()


def sheet_of(recipe: SurfaceRecipe) -> Sheet:
    """Kept while the recipe lives, since each stop of a slider is measured."""
    if recipe not in _SHEETS:
        _SHEETS[recipe] = Sheet.of(recipe.samples, recipe.normals)
    return _SHEETS[recipe]


def _evened(samples: Array) -> Array:
    """A grid in units of its pitch, since stacked laser lines lie much closer along than across."""
    if samples[:, 2].any():
        return samples
    steps = [np.diff(np.unique(axis)) for axis in samples.T]
    return np.asarray(samples / [np.median(each) if len(each) else 1.0 for each in steps])
