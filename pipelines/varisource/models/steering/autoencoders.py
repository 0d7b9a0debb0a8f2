"""Any method's autoencoder, with some sources read straight off the scan, or with its codes mixed
anew."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

import numpy as np

from varisource.models.base import Autoencoder, State
from varisource.models.basis import Basis
from varisource.scans import Array

_FARTHEST = 4.0  # standard deviations, beyond which the shape changes in proportion
_PARTS_PER_TERM = 25
_UNLIKE = 4.0  # times the noise of a whole part


@dataclass(frozen=True)
class Regression:
    """Codes that are linear in the principal components, and shapes that are quadratic in them."""

    basis: Basis
    weights: Array  # (components, codes)
    fields: Array  # (terms, features)

    @classmethod
    def fit(cls, basis: Basis, weights: Array, filled: Array) -> tuple[Self, Array]:
        """`weights` give codes with a variance of 1. Also returns each part's leverage."""
        terms = _terms(cls(basis, weights, np.empty(0)).encode(filled))
        terms = terms[:, : max(1 + weights.shape[1], len(terms) // _PARTS_PER_TERM)]
        inverse = np.linalg.pinv(terms, rcond=1e-6)
        fields = inverse @ (filled - basis.mean)
        return cls(basis, weights, fields), (terms * inverse.T).sum(axis=1)

    def encode(self, vectors: Array) -> Array:
        """A part unlike any in the baseline would swamp the faint components, so they count for
        less, as if as much that is new lay within the basis as beyond it."""
        basis, mean = self.basis, self.basis.mean
        if np.isnan(vectors).any():
            vectors = basis.fill(vectors.astype(np.float64))
        centred = (vectors - mean) / float(basis.scale)
        scores, variances = centred @ basis.components.T, basis.variances
        beyond = np.square(centred).sum(axis=1) - np.square(scores).sum(axis=1)
        new = (beyond - _UNLIKE * float(basis.noise) * len(mean)).clip(min=0) / len(variances)
        return np.asarray(scores / (1 + new[:, None] / variances.clip(min=1e-30)) @ self.weights)

    def decode(self, codes: Array) -> Array:
        return np.asarray(_terms(codes)[:, : len(self.fields)] @ self.fields)


def _terms(codes: Array) -> Array:
    return np.column_stack([np.ones(len(codes)), codes, products(codes)])


def products(codes: Array) -> Array:
    """(parts, pairs), of standardised codes."""
    first, second = np.triu_indices(codes.shape[1])
    near = codes.clip(-_FARTHEST, _FARTHEST)
    return np.asarray(near[:, first] * near[:, second])


@dataclass(frozen=True)
class Regressed(Autoencoder):
    """The first codes are a regression's, and the inner model explains what that leaves."""

    regression: Regression
    inner: Autoencoder

    @property
    def evenly_paced(self) -> bool:
        return self.inner.evenly_paced

    def encode(self, vectors: Array) -> Array:
        return self.explain(vectors)[0]

    def explain(self, vectors: Array) -> tuple[Array, Array]:
        read = self.regression.encode(vectors)
        codes, residuals = self.inner.explain(vectors - self.regression.decode(read))
        return np.hstack([read, codes]), residuals

    def decode(self, codes: Array) -> Array:
        read, own = np.hsplit(codes, [self.regression.weights.shape[1]])
        return np.asarray(self.regression.decode(read) + self.inner.decode(own))

    def state(self) -> State:
        fitted = self.regression
        own = fitted.basis.state() | {"weights": fitted.weights, "fields": fitted.fields}
        return self.inner.state() | {f"regression.{name}": values for name, values in own.items()}


@dataclass(frozen=True)
class Remixed(Autoencoder):
    """The inner model's codes mixed, each less what some products of larger ones have added."""

    inner: Autoencoder
    readers: Array  # (codes, sources)
    middle: Array = field(default_factory=lambda: np.empty(0))  # (sources,)
    bends: Array = field(default_factory=lambda: np.empty(0))  # (pairs, sources), if there are any

    def sources(self, codes: Array) -> Array:
        mixed = codes @ self.readers
        return np.asarray(mixed - self._bend(mixed))

    @property
    def evenly_paced(self) -> bool:
        return self.inner.evenly_paced

    def encode(self, vectors: Array) -> Array:
        return self.sources(self.inner.encode(vectors))

    def explain(self, vectors: Array) -> tuple[Array, Array]:
        codes, residuals = self.inner.explain(vectors)
        return self.sources(codes), residuals

    def decode(self, codes: Array) -> Array:
        mixed = codes
        for _ in codes.T:  # each round settles the next smaller source
            mixed = codes + self._bend(mixed)
        return self.inner.decode(mixed @ self._mixing)

    def state(self) -> State:
        return self.inner.state() | {
            f"remixed.{n}": getattr(self, n) for n in ("readers", "middle", "bends")
        }

    def _bend(self, mixed: Array) -> Array | float:
        return products(mixed - self.middle) @ self.bends if self.bends.size else 0.0

    @cached_property
    def _mixing(self) -> Array:
        return np.asarray(np.linalg.inv(self.readers))
