"""Principal component analysis: straight sources, the benchmark for every other method."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import torch

from varisource.models.base import MAX_FOUND_SOURCES, Autoencoder, Fit, State, Training
from varisource.models.basis import Basis
from varisource.models.compute import to_array, to_tensor
from varisource.models.held_out import fit_with_refits
from varisource.models.options import Options
from varisource.models.principal_components import fit_basis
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
        return cls(Basis.from_state(state, to_tensor))


def fit_pca(vectors: Array, training: Training) -> Fit:
    Options.read(training.options)
    count = training.n_sources or _count_components(_basis(vectors, 1, training))
    return fit_with_refits(_fit_on, vectors, replace(training, n_sources=count))


def _fit_on(vectors: Array, count: int, training: Training) -> Pca:
    return Pca.from_state(_basis(vectors, count, training).first(count).state())


def _basis(vectors: Array, at_least: int, training: Training) -> Basis:
    return fit_basis(to_tensor(vectors, training.device), training.rng, at_least)[0]


def _count_components(basis: Basis) -> int:
    """As many as explain most of the variation that stands above the noise."""
    signal = (basis.variances - basis.noise).clamp(min=1e-15)
    count = int((signal.cumsum(0) < _EXPLAINED_SHARE * signal.sum()).sum()) + 1
    return max(1, min(count, MAX_FOUND_SOURCES, len(basis.mean) - 1, basis.above_noise))
