"""How much larger a good part's residual is in the tails of the sources.

Few baseline parts show the shape out there, so the fit is less sure. With one limit for all,
those parts would take most of the false flags, and would widen the limit for the ordinary ones.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.optimize import nnls

from varisource.scans import Array
from varisource_schemas.sizes import DEFAULT_FLAG_RATE

_MOST = 3.0
_WELL_KNOWN = 2.0  # standard deviations
_FOLDS = 10
_ROUNDS = 4
_PARTS_BEYOND_RIM = (
    (25, 200, 1000),
    (5, 25, 5),
)  # by the count of parts; many tell their own tails
_DOUBLING = 0.3  # standard deviations beyond the baseline, over which the variance may double


@dataclass(frozen=True)
class VarianceInflation:
    centre: Array  # (sources,), of the codes
    spread: Array  # (sources,)
    span: Array  # (2, sources): the baseline's lowest and highest
    rim: Array  # (): the distance from the centre that only a few of its parts pass
    weights: Array  # (statistics, terms)

    @classmethod
    def fit(
        cls, codes: Array, statistics: Array, flag_rate: float = DEFAULT_FLAG_RATE
    ) -> tuple[Self, Array]:
        """From held-out `statistics` (statistics, parts). With each part's own inflation, from the
        other parts: a part that set its own would look tamer than a new one."""
        span = np.array([codes.min(axis=0), codes.max(axis=0)])
        centre, spread = codes.mean(axis=0), codes.std(axis=0).clip(min=1e-30)
        distances = np.sort(np.linalg.norm((codes - centre) / spread, axis=1))
        # At a higher rate the limits lie less far out, where fewer parts suffice to show them.
        enough = len(codes) * max(flag_rate / DEFAULT_FLAG_RATE, 1)
        rim = np.array(distances[-round(np.interp(enough, *_PARTS_BEYOND_RIM))])
        blank = cls(centre, spread, span, rim, np.empty(0))
        terms = blank._terms(codes)[0]

        def weights(chosen: Array | slice) -> Array:
            return np.array([_growth(terms[:, chosen], each[chosen]) for each in statistics])

        own, fold = np.empty_like(statistics), np.arange(len(codes)) % _FOLDS
        for left in range(_FOLDS):
            own[:, fold == left] = weights(fold != left) @ terms[:, fold == left]
        return replace(blank, weights=weights(slice(None))), np.sqrt(1 + own).clip(max=_MOST)

    def __call__(self, codes: Array) -> Array:
        """(statistics, parts): 1 for an ordinary part."""
        terms, beyond = self._terms(codes)
        variances = 1 + self.weights @ terms + np.square(beyond / _DOUBLING)
        return np.asarray(np.sqrt(variances).clip(max=_MOST))

    def fixed(self, codes: Array) -> Array:
        """(parts,): one that needs no learning. The variance doubles at 3σ on any source."""
        beyond = np.abs(codes - self.drawn_in(codes)) / self.spread
        return np.asarray(np.hypot(1, beyond.max(axis=1)).clip(max=_MOST))

    def drawn_in(self, codes: Array) -> Array:
        """To where the baseline had many parts."""
        reach = _WELL_KNOWN * self.spread
        return np.asarray(codes.clip(self.centre - reach, self.centre + reach))

    def _terms(self, codes: Array) -> tuple[Array, Array]:
        """(terms, parts): how far out a part is on each side of each source, and on all at once.
        And (parts,): how far it is beyond the baseline, where no held-out part can tell."""
        low, high = ((self.span - self.centre) / self.spread)[:, :, None]
        sigmas = (np.ascontiguousarray(codes.T) - self.centre[:, None]) / self.spread[:, None]
        inside = sigmas.clip(low, high)
        distance = np.sqrt(np.square(sigmas).sum(axis=0))
        beyond = np.maximum(np.abs(sigmas - inside).max(axis=0), distance - self.rim)
        out = np.vstack([inside - 1, -inside - 1, distance.clip(max=self.rim) - len(low) ** 0.5])
        return np.square(np.square(out.clip(min=0))), beyond


def _growth(terms: Array, values: Array) -> Array:
    """Weights ≥ 0 for value² ∝ 1 + weights · terms, by gamma regression."""
    squares = np.square(values / max(np.median(values), 1e-300)).clip(1e-6, 2 * _MOST**2)
    design, expected = np.vstack([np.ones(len(values)), terms]).T, np.ones(len(values))
    for _ in range(_ROUNDS):
        weights = nnls(design / expected[:, None], squares / expected, maxiter=1000)[0]
        expected = (design @ weights).clip(min=0.1)
    return np.asarray(weights[1:] / max(weights[0], 0.1))
