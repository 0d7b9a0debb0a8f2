"""The fitted default model, as it scores parts."""

from dataclasses import dataclass, fields
from functools import cached_property
from typing import Self

import numpy as np
from torch import Tensor

from varisource.models.auto.encoder import guess_codes
from varisource.models.auto.surface import Surface, nearest_anchor, project
from varisource.models.base import Autoencoder, State
from varisource.models.basis import Basis, View
from varisource.models.compute import to_array, to_tensor
from varisource.scans import Array

_STEPS = 25


@dataclass(frozen=True)
class ProjectingAutoencoder(Autoencoder):
    """The encoder guesses a part's codes, and projection on its valid points refines them.

    A part that then fits badly, or has dropouts, is also started from its nearest anchor.
    """

    basis: Basis
    encoder: list[Tensor]
    surface: Surface
    anchors: Tensor  # (anchors, sources)
    readers: Tensor  # (sources, sources): from the surface's own codes to the separated ones
    noise: float
    doubtful_misfit: float

    def encode(self, vectors: Array) -> Array:
        return to_array(self._locate_all(to_tensor(vectors))[0] @ self.readers)

    def explain(self, vectors: Array) -> tuple[Array, Array]:
        given = to_tensor(vectors)
        codes, points = self._locate_all(given)
        residuals = (given - self.basis.mean).addmm_(
            points * -self.basis.scale, self.basis.components
        )
        return to_array(codes @ self.readers), to_array(residuals)

    def decode(self, codes: Array) -> Array:
        return to_array(self.basis.expand(self.surface(to_tensor(codes) @ self._mixing)))

    def _locate_all(self, vectors: Tensor) -> tuple[Tensor, Tensor]:
        """The codes, and their points of the surface."""
        codes = vectors.new_empty(len(vectors), len(self.surface.reach))
        points = vectors.new_empty(len(vectors), len(self.surface.bias))
        for rows, view in self.basis.views(vectors):
            codes[rows], points[rows] = self._locate(view)
        return codes, points

    def _locate(self, view: View) -> tuple[Tensor, Tensor]:
        guess = guess_codes(self.encoder, self.basis.likely_scores(view))
        codes, points, misfits = self._project(
            view, guess.clamp(self.surface.low, self.surface.high)
        )
        again = ((misfits > self.doubtful_misfit) | (view.gram is not None)).nonzero()[:, 0]
        if len(again):
            start = self.anchors[nearest_anchor(view[again], self._anchor_points)]
            other, other_points, other_misfits = self._project(view[again], start)
            # Only a clear gain counts, so that rounding can't flip the choice.
            better = other_misfits < misfits[again] - 0.5 * self.noise
            codes[again[better]], points[again[better]] = other[better], other_points[better]
        return codes, points

    def _project(self, view: View, start: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        points = view.scores.new_zeros(view.scores.shape)
        codes, misfits = project(self.surface, view, start, self.noise, _STEPS, points)
        return codes, points, misfits

    def state(self) -> State:
        tensors = {f"surface.{f.name}": getattr(self.surface, f.name) for f in fields(Surface)}
        tensors |= {f"encoder.{index}": layer for index, layer in enumerate(self.encoder)}
        return (
            self.basis.state()
            | {name: to_array(tensor) for name, tensor in tensors.items()}
            | {"anchors": to_array(self.anchors), "readers": to_array(self.readers)}
            | {"tolerances": np.array([self.noise, self.doubtful_misfit])}
        )

    @classmethod
    def from_state(cls, state: State) -> Self:
        depth = sum(name.startswith("encoder.") for name in state)
        return cls(
            Basis.from_state(state, to_tensor),
            [to_tensor(state[f"encoder.{index}"]) for index in range(depth)],
            Surface(*(to_tensor(state[f"surface.{f.name}"]) for f in fields(Surface))),
            to_tensor(state["anchors"]),
            to_tensor(state.get("readers", np.eye(len(state["surface.reach"])))),  # not in format 2
            *state["tolerances"].tolist(),
        )

    @cached_property
    def _mixing(self) -> Tensor:
        return self.readers.inverse()

    @cached_property
    def _anchor_points(self) -> Tensor:
        return self.surface(self.anchors)
