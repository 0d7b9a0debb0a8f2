"""Turning a method's codes into arc lengths, which are then scaled to each source's unit."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from varisource.errors import FitError
from varisource.models.base import Autoencoder
from varisource.scans import Array

_KNOTS = 129


@dataclass(frozen=True)
class ArcLengthScale:
    """Source s has the coordinate `arcs[s]` where the code `order[s]` is `knots[s]`.

    Between and beyond the knots the map is linear, so it never saturates.
    """

    order: Array  # (sources,)
    knots: Array  # (sources, knots), evenly spaced and ascending
    arcs: Array  # (sources, knots), strictly monotonic

    @classmethod
    def fit(cls, autoencoder: Autoencoder, codes: Array, even: Sequence[int] = ()) -> Self:
        """Walk each source's path with the others at their medians. The arcs are the root mean
        square of the vector's movement, and the source that moves it most comes first.
        The codes that `even` lists keep their own pace."""
        knots = np.linspace(codes.min(axis=0), codes.max(axis=0), _KNOTS, axis=1)
        arcs = np.zeros_like(knots)
        for source, positions in enumerate(knots):
            path = np.tile(np.median(codes, axis=0), (_KNOTS, 1))
            path[:, source] = positions
            steps = np.sqrt((np.diff(autoencoder.decode(path), axis=0) ** 2).mean(axis=1))
            if autoencoder.evenly_paced or source in even:
                steps[:] = np.median(np.interp(codes[:, source], positions[1:], steps))
            arcs[source, 1:] = np.maximum(steps, 1e-3 * steps.mean()).cumsum()
        supported = int((arcs[:, -1] > 1e-6 * arcs[:, -1].max()).sum())
        if supported < len(arcs):
            raise FitError(
                f"The parts vary in only {supported} of the {len(arcs)} sources. Ask for fewer."
            )
        coordinates = cls(np.arange(len(knots)), knots, arcs).coordinates(codes)
        order = np.argsort(-coordinates.std(axis=0), kind="stable")
        return cls(order, knots[order], (arcs - coordinates.mean(axis=0)[:, None])[order])

    def scaled(self, factors: Array) -> "ArcLengthScale":
        return ArcLengthScale(self.order, self.knots, self.arcs * factors[:, None])

    def reordered(self, order: Array) -> "ArcLengthScale":
        return ArcLengthScale(self.order[order], self.knots[order], self.arcs[order])

    def coordinates(self, codes: Array) -> Array:
        return np.column_stack(
            [
                _follow(codes[:, code], knots, arcs)
                for code, knots, arcs in zip(self.order, self.knots, self.arcs, strict=True)
            ]
        )

    def codes(self, coordinates: Array) -> Array:
        codes = np.empty_like(coordinates)
        for source, (knots, arcs) in enumerate(zip(self.knots, self.arcs, strict=True)):
            sign = np.sign(arcs[-1] - arcs[0])
            codes[:, self.order[source]] = _follow(
                sign * coordinates[:, source], sign * arcs, knots
            )
        return codes


def _follow(values: Array, given: Array, wanted: Array) -> Array:
    """Interpolate linearly, continuing along the first and last segments."""
    first, last = ((wanted[n + 1] - wanted[n]) / (given[n + 1] - given[n]) for n in (0, -2))
    beyond = first * np.minimum(values - given[0], 0) + last * np.maximum(values - given[-1], 0)
    return np.asarray(np.interp(values, given, wanted) + beyond)
