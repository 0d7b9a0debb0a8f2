"""The principal components of the scans, and scans seen through them despite dropouts."""

from collections.abc import Iterator
from dataclasses import dataclass, fields, replace
from typing import Self

import numpy as np
import torch
from torch import Tensor

from varisource.errors import FitError
from varisource.models.compute import to_array, to_tensor
from varisource.scans import Array

MAX_COMPONENTS = 64
_EXACT_UP_TO = 1200
_FILL_ROUNDS = 12
_STRAY_GAPS = 1e-4  # of the readings: too few to bend the components, so one round will do
_CHUNK_VALUES = 2**24
_BATCH_PARTS = 2048


@dataclass(frozen=True)
class View:
    """Parts within a basis. The misfit of a point y to a part's valid readings is
    yᵀ·gram·y − 2·yᵀ·scores + a constant, and `gram` is None (the identity) without dropouts."""

    scores: Tensor  # (parts, components)
    gram: Tensor | None = None  # (parts, components, components)

    def __getitem__(self, rows: Tensor | slice) -> "View":
        return View(self.scores[rows], None if self.gram is None else self.gram[rows])

    def weigh(self, points: Tensor) -> Tensor:
        """Multiply `points` (parts, any, components) by each part's gram."""
        return points if self.gram is None else points @ self.gram


