"""The principal components of the scans, and scans seen through them despite dropouts."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, fields, replace
from typing import Self

import numpy as np

from varisource.errors import FitError
from varisource.models.arrays import AnyArray, affine, kind_of, namespace
from varisource.models.compute import to_array, to_tensor
from varisource.scans import Array

MAX_COMPONENTS = 64
_CHUNK_VALUES = 2**24
_BATCH_PARTS = 2048


@dataclass(frozen=True)
class View:
    """Parts within a basis. The misfit of a point y to a part's valid readings is
    yᵀ·gram·y − 2·yᵀ·scores + a constant, and `gram` is None (the identity) without dropouts."""

    scores: AnyArray  # (parts, components)
    gram: AnyArray | None = None  # (parts, components, components)

    def __getitem__(self, rows: AnyArray | slice) -> "View":
        return View(self.scores[rows], None if self.gram is None else self.gram[rows])

    def weigh(self, points: AnyArray) -> AnyArray:
        """Multiply `points` (parts, any, components) by each part's gram."""
        return points if self.gram is None else points @ self.gram


@dataclass(frozen=True)
class Basis:
    """vector ≈ mean + scale · scores @ components. One scale serves all points, to keep shape."""

    mean: AnyArray  # (features,)
    scale: AnyArray  # (): the scaled parts have a total variance of 1
    components: AnyArray  # (components, features), orthonormal
    variances: AnyArray  # (components,)
    noise: AnyArray  # (): variance in each direction that holds no signal
    edge: AnyArray  # (): the largest variance that noise alone would give a component

    @property
    def above_noise(self) -> int:
        return int((self.variances > self.edge).sum())

    @property
    def above_rounding(self) -> int:
        return int((self.variances > 1e-12).sum())

    def require_directions(self, count: int) -> None:
        """A method would share too few directions among its codes, and seem to have found more."""
        if (found := self.above_rounding) < count:
            raise FitError(f"The parts vary in only {found} of the {count} sources. Ask for fewer.")

    def scores(self, vectors: AnyArray) -> AnyArray:
        """(parts, components), NaN for a part with dropouts."""
        weights = self.components.T / self.scale
        return affine(-self.mean @ weights, vectors, weights)

    def views(self, vectors: AnyArray) -> Iterator[tuple[AnyArray, View]]:
        """Batches of rows with their view: first the complete parts, then those with dropouts."""
        xp, scores = namespace(vectors), self.scores(vectors)
        gappy = xp.isnan(scores[:, 0])
        for rows in _batches(~gappy):
            yield rows, View(scores[rows])
        for rows in _batches(gappy):
            centred = vectors[rows] - self.mean
            grams = self.grams(xp.asarray(~xp.isnan(centred), **kind_of(centred)))
            yield rows, View(xp.nan_to_num(centred) @ self.components.T / self.scale, grams)

    def likely_scores(self, view: View) -> AnyArray:
        """The scores expected from the valid readings alone, as in probabilistic PCA."""
        if view.gram is None:
            return view.scores
        xp = namespace(view.scores)
        signal = (self.variances - self.noise).clip(min=0.01 * float(self.noise))
        ridged = view.gram + xp.diag(self.noise / signal)
        return xp.linalg.solve(ridged, view.scores[..., None])[..., 0]

    def expand(self, scores: AnyArray) -> AnyArray:
        return affine(self.mean, scores * self.scale, self.components)

    def fill(self, vectors: AnyArray) -> AnyArray:
        """Put each dropout's expected value in its place."""
        xp = namespace(vectors)
        filled = xp.empty_like(vectors)
        for rows, view in self.views(vectors):
            expected = self.expand(self.likely_scores(view))
            filled[rows] = xp.where(xp.isnan(vectors[rows]), expected, vectors[rows])
        return filled

    def first(self, count: int) -> "Basis":
        return replace(self, components=self.components[:count], variances=self.variances[:count])

    def state(self) -> dict[str, Array]:
        return {f"basis.{f.name}": to_array(getattr(self, f.name)) for f in fields(self)}

    @classmethod
    def from_state(cls, state: dict[str, Array], convert: Callable[[Array], AnyArray]) -> Self:
        """`convert` is `to_tensor` to work in PyTorch, or `np.asarray` for NumPy."""
        return cls(*(convert(state[f"basis.{f.name}"]) for f in fields(cls)))

    def grams(self, valid: AnyArray) -> AnyArray:
        """(parts, components, components) inner products over each part's `valid` points."""
        count = len(self.components)
        grams = namespace(valid).zeros((len(valid), count * count), **kind_of(valid))
        step = max(1, _CHUNK_VALUES // count**2)
        for start in range(0, valid.shape[1], step):
            part = self.components.T[start : start + step]
            products = (part[:, :, None] * part[:, None, :]).reshape(len(part), -1)
            grams = affine(grams, valid[:, start : start + step], products)
        return grams.reshape(-1, count, count)


def _batches(chosen: AnyArray) -> list[AnyArray]:
    (rows,) = namespace(chosen).where(chosen)
    return [rows[start : start + _BATCH_PARTS] for start in range(0, len(rows), _BATCH_PARTS)]


def fill_dropouts(basis: Basis, vectors: Array) -> AnyArray:
    """`vectors` (parts, features) as a float64 tensor, each dropout as `basis` expects it."""
    values = to_tensor(vectors).double()
    return basis.fill(values) if np.isnan(vectors).any() else values
