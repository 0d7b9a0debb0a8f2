"""How much larger a good part's residual is in the tails of the sources.

Few baseline parts show the shape out there, so the fit is less sure. With one limit for all,
those parts would take most of the false flags, and would widen the limit for the ordinary ones.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.optimize import nnls

from varisource.scans import Array

_MOST = 3.0
_FOLDS = 10
_ROUNDS = 4


@dataclass(frozen=True)
class Leeway:
    centre: Array  # (sources,), of the codes
    spread: Array  # (sources,)
    span: Array  # (2, sources): beyond the baseline's codes it grows no further
    weights: Array  # (statistics, terms)

    @classmethod
    def fit(cls, codes: Array, statistics: Array) -> tuple[Self, Array]:
        """From held-out `statistics` (statistics, parts). With each part's own leeway, from the
        other parts: a part that set its own would look tamer than a new one."""
        span = np.array([codes.min(axis=0), codes.max(axis=0)])
        blank = cls(codes.mean(axis=0), codes.std(axis=0).clip(min=1e-30), span, np.empty(0))
        terms = blank._terms(codes)

        def from_parts(chosen: Array | slice) -> Self:
            weights = [_growth(terms[:, chosen], each[chosen]) for each in statistics]
            return replace(blank, weights=np.array(weights))

        own, fold = np.empty_like(statistics), np.arange(len(codes)) % _FOLDS
        for left in range(_FOLDS):
            own[:, fold == left] = from_parts(fold != left)(codes[fold == left])
        return from_parts(slice(None)), own

    def __call__(self, codes: Array) -> Array:
        """(statistics, parts): 1 for an ordinary part."""
        return np.asarray(np.sqrt(1 + self.weights @ self._terms(codes)).clip(max=_MOST))

    def _terms(self, codes: Array) -> Array:
        """(terms, parts): how far out a part is on each side of each source, and on all at once."""
        low, high = self.span[:, :, None]
        inside = np.ascontiguousarray(codes.T).clip(low, high)
        sigmas = (inside - self.centre[:, None]) / self.spread[:, None]
        distance = np.sqrt(np.square(sigmas).sum(axis=0)) - np.sqrt(len(sigmas))
        return np.square(np.square(np.vstack([sigmas - 1, -sigmas - 1, distance]).clip(min=0)))


def _growth(terms: Array, values: Array) -> Array:
    """Weights ≥ 0 for value² ∝ 1 + weights · terms, by gamma regression."""
    squares = np.square(values / max(np.median(values), 1e-300)).clip(1e-6, 2 * _MOST**2)
    design, expected = np.vstack([np.ones(len(values)), terms]).T, np.ones(len(values))
    for _ in range(_ROUNDS):
        weights = nnls(design / expected[:, None], squares / expected, maxiter=1000)[0]
        expected = (design @ weights).clip(min=0.1)
    return np.asarray(weights[1:] / max(weights[0], 0.1))
