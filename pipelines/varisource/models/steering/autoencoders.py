"""Any method's autoencoder, with some sources read straight off the scan, or with its codes mixed
anew."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from varisource.models.base import Autoencoder, Method, State
from varisource.models.basis import Basis, fill_dropouts
from varisource.models.compute import to_array
from varisource.scans import Array

_FARTHEST = 4.0  # standard deviations, beyond which the shape changes in proportion
_PARTS_PER_TERM = 25


@dataclass(frozen=True)
class Regression:
    """Codes that are linear in the vector, and shapes that are quadratic in the codes."""

    basis: Basis  # fills dropouts
    weights: Array  # (features, codes)
    fields: Array  # (terms, features)

    @classmethod
    def fit(cls, basis: Basis, weights: Array, filled: Array) -> tuple[Self, Array]:
        """With each part's leverage."""
        codes = (filled - to_array(basis.mean)) @ weights
        terms = _terms(codes / codes.std(axis=0))
        terms = terms[:, : max(1 + codes.shape[1], len(codes) // _PARTS_PER_TERM)]
        inverse = np.linalg.pinv(terms, rcond=1e-6)
        fields = inverse @ (filled - to_array(basis.mean))
        return cls(basis, weights / codes.std(axis=0), fields), (terms * inverse.T).sum(axis=1)

    def encode(self, vectors: Array) -> Array:
        return to_array(fill_dropouts(self.basis, vectors) - self.basis.mean) @ self.weights

    def decode(self, codes: Array) -> Array:
        return np.asarray(_terms(codes)[:, : len(self.fields)] @ self.fields)


def _terms(codes: Array) -> Array:
    first, second = np.triu_indices(codes.shape[1])
    near = codes.clip(-_FARTHEST, _FARTHEST)
    return np.column_stack([np.ones(len(codes)), codes, near[:, first] * near[:, second]])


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
    inner: Autoencoder
    readers: Array  # (codes, sources)

    @property
    def evenly_paced(self) -> bool:
        return self.inner.evenly_paced

    def encode(self, vectors: Array) -> Array:
        return np.asarray(self.inner.encode(vectors) @ self.readers)

    def explain(self, vectors: Array) -> tuple[Array, Array]:
        codes, residuals = self.inner.explain(vectors)
        return codes @ self.readers, residuals

    def decode(self, codes: Array) -> Array:
        return self.inner.decode(codes @ self._mixing)

    def state(self) -> State:
        return self.inner.state() | {"remixed.readers": self.readers}

    @cached_property
    def _mixing(self) -> Array:
        return np.asarray(np.linalg.inv(self.readers))


def load_steered(method: Method, state: State) -> Autoencoder:
    """The method's autoencoder, in whichever of these it was saved."""
    inner = dict(state)
    readers = inner.pop("remixed.readers", None)
    own = {
        n.removeprefix("regression."): inner.pop(n) for n in state if n.startswith("regression.")
    }
    autoencoder = method.load(inner)
    if own:
        regression = Regression(Basis.from_state(own), own["weights"], own["fields"])
        autoencoder = Regressed(regression, autoencoder)
    return autoencoder if readers is None else Remixed(autoencoder, readers)
