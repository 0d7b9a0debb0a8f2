"""A model of very long vectors, which works on their leading principal components."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from varisource.models.base import (
    Autoencoder,
    State,
)
from varisource.scans import Array

_MOST_LEVERAGE = 1.0
PREFIX = "condensing."


@dataclass(frozen=True)
class Condensing:
    mean: Array  # (features,)
    components: Array  # (features, components), orthonormal, as float32
    ridges: Array  # (components,): the noise over each one's variance
    squares: Array  # (components,): the sum of the squared scores of the parts fitted on
    # (features,) or (): each counts against its noise, since a flank's would pass for sources.
    weights: Array = field(default_factory=lambda: np.ones(()))

    def scores(self, vectors: Array) -> Array:
        """(parts, components). With dropouts, those expected from the valid points alone."""
        centred = (vectors - self.mean) * self.weights
        gaps = np.isnan(centred)
        centred[gaps] = 0
        scores = centred @ self._components
        for row in np.flatnonzero(gaps.any(axis=1)):
            hidden = self._components[gaps[row]]
            gram = np.diag(1 + self.ridges) - hidden.T @ hidden
            scores[row] = np.linalg.solve(gram, scores[row])
        return np.asarray(scores)

    def expand(self, scores: Array) -> Array:
        return np.asarray(self.mean + scores @ self._components.T / self.weights)

    def inflation(self, scores: Array) -> Array:
        """The components are themselves noisy, and a prediction from them gains the share of the
        noise that its leverage says, as in any regression."""
        leverage = scores**2 @ (1 / self.squares)
        return np.asarray(np.sqrt(1 + leverage.clip(max=_MOST_LEVERAGE)))

    @cached_property
    def _components(self) -> Array:
        return np.ascontiguousarray(self.components, dtype=np.float64)


@dataclass(frozen=True)
class Condensed(Autoencoder):
    condensing: Condensing
    inner: Autoencoder

    def encode(self, vectors: Array) -> Array:
        return self.inner.encode(self.condensing.scores(vectors))

    def decode(self, codes: Array) -> Array:
        return self.condensing.expand(self.inner.decode(codes))

    def inflation(self, codes: Array) -> Array:
        return self.condensing.inflation(self.inner.decode(codes))

    def state(self) -> State:
        names = ("mean", "components", "ridges", "squares", "weights")
        return self.inner.state() | {PREFIX + n: getattr(self.condensing, n) for n in names}
