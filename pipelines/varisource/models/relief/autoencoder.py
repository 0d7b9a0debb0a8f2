"""A fitted relief, as it scores parts."""

from dataclasses import dataclass, fields
from functools import cached_property
from typing import Self

import numpy as np

from varisource.models.arrays import batches
from varisource.models.auto.template import project, project_again
from varisource.models.base import Autoencoder, State
from varisource.models.relief.template import Relief
from varisource.scans import Array

_STEPS = 12
_SETTLED = 50  # a step's gain, in variances of a reading
_FAR_OUT = (-12, -9, -6, -3, 3, 6, 9, 12)  # standard deviations


@dataclass(frozen=True)
class ReliefAutoencoder(Autoencoder):
    """A linear reading guesses a part's codes, and projection on its valid points refines them.
    A part that then fits badly is also started far out on the source that suits it best."""

    relief: Relief
    doubtful_misfit: float

    @property
    def evenly_paced(self) -> bool:
        return True

    def encode(self, vectors: Array) -> Array:
        return self.explain(vectors)[0]

    def explain(self, vectors: Array) -> tuple[Array, Array]:
        (typical, readers), vectors = self._linear, vectors * self.relief.weights
        offsets, settled = np.nan_to_num(vectors - typical), _SETTLED / len(typical)
        found = project(self.relief, vectors, offsets @ readers, _STEPS, settled)

        def start_of(rows: Array) -> Array:
            anchors, changes = self._anchors
            sizes = np.isfinite(vectors[rows]) @ np.square(changes).T
            return np.asarray(anchors[(sizes - 2 * offsets[rows] @ changes.T).argmin(axis=1)])

        codes, residuals = project_again(
            self.relief, vectors, found, self.doubtful_misfit, start_of, _STEPS, settled
        )
        return codes, residuals / self.relief.weights

    def decode(self, codes: Array) -> Array:
        shapes = np.empty((len(codes), self.relief.n_points))
        for rows in batches(len(codes), shapes, self.relief.n_points):
            shapes[rows] = self.relief(codes[rows]) / self.relief.weights
        return shapes

    def state(self) -> State:
        own = {f"relief.{each.name}": getattr(self.relief, each.name) for each in fields(Relief)}
        return own | {"doubtful_misfit": np.array(self.doubtful_misfit)}

    @classmethod
    def from_state(cls, state: State) -> Self:
        relief = Relief(*(state[f"relief.{each.name}"] for each in fields(Relief)))
        return cls(relief, float(state["doubtful_misfit"]))

    @cached_property
    def _linear(self) -> tuple[Array, Array]:
        typical, tangents = self.relief.with_tangents(np.zeros((1, len(self.relief.moves))))
        return typical[0], np.linalg.pinv(tangents[0])

    @cached_property
    def _anchors(self) -> tuple[Array, Array]:
        anchors = np.vstack([far * np.eye(len(self.relief.moves)) for far in _FAR_OUT])
        return anchors, self.decode(anchors) * self.relief.weights - self._linear[0]
