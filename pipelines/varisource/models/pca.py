"""Principal component analysis: straight sources, the yardstick for every other method."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import torch

from varisource.models.base import (
    MAX_FOUND_SOURCES,
    Autoencoder,
    Fit,
    State,
    Training,
    folds,
    mean_square,
)
from varisource.models.basis import Basis, fit_basis
from varisource.models.compute import to_array, to_tensor
from varisource.scans import Array

_EXPLAINED_SHARE = 0.95


@dataclass(frozen=True)
class Pca(Autoencoder):
    basis: Basis

    def encode(self, vectors: Array) -> Array:
        codes = np.empty((len(vectors), len(self.basis.components)))
        ridge = 1e-10 * torch.eye(codes.shape[1], dtype=torch.float64)
        for rows, view in self.basis.views(to_tensor(vectors)):
            scores = (
                view.scores
                if view.gram is None
                else torch.linalg.solve(view.gram + ridge, view.scores)
            )
            codes[to_array(rows)] = to_array(scores)
        return codes

    def decode(self, codes: Array) -> Array:
        return to_array(self.basis.expand(to_tensor(codes)))

    def state(self) -> State:
        return self.basis.state()

    @classmethod
    def from_state(cls, state: State) -> Self:
        return cls(Basis.from_state(state))


def fit_pca(vectors: Array, training: Training) -> Fit:
    def fit_on(rows: Array | slice, count: int | None) -> Pca:
        basis, _ = fit_basis(to_tensor(vectors[rows], training.device), training.rng, count or 1)
        return Pca.from_state(basis.first(count or _count_components(basis)).state())

    training.progress(0, "Finding the principal components")
    pca = fit_on(slice(None), training.n_sources)
    unseen_codes, errors = [], []
    for done, (seen, unseen) in enumerate(splits := folds(len(vectors), training.rng), start=1):
        training.progress(done / (len(splits) + 1), "Setting limits on held-out parts")
        refit = fit_on(seen, len(pca.basis.components))
        rebuilt = refit.decode(refit.encode(vectors[unseen]))
        unseen_codes.append(pca.encode(rebuilt))
        errors.append(mean_square(vectors[unseen] - rebuilt))
    return Fit(pca, np.vstack(unseen_codes), np.concatenate(errors))


def _count_components(basis: Basis) -> int:
    """As many as explain most of the variation that stands above the noise."""
    signal = (basis.variances - basis.noise).clamp(min=1e-15)
    count = int((signal.cumsum(0) < _EXPLAINED_SHARE * signal.sum()).sum()) + 1
    return max(1, min(count, MAX_FOUND_SOURCES, len(basis.mean) - 1, basis.above_noise))
