"""A surface seen as profiles again, for what only the order of the points can tell."""

import numpy as np
import torch
from torch import Tensor

from varisource.models.auto.candidate import Candidate
from varisource.models.auto.separation import Geometry
from varisource.models.basis import Basis
from varisource.models.compute import to_array, to_tensor
from varisource.models.movements import KINDS, Movements, decompose
from varisource.scans import Array

_MOST_POINTS = 256
_MAPPED_PARTS = 100
FEWEST_PROFILE_POINTS = 16


class Outline:
    """The basis on a coarse grid, which is enough to tell a shift from a change of height."""

    def __init__(self, basis: Basis, x: Array, places: Array | None) -> None:
        self._places = None
        if places is not None:
            self._places = basis.components @ to_tensor(places, basis.components.device)
        self.is_profile = len(x) >= FEWEST_PROFILE_POINTS
        if not self.is_profile:
            return
        starts = np.arange(0, len(x), -(-len(x) // _MOST_POINTS))
        sizes = np.diff(starts, append=len(x))
        rows = to_array(torch.vstack([basis.mean / basis.scale, basis.components]))[:, : len(x)]
        coarse = (
            np.add.reduceat(np.vstack([x, rows * np.sqrt(sizes.mean())]), starts, axis=1) / sizes
        )
        self._x, self._mean, self._components = coarse[0], coarse[1], coarse[2:]

    def geometry(self, candidate: Candidate) -> Geometry:
        points, tangents = candidate.surface.with_tangents(candidate.codes)
        metric = tangents @ tangents.mT
        if not self.is_profile:
            return Geometry(
                candidate.codes,
                metric,
                None,
                None if self._places is None else tangents[:_MAPPED_PARTS] @ self._places,
            )
        found = self._movements(points, tangents)
        squares, directions = np.linalg.eigh(found.rest @ found.rest.mT)
        moves = np.concatenate([found.sizes, directions * np.sqrt(squares.clip(0))[:, None]], 2)
        return Geometry(candidate.codes, metric, to_tensor(moves, metric.device))

    def carry(self, spine: Candidate, residuals: Tensor, count: int) -> Tensor:
        """(parts, count): the principal scores of the residuals, once each is moved back by its
        part's shift along `spine`. Causes that travel with a feature then stand still."""
        codes, order = spine.codes[:, 0].sort()
        amounts = self._movements(*spine.surface.with_tangents(codes[:, None])).amounts
        steps = to_array(codes.diff(prepend=codes[:1]))
        shifts = (amounts[:, 0, KINDS.index("shift")] * steps).cumsum()
        shifts -= np.median(shifts)
        profiles = to_array(residuals[order]) @ self._components
        still = [
            np.interp(self._x + shift, self._x, profile, left=0, right=0)
            for shift, profile in zip(shifts, profiles, strict=True)
        ]
        moved = to_tensor(np.array(still), codes.device)[order.argsort()]
        return moved @ torch.linalg.eigh(moved.T @ moved)[1][:, -count:]  # type: ignore[no-any-return]

    def _movements(self, points: Tensor, tangents: Tensor) -> Movements:
        shapes = self._mean + to_array(points) @ self._components
        return decompose(self._x, shapes, to_array(tangents) @ self._components)
