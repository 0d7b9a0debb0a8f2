"""Reindexing a profile by arc length: Howard (2016), section 3.4.

As a recipe step, residuals are measured on the reindexed profile, and so include sideways movement.
Arc length crosses a dropout in a straight line, so `reindexed-pca`, which fills dropouts first,
copes better with long gaps.
"""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from varisource.errors import FitError
from varisource.prepare.profiles.change_points import find_change_points
from varisource.scans import Array

MIN_POINTS = 12


@dataclass(frozen=True)
class Reindexing:
    """A reindexed profile holds the heights of M points at equal steps of arc length between its
    change points, then their positions, then M/4 heights evenly along each flank.

    Positions are in the unit of height, with the whole of `x` as long as `height_range`.
    Values that follow the M heights, such as a curve's length, pass through at the end.
    """

    x: Array  # (M,)
    height_range: Array  # (2,): the baseline's lowest and highest

    def forward(self, vectors: Array) -> Array:
        """(parts, M + others) to (parts, reindexed + others), with the same share missing."""
        count, across = len(self.x), self._across
        heights = vectors[:, :count].copy()
        gaps = np.isnan(heights)
        usable = np.flatnonzero((~gaps).sum(axis=1) > 1)
        for row in usable[gaps[usable].any(axis=1)]:
            heights[row] = np.interp(across, across[~gaps[row]], heights[row, ~gaps[row]])
        change_points = across[-1] * find_change_points(across / across[-1], heights[usable])

        reindexed = np.full((len(vectors), self._size), np.nan)
        for row, (first, last) in zip(usable, change_points, strict=True):
            bead = _even_arc_steps(across, heights[row], first, last)
            places = np.concatenate([bead, bead, self._flanks(first, last)])
            reindexed[row] = np.interp(places, across, heights[row])
            reindexed[row, count : 2 * count] = bead
            if gaps[row].any():
                reindexed[row, _least_supported(places, across, gaps[row])] = np.nan
        return np.hstack([reindexed, vectors[:, count:]])

    def backward(self, vectors: Array) -> Array:
        """Back to heights at `x`, by linear interpolation. Dropouts stay dropouts."""
        count, across = len(self.x), self._across
        heights = np.full((len(vectors), count), np.nan)
        index = np.arange(count)
        for row, vector in enumerate(vectors[:, : self._size]):
            bead = vector[count : 2 * count]
            if not (known := ~np.isnan(bead)).any():
                continue
            bead = np.maximum.accumulate(np.interp(index, index[known], bead[known]))
            flanks, half = self._flanks(bead[0], bead[-1]), self._flank_points
            sides = vector[2 * count :]
            heights[row] = np.interp(
                across,
                np.concatenate([flanks[:half], bead, flanks[half:]]),
                np.concatenate([sides[:half], vector[:count], sides[half:]]),
            )
        return np.hstack([heights, vectors[:, self._size :]])

    @property
    def _across(self) -> Array:
        span = self.height_range[1] - self.height_range[0]
        return np.asarray(span * (self.x - self.x[0]) / (self.x[-1] - self.x[0]))

    @property
    def _flank_points(self) -> int:
        return len(self.x) // 4

    @property
    def _size(self) -> int:
        return 2 * (len(self.x) + self._flank_points)

    def _flanks(self, first: float, last: float) -> Array:
        steps = np.arange(self._flank_points) / self._flank_points
        start, end = min(0, first), max(self.height_range[1] - self.height_range[0], last)
        left, right = start + (first - start) * steps, end - (end - last) * steps[::-1]
        return np.concatenate([left, right])


def require_points(count: int) -> None:
    if count < MIN_POINTS:
        raise FitError(
            f"Reindexing needs profiles of at least {MIN_POINTS} points, and these have {count}. "
            "Fit them without it."
        )


def height_range(heights: Array) -> Array:
    """(2,): the typical lowest and highest reading of `heights` (parts, points)."""
    ends = np.column_stack([np.fmin.reduce(heights, axis=1), np.fmax.reduce(heights, axis=1)])
    low, high = np.nanmedian(ends, axis=0)
    return np.array([low, high] if high > low else [0.0, 1.0])


def _even_arc_steps(across: Array, heights: Array, first: float, last: float) -> Array:
    """Eq. 3.1 to 3.4: the positions of M points at equal steps along the measured polyline."""
    corners = np.concatenate([[first], across[(across > first) & (across < last)], [last]])
    segments = np.hypot(np.diff(corners), np.diff(np.interp(corners, across, heights)))
    arc = np.concatenate([[0], segments.cumsum()])
    return np.asarray(np.interp(np.arange(len(across)) * arc[-1] / (len(across) - 1), arc, corners))


def _least_supported(places: Array, across: Array, gaps: Array) -> Array:
    """The rows of `places` that lie deepest in the `gaps`, or else nearest to them."""
    points = places[:, None]
    depth = KDTree(across[~gaps, None]).query(points)[0]
    depth -= KDTree(across[gaps, None]).query(points)[0]
    return np.argsort(-depth, kind="stable")[: round(gaps.mean() * len(places))]