@dataclass(frozen=True)
class Basis:
    """vector ≈ mean + scale · scores @ components. One scale serves all points, to keep shape."""

    mean: Tensor  # (features,)
    scale: Tensor  # (): the scaled parts have a total variance of 1
    components: Tensor  # (components, features), orthonormal
    variances: Tensor  # (components,)
    noise: Tensor  # (): variance in each direction that holds no signal
    edge: Tensor  # (): the largest variance that noise alone would give a component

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

    def scores(self, vectors: Tensor) -> Tensor:
        """(parts, components), NaN for a part with dropouts."""
        weights = self.components.T / self.scale
        return torch.addmm(-self.mean @ weights, vectors, weights)

    def views(self, vectors: Tensor) -> Iterator[tuple[Tensor, View]]:
        """Batches of rows with their view: first the complete parts, then those with dropouts."""
        scores = self.scores(vectors)
        gappy = scores[:, 0].isnan()
        for rows in _batches(~gappy):
            yield rows, View(scores[rows])
        for rows in _batches(gappy):
            centred = vectors[rows] - self.mean
            grams = self.grams((~centred.isnan()).to(centred.dtype))
            yield rows, View(centred.nan_to_num_() @ self.components.T / self.scale, grams)

    def likely_scores(self, view: View) -> Tensor:
        """The scores expected from the valid readings alone, as in probabilistic PCA."""
        if view.gram is None:
            return view.scores
        signal = (self.variances - self.noise).clamp(min=0.01 * float(self.noise))
        return torch.linalg.solve(view.gram + torch.diag(self.noise / signal), view.scores)  # type: ignore[no-any-return]

    def expand(self, scores: Tensor) -> Tensor:
        return torch.addmm(self.mean, scores * self.scale, self.components)

    def fill(self, vectors: Tensor) -> Tensor:
        """Put each dropout's expected value in its place."""
        filled = torch.empty_like(vectors)
        for rows, view in self.views(vectors):
            expected = self.expand(self.likely_scores(view))
            filled[rows] = vectors[rows].where(~vectors[rows].isnan(), expected)
        return filled

    def first(self, count: int) -> "Basis":
        return replace(self, components=self.components[:count], variances=self.variances[:count])

    def state(self) -> dict[str, Array]:
        return {f"basis.{f.name}": to_array(getattr(self, f.name)) for f in fields(self)}

    @classmethod
    def from_state(cls, state: dict[str, Array]) -> Self:
        return cls(*(to_tensor(state[f"basis.{f.name}"]) for f in fields(cls)))

    def grams(self, valid: Tensor) -> Tensor:
        """(parts, components, components) inner products over each part's `valid` points."""
        count = len(self.components)
        grams = valid.new_zeros(len(valid), count * count)
        step = max(1, _CHUNK_VALUES // count**2)
        for part, weights in zip(
            self.components.T.split(step), valid.split(step, dim=1), strict=True
        ):
            grams.addmm_(weights, (part[:, :, None] * part[:, None, :]).flatten(1))
        return grams.view(-1, count, count)


def _batches(chosen: Tensor) -> list[Tensor]:
    return [rows for rows in chosen.nonzero()[:, 0].split(_BATCH_PARTS) if len(rows)]


def fit_basis(vectors: Tensor, rng: np.random.Generator, at_least: int = 1) -> tuple[Basis, Tensor]:
    """The components that stand above the noise, and `vectors` with their dropouts filled."""
    gaps = vectors.isnan()
    if not gaps.any():
        return _principal_components(vectors, rng, at_least), vectors
    missing = float(gaps.sum()) / gaps.numel()
    filled = vectors.where(~gaps, vectors.nanmean(dim=0).nan_to_num())
    for done in range(_FILL_ROUNDS) if missing > _STRAY_GAPS else [_FILL_ROUNDS // 2]:
        basis = _principal_components(filled, rng, at_least, missing)
        # Many components would at first just reproduce the poor starting values.
        filled = basis.first(2 + 4 * done).fill(vectors)
    return _principal_components(filled, rng, at_least, missing), filled


def _principal_components(
    vectors: Tensor, rng: np.random.Generator, at_least: int, missing: float = 0.0
) -> Basis:
    n_parts, n_features = vectors.shape
    mean = vectors.mean(dim=0)
    centred = vectors - mean
    scale = torch.linalg.vector_norm(centred) / np.sqrt(n_parts - 1)
    variances, components = _leading_directions(centred, rng)
    variances = variances / (scale**2 * (n_parts - 1))

    # Noise alone gives eigenvalues up to the Marchenko–Pastur edge.
    edge = (1 + np.sqrt(n_features / (n_parts - 1))) ** 2
    most = min(len(variances), n_features - 1, (n_parts - 1) // 2)
    count = 0
    while True:
        freedom = (n_features - count) * (1 - count / (n_parts - 1)) * (1 - missing)
        noise = ((1 - variances[:count].sum()) / freedom).clamp(min=1e-12)
        above = min(int((variances > 1.05 * edge * noise).sum()), most)
        if above <= count:
            break
        count = above
    count = max(count + 2, at_least)
    return Basis(mean, scale, components[:count], variances[:count], noise, 1.05 * edge * noise)


def _leading_directions(centred: Tensor, rng: np.random.Generator) -> tuple[Tensor, Tensor]:
    """Sums of squares (components,) and directions (components, features), largest first."""
    count = min(MAX_COMPONENTS, len(centred) - 1)
    if centred.shape[1] <= min(_EXACT_UP_TO, len(centred)):
        squares, columns = torch.linalg.eigh(centred.T @ centred)
        squares, directions = squares.flip(0).clamp(min=0), columns.flip(1).T
    else:
        # A randomized range finder keeps the cost linear in both parts and points.
        width = len(centred) if len(centred) <= 4 * count else count + 16
        span = to_tensor(rng.normal(size=(len(centred), width)), centred.device).to(centred)
        for _ in range(3):
            span = torch.linalg.qr(centred @ torch.linalg.qr(centred.T @ span).Q).Q
        _, singular, directions = torch.linalg.svd(span.T @ centred, full_matrices=False)
        squares = singular**2
    return squares[:count], directions[:count].contiguous()


def fill_dropouts(basis: Basis, vectors: Array) -> Tensor:
    """`vectors` (parts, features) in float64, each dropout at the value that `basis` expects."""
    values = to_tensor(vectors).double()
    return basis.fill(values) if np.isnan(vectors).any() else values
