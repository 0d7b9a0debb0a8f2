"""A fitted template, as it scores parts."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from varisource.models.arrays import batches
from varisource.models.auto.encoder import guess_codes
from varisource.models.auto.template import Template, Templates, project, project_again, terms
from varisource.models.base import Autoencoder, State
from varisource.models.basis import Basis
from varisource.scans import Array

_STEPS = 12
_GUESSED_UP_TO = 4.0  # standard deviations
_ARRAYS = ("n_points", "heights", "moves", "factors")


@dataclass(frozen=True)
class TemplateAutoencoder(Autoencoder):
    """The encoder guesses a part's codes, and projection on its valid points refines them.

    A part that then fits badly is also started from its nearest anchor. The anchors reach far
    beyond the baseline, where the encoder has seen nothing.
    """

    basis: Basis  # what the encoder reads
    encoder: list[Array]
    template: Templates
    length: Array  # (terms, ragged channels): the values that follow the heights
    anchors: Array  # (anchors, sources)
    doubtful_misfit: float

    @property
    def evenly_paced(self) -> bool:
        return True

    def encode(self, vectors: Array) -> Array:
        return self.explain(vectors)[0]

    def explain(self, vectors: Array) -> tuple[Array, Array]:
        weights, offsets = self._reading
        scores = vectors @ weights - offsets
        if (gappy := np.isnan(scores[:, 0])).any():
            scores[gappy] = self.basis.fill(vectors[gappy].astype(np.float64)) @ weights - offsets
        guess = guess_codes(self.encoder, scores).clip(-_GUESSED_UP_TO, _GUESSED_UP_TO)
        scans = vectors[:, : self.template.n_points].astype(np.float64, copy=False)
        found = project(self.template, scans, guess, _STEPS)

        def start_of(rows: Array) -> Array:
            return self._nearest_anchors(scans[rows])

        codes, residuals = project_again(
            self.template, scans, found, self.doubtful_misfit, start_of, _STEPS
        )
        if self.length.size:
            residuals = np.hstack([residuals, vectors[:, scans.shape[1] :] - self._lengths(codes)])
        return codes, residuals

    def decode(self, codes: Array) -> Array:
        shapes, n_points = np.empty((len(codes), len(self.basis.mean))), self.template.n_points
        for rows in batches(len(codes), shapes, self.template.widest):
            shapes[rows, :n_points] = self.template(codes[rows])
        if self.length.size:
            shapes[:, n_points:] = self._lengths(codes)
        return shapes

    def state(self) -> State:
        return (
            self.basis.state()
            | {f"encoder.{index}": layer for index, layer in enumerate(self.encoder)}
            | {
                f"template.{n}.{name}": np.asarray(getattr(own, name))
                for n, own in enumerate(self.template.members)
                for name in _ARRAYS
            }
            | {"length": self.length, "anchors": self.anchors}
            | {"doubtful_misfit": np.array(self.doubtful_misfit)}
        )

    @classmethod
    def from_state(cls, state: State) -> Self:
        depth = sum(name.startswith("encoder.") for name in state)
        count = sum(name.endswith(".moves") for name in state)
        members = ([state[f"template.{n}.{name}"] for name in _ARRAYS] for n in range(count))
        return cls(
            Basis.from_state(state, np.asarray),
            [state[f"encoder.{index}"] for index in range(depth)],
            Templates([Template(int(n_points), *arrays) for n_points, *arrays in members]),
            state["length"],
            state["anchors"],
            float(state["doubtful_misfit"]),
        )

    def _lengths(self, codes: Array) -> Array:
        return np.asarray(terms(codes, self.template.factors) @ self.length)

    def _nearest_anchors(self, scans: Array) -> Array:
        """By the valid points, each about its scan's mean, which projection finds in one step."""
        shapes, valid = self._anchor_shapes, np.isfinite(scans).astype(float)
        centred = np.nan_to_num(scans - np.nanmean(scans, axis=1, keepdims=True))
        sizes = valid @ (shapes**2).T - (valid @ shapes.T) ** 2 / valid.sum(axis=1, keepdims=True)
        return np.asarray(self.anchors[(sizes - 2 * centred @ shapes.T).argmin(axis=1)])

    @cached_property
    def _anchor_shapes(self) -> Array:
        shapes = self.template(self.anchors)
        return np.asarray(shapes - shapes.mean())

    @cached_property
    def _reading(self) -> tuple[Array, Array]:
        weights = self.basis.components.T / self.basis.scale
        return weights, self.basis.mean @ weights
