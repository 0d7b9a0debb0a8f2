"""Isomap, ICA and a regression back to the scan: the comparator of Howard (2016), section 3.6.4."""

import warnings
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Self

import numpy as np
from pydantic import Field
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist
from sklearn.decomposition import FastICA
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import RidgeCV

from varisource.models.base import Autoencoder, Fit, State, Training
from varisource.models.basis import Basis, fill_dropouts
from varisource.models.compute import one_thread, to_array, to_tensor
from varisource.models.held_out import fit_with_refits
from varisource.models.isomap import isomap
from varisource.models.options import Options
from varisource.models.principal_components import fit_basis
from varisource.scans import Array

_FEWEST_COMPONENTS = 12
_ICA_STARTS = 5
_NORMAL_LOG_COSH = 0.374567
_WIDTHS = (0.5, 1.0, 2.0)  # in standard deviations of a code
_RIDGES = np.logspace(-7, 3, 11)
_ARRAYS = ("points", "codes", "neighbours", "centres", "width", "weights", "intercept")


class ManifoldOptions(Options):
    neighbours: int = Field(10, ge=2)
    units: int = Field(150, ge=1)
    max_parts: int = Field(5000, ge=20)


@dataclass(frozen=True)
class Manifold(Autoencoder):
    basis: Basis
    points: Array  # (parts, components): the training parts' scores
    codes: Array  # (parts, sources): where Isomap and ICA put them
    neighbours: Array  # ()
    centres: Array  # (units, sources)
    width: Array  # ()
    weights: Array  # (sources + units, components)
    intercept: Array  # (components,)

    def encode(self, vectors: Array) -> Array:
        """Isomap has no map for a new part, so it gets the mix of its neighbours' codes that
        best rebuilds its scan from theirs."""
        points = to_array(self.basis.scores(fill_dropouts(self.basis, vectors)))
        rows = self._tree.query(points, int(self.neighbours))[1]
        centre = self.points[rows].mean(axis=1, keepdims=True)
        patch, offset = self.points[rows] - centre, points[:, None] - centre
        gram = patch @ patch.mT
        ridge = 1e-3 * np.trace(gram, axis1=1, axis2=2)[:, None, None] + 1e-12
        mix = np.linalg.solve(gram + ridge * np.eye(gram.shape[1]), patch @ offset.mT)
        mix += (1 - mix.sum(axis=1, keepdims=True)) / gram.shape[1]
        return np.asarray((mix * self.codes[rows]).sum(axis=1))

    def decode(self, codes: Array) -> Array:
        scores = _features(codes, self.centres, float(self.width)) @ self.weights + self.intercept
        return to_array(self.basis.expand(to_tensor(scores)))

    def state(self) -> State:
        return self.basis.state() | {name: getattr(self, name) for name in _ARRAYS}

    @classmethod
    def from_state(cls, state: State) -> Self:
        return cls(Basis.from_state(state, to_tensor), *(state[name] for name in _ARRAYS))

    @cached_property
    def _tree(self) -> KDTree:
        return KDTree(self.points)


def fit_manifold(vectors: Array, training: Training) -> Fit:
    options = ManifoldOptions.read(training.options)
    return fit_with_refits(partial(_fit_on, options), vectors, training)


def _fit_on(options: ManifoldOptions, vectors: Array, count: int, training: Training) -> Manifold:
    rng = training.rng
    sample = to_tensor(vectors[: options.max_parts], training.device)
    basis, filled = fit_basis(sample, rng, max(count, _FEWEST_COMPONENTS))
    basis.require_directions(count)
    points = to_array(basis.scores(filled))
    neighbours = min(options.neighbours, len(points) // 2)
    with one_thread():
        codes = _independent(isomap(points, count, neighbours, rng), rng)
        centres = codes[: options.units]
        regressions = {
            width: RidgeCV(_RIDGES, alpha_per_target=True).fit(
                _features(codes, centres, width), points
            )
            for width in _WIDTHS
        }
    width = max(regressions, key=lambda width: np.sum(regressions[width].best_score_))
    weights = regressions[width].coef_.reshape(points.shape[1], -1).T
    return Manifold(
        Basis.from_state(basis.state(), to_tensor),
        points,
        codes,
        np.array(neighbours),
        centres,
        np.array(width),
        weights,
        np.atleast_1d(regressions[width].intercept_),
    )


def _independent(unrolled: Array, rng: np.random.Generator) -> Array:
    """(parts, sources), each with unit variance."""
    count = unrolled.shape[1]
    with warnings.catch_warnings():
        # Normal sources have no best rotation to converge on, and any of them will do.
        warnings.simplefilter("ignore", ConvergenceWarning)
        turned: list[Array] = [
            FastICA(count, whiten="unit-variance", random_state=int(seed)).fit_transform(unrolled)
            for seed in rng.integers(2**32, size=_ICA_STARTS)
        ]
    # From some starts ICA settles halfway between the sources, so keep the least normal result.
    return max(turned, key=_negentropy)


def _negentropy(codes: Array) -> float:
    """FastICA's own contrast, for standardised `codes` (parts, sources)."""
    log_cosh = np.logaddexp(codes, -codes) - np.log(2)
    return float(((log_cosh.mean(axis=0) - _NORMAL_LOG_COSH) ** 2).sum())


def _features(codes: Array, centres: Array, width: float) -> Array:
    """(parts, sources + units): the codes themselves, then Gaussian units."""
    return np.hstack([codes, np.exp(-cdist(codes, centres, "sqeuclidean") / (2 * width**2))])
