"""A curve against a window or an envelope that it must stay in."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from varisource.scans import Array
from varisource_schemas.capability import MAX_ENVELOPE_POINTS, Outline, Specification


@dataclass(frozen=True)
class Bound:
    """One limit, in straight pieces. `side` is 1 for an upper one, and -1 for a lower one."""

    side: int
    x: Array
    z: Array

    def at(self, x: Array) -> Array:
        return np.asarray(np.interp(x, self.x, self.z))


@dataclass(frozen=True)
class Excursion:
    """Where a curve lies furthest out, or else comes closest. As a float, it is the value that
    `specification.limits` are about."""

    specification: Specification
    x: float
    z: float
    limit: float
    side: int

    @property
    def beyond(self) -> float:
        return self.side * (self.z - self.limit)

    def __float__(self) -> float:
        low, high = self.specification.limits
        if self.specification.quantity == "window" and self.specification.middle is None:
            return float(self.z)
        assert low is None and high is not None
        return float(high + self.beyond)  # so that a reading on a limit is exactly on it


def bounds_of(specification: Specification) -> Iterator[Bound]:
    outlines = {-1: specification.lower, 1: specification.upper}
    if span := specification.span:
        levels = {-1: specification.low, 1: specification.high}
        outlines = {n: tuple((x, z) for x in span) for n, z in levels.items() if z is not None}
    for side, outline in outlines.items():
        if outline:
            yield Bound(side, *np.array(outline).T)


def outlines_around(
    curves: Sequence[tuple[Array, Array]], corners: Array, margin: float
) -> tuple[Outline, Outline]:
    """The lower and the upper one, `margin` clear of every curve (x, z) between the corners.

    Each corner clears the stretches on both its sides, which leaves a steep flank some play.
    """
    assert len(corners) <= MAX_ENVELOPE_POINTS
    outlines = []
    for side in (-1, 1):
        furthest = np.full(len(corners) + 1, -np.inf)  # before, between and after the corners
        for x, z in curves:
            inside = (x > corners[0]) & (x < corners[-1])
            np.maximum.at(furthest, np.searchsorted(corners, x[inside]), side * z[inside])
            at_corners = side * np.interp(corners, x, z)
            ends = np.maximum(at_corners[:-1], at_corners[1:])
            furthest[1:-1] = np.maximum(furthest[1:-1], ends)
        limits = side * (np.maximum(furthest[:-1], furthest[1:]) + margin)
        digits = 2 - int(np.floor(np.log10(margin)))
        outlines.append(tuple(zip(corners.tolist(), limits.round(digits).tolist(), strict=True)))
    return outlines[0], outlines[1]
