"""The most unusual small patch of a surface's residual. A dent is lost in the total."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, Self

import numpy as np
from scipy.sparse import csr_array
from scipy.spatial import KDTree

from varisource.models.base import Autoencoder, Unseen
from varisource.models.condensed import split
from varisource.numerics.batching import Rows, per_part, sample_size
from varisource.prepare.surfaces.recipe import SurfaceRecipe
from varisource.scans import Array

_NEIGHBOURS = 9
_ROUNDS = (1, 4)  # of averaging over the neighbours, for patches about 3 and 7 samples across
_PRIOR_PARTS = 10


@dataclass(frozen=True)
class SurfaceLocalResidual:
    group: ClassVar[str] = "spots"

    neighbours: Array  # (points, neighbours)
    spreads: Array  # (sizes, points): of good parts' averaged residuals

    @classmethod
    def of_baseline(
        cls,
        recipe: SurfaceRecipe,
        autoencoder: Autoencoder,
        vectors: Rows,
        unseen: Unseen,
        usual: float,
    ) -> tuple[Self, Array]:
        sample = split(vectors)[0].only(slice(2 * sample_size(vectors.shape[1], 500)))
        residuals = per_part(lambda some: autoencoder.explain(some)[1].astype(np.float32), sample)
        return cls.fit(recipe.samples, residuals).anew(recipe, autoencoder, vectors, unseen, usual)

    def anew(
        self,
        recipe: SurfaceRecipe,
        autoencoder: Autoencoder,
        vectors: Rows,
        unseen: Unseen,
        usual: float,
    ) -> tuple[Self, Array]:
        return self, per_part(lambda some: self.find(some)[0], unseen.residuals)

    def measure(
        self, recipe: SurfaceRecipe, vectors: Array, residuals: Array, least: Array
    ) -> tuple[Array, Array]:
        strengths, at, depths = self.find(residuals)
        on_part = np.nan_to_num((vectors - residuals)[np.arange(len(at)), at][:, None])
        places = recipe.samples[at] + on_part * recipe.normals[at]
        return strengths, np.column_stack([places, depths])

    @classmethod
    def fit(cls, samples: Array, residuals: Array) -> Self:
        """`samples` are (points, 3), and `residuals` (parts, points) those of good parts."""
        neighbours = KDTree(samples).query(samples, min(_NEIGHBOURS, len(samples)))[1]
        spots = cls(neighbours.astype(np.int32), np.empty(0))
        spreads = []
        for averaged in spots._averaged(residuals):
            # Each point has its own noise, as at an edge. Few parts tell little about it.
            squares = np.einsum("mn,mn->m", averaged, averaged, dtype=np.float64)
            usual = max(np.median(squares) / len(residuals), 1e-30)
            spread = np.sqrt((squares + _PRIOR_PARTS * usual) / (len(residuals) + _PRIOR_PARTS))
            # So that the two sizes reach about the same height on good parts.
            peaks = (np.abs(averaged) / spread[:, None].astype(np.float32)).max(axis=0)
            spreads.append(spread * max(np.quantile(peaks, 0.9), 1))
        return replace(spots, spreads=np.array(spreads))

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
