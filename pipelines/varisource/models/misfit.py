"""A fitted model, corrected for a level of the process that its baseline never showed."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from varisource.models.base import Autoencoder, Fit, State, Unseen
from varisource.numerics.batching import Rows, SpilledTable, batches
from varisource.scans import Array

_FARTHEST = 5.0  # standard deviations, beyond which the correction stays as it is
_PARTS_PER_TERM = 5
_WORTH_A_TERM = 1.5  # times what noise alone would give it


@dataclass(frozen=True)
class Corrected(Autoencoder):
    """The codes are the inner model's. Its shapes gain a quadratic in those."""

    inner: Autoencoder
    centre: Array  # (sources,)
    spread: Array  # (sources,)
    factors: Array  # (terms, 2): the codes in each term; one past the last stands for 1
    fields: Array  # (terms, features)

    def encode(self, vectors: Array) -> Array:
        return self.inner.encode(vectors)

    def decode(self, codes: Array) -> Array:
        return np.asarray(self.inner.decode(codes) + self.terms(codes) @ self.fields)

    def explain(self, vectors: Array) -> tuple[Array, Array]:
        codes, residuals = self.inner.explain(vectors)
        return codes, residuals - self.terms(codes) @ self.fields

    def inflation(self, codes: Array) -> Array:
        return self.inner.inflation(codes)

    def state(self) -> State:
        """Without the inner model's."""
        return {name: value for name, value in vars(self).items() if name != "inner"}

    def terms(self, codes: Array) -> Array:
        sigmas = ((codes - self.centre) / self.spread).clip(-_FARTHEST, _FARTHEST)
        return np.asarray(np.column_stack([sigmas, np.ones(len(codes))])[:, self.factors].prod(2))

    @classmethod
    def blank(cls, inner: Autoencoder, codes: Array) -> Self:
        """With the constant first, then the linear terms, then the products."""
        pairs = np.column_stack(np.triu_indices(codes.shape[1] + 1))
        pairs = pairs[np.argsort(-(pairs == codes.shape[1]).sum(axis=1), kind="stable")]
        factors = pairs[: len(codes) // _PARTS_PER_TERM]
        return cls(inner, codes.mean(axis=0), codes.std(axis=0), factors, np.empty(0))


def fit_correction(inner: Autoencoder, vectors: Rows, codes: Array) -> Fit:
    """Regress the residuals on the terms that they clearly follow. Each part's held-out residual
    is that of the regression without it, which its leverage gives."""
    blank, pieces = Corrected.blank(inner, codes), batches(*vectors.shape)
    terms = blank.terms(codes)
    basis = np.linalg.qr(terms).Q
    loadings = np.zeros((terms.shape[1], vectors.shape[1]))
    squares, counts = np.zeros((2, vectors.shape[1]))
    for rows in pieces:
        left = vectors[rows] - inner.decode(codes[rows])
        loadings += basis[rows].T @ np.nan_to_num(left)
        squares, counts = squares + np.nansum(left**2, axis=0), counts + np.isfinite(left).sum(0)
    noise = (squares - np.square(loadings).sum(axis=0)).sum() / (len(codes) - len(loadings))
    kept = np.square(loadings).sum(axis=1) > _WORTH_A_TERM * noise
    basis, loadings = basis[:, kept], loadings[kept] * len(codes) / counts.clip(min=1)
    fields = np.linalg.lstsq(terms, basis)[0] @ loadings
    corrected = Corrected(inner, blank.centre, blank.spread, blank.factors, fields)

    held_out, leverage = SpilledTable(vectors.shape[1]), np.square(basis).sum(axis=1, keepdims=True)
    for rows in pieces:
        held_out.append((vectors[rows] - corrected.decode(codes[rows])) / (1 - leverage[rows]))
    everyone = np.arange(len(codes))
    return Fit(corrected, Unseen(everyone, codes, Rows(held_out, everyone)))
