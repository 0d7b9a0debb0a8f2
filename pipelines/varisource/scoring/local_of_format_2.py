"""The local residual of surface models in format 2, which go on scoring as they did."""

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np
from scipy.sparse import csr_array

from varisource.prepare.surfaces.recipe import SurfaceRecipe
from varisource.scans import Array
from varisource.scoring.evidence import Sight

_ROUNDS = (1, 4)  # of averaging over the neighbours, for patches about 3 and 7 samples across


@dataclass(frozen=True)
class Format2LocalResidual:
    group: ClassVar[str] = "spots"
    learns_inflation: ClassVar[bool] = True

    neighbours: Array  # (points, neighbours)
    spreads: Array  # (sizes, points): of good parts' averaged residuals

    def measure(
        self,
        recipe: SurfaceRecipe,
        vectors: Array,
        residuals: Array,
        least: Array,
        sight: Sight | None,
    ) -> tuple[Array, Array]:
        strengths, at, depths = self.find(residuals)
        on_part = np.nan_to_num((vectors - residuals)[np.arange(len(at)), at][:, None])
        places = recipe.samples[at] + on_part * recipe.normals[at]
        return strengths, np.column_stack([places, depths])

    def find(self, residuals: Array) -> tuple[Array, Array, Array]:
        """Each part's strongest patch: its strength, its point, and its depth."""
        sizes = self._averaged(residuals)
        strengths = np.max(
            [np.abs(a) / s[:, None] for a, s in zip(sizes, self.spreads, strict=True)], axis=0
        )
        at = strengths.argmax(axis=0), np.arange(len(residuals))
        # A mean flattens a narrow dent, which the reading itself shows if it is clear of the noise.
        means, own = sizes[0][at], np.nan_to_num(residuals[at[::-1]])
        noise = self.spreads[0, at[0]]
        return strengths[at], at[0], np.where(np.abs(own) - noise > np.abs(means), own, means)

    def _averaged(self, residuals: Array) -> list[Array]:
        """For each size, (points, parts). A dropout counts as no deviation."""
        current, sizes = np.nan_to_num(residuals.T.astype(np.float32, order="C"), copy=False), []
        for done in range(1, _ROUNDS[-1] + 1):
            current = self._averaging @ current
            if done in _ROUNDS:
                sizes.append(current)
        return sizes

    @cached_property
    def _averaging(self) -> csr_array:
        points, count = self.neighbours.shape
        weights = np.full(points * count, 1 / count, dtype=np.float32)
        starts = np.arange(points + 1) * count
        averaging = csr_array((weights, self.neighbours.ravel(), starts), shape=(points, points))
        averaging.check_format()  # a damaged file must not make it read beyond its arrays
        return averaging
