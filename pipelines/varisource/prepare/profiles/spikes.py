"""Telling three things apart that look alike in one scan: a narrow feature that the parts share,
a stray spike of the sensor, and a small defect. The baseline shows what the first two are like."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import ndimage
from scipy.stats import binom, poisson

from varisource.numerics.tails import upper_limit
from varisource.scans import LARGEST_READING, Array

_RATE = 2e-4  # of good parts whose spikes pass each limit, beside the 27e-4 that are flagged
_SHARED_BY = 0.05  # of the parts, for each point that a feature wanders over; at most half
_WIDEST_WANDER = 0.125  # of the scan
_MARGIN = 1.25  # a height is taken against two noisy neighbours, often on a curve
_FEWEST_FOR_KINDS = 12  # fewer spikes may all be upward, or single, by chance


@dataclass(frozen=True)
class Candidates:
    """The readings of one scan that stand out from their neighbours. Each array is (readings,)."""

    readings: Array  # their indices in the scan
    points: Array  # the nearest point of the grid
    heights: Array  # over their neighbours, negative for a pit
    paired: Array  # whether the next or the last reading stands out the same way

    @classmethod
    def along(cls, x: Array, heights: Array, grid: Array) -> Self:
        """`heights` are 0 where nothing stands out. What is off the grid has the point -1."""
        at, signs = np.flatnonzero(heights), np.sign(np.concatenate([[0], heights, [0]]))
        points = np.rint(np.interp(x[at], grid, np.arange(len(grid)))).astype(int)
        points[(x[at] < 2 * grid[0] - grid[1]) | (x[at] > 2 * grid[-1] - grid[-2])] = -1
        paired = (signs[at] == signs[at + 1]) | (signs[at + 2] == signs[at + 1])
        return cls(at, points, heights[at].clip(-LARGEST_READING, LARGEST_READING), paired)

    @classmethod
    def joined(cls, scans: Sequence[Self]) -> Self:
        none = cls(*(np.empty(0, kind) for kind in (int, int, float, bool)))
        return cls(
            *map(np.concatenate, zip(*(vars(s).values() for s in (none, *scans)), strict=True))
        )

    def only(self, chosen: Array) -> Self:
        return type(self)(*(values[chosen] for values in vars(self).values()))

    @property
    def up(self) -> Array:
        return (self.heights > 0).astype(int)

    @property
    def count(self) -> float:
        """Of the spikes on the grid, with a pair as one."""
        return float((1 - self.paired / 2) @ (self.points >= 0))


@dataclass(frozen=True)
class UsualSpikes:
    """Each range of sizes is its lowest and highest, and both are 0 where nothing is usual."""

    feature_sizes: Array  # (down and up, points, 2): of what the parts share at each point
    stray_sizes: Array  # (down and up, single and paired, 2): of the sensor's spikes
    most_strays: Array  # (): in one scan

    @classmethod
    def fit(cls, found: Sequence[Candidates], n_parts: int, n_points: int) -> Self:
        """`found` is of those among `n_parts` good parts that have any candidates."""
        found = [each.only(each.points >= 0) for each in found]
        every = Candidates.joined(found)
        sides = (every.only(every.up == up) for up in (0, 1))
        features = np.array([_feature_sizes(side, n_parts, n_points) for side in sides])
        shared = cls(features, np.empty(0), np.empty(0))
        counts = np.zeros(n_parts)
        counts[: len(found)] = [shared.strays(each).count for each in found]
        bursts = upper_limit(counts, _RATE) if n_parts > 1 else 0
        most = max(counts.max(), poisson.isf(_RATE, counts.mean()), bursts)
        return cls(
            features, _stray_sizes(shared.strays(every), n_parts, n_points), np.array(float(most))
        )

    def fits(self, n_points: int) -> bool:
        shapes = self.feature_sizes.shape, self.stray_sizes.shape, self.most_strays.shape
        return shapes == ((2, n_points, 2), (2, 2, 2), ())

    def strays(self, found: Candidates) -> Candidates:
        """Those that are no feature of the baseline's parts."""
        shared = _within(found.heights, self.feature_sizes[found.up, found.points])
        return found.only(~shared | (found.points < 0))

    def unusual(self, strays: Candidates) -> Candidates:
        """Those of one scan that the sensor doesn't explain: by size, side, width or number."""
        usual = _within(strays.heights, self.stray_sizes[strays.up, strays.paired.astype(int)])
        return strays.only(~usual | (strays.count > self.most_strays))


def _within(heights: Array, ranges: Array) -> Array:
    return np.asarray((np.abs(heights) >= ranges[:, 0]) & (np.abs(heights) <= ranges[:, 1]))


def _feature_sizes(side: Candidates, n_parts: int, n_points: int) -> Array:
    """(points, 2). A feature is where far more parts stand out than stray spikes would explain."""
    counts = np.bincount(side.points, minlength=n_points)
    by_chance = counts.clip(max=np.median(counts) + _SHARED_BY * n_parts / 2).mean()
    shared, width = np.zeros(n_points, bool), 1
    while width <= max(_WIDEST_WANDER * n_points, 1):
        near = np.rint(
            width * ndimage.uniform_filter1d(counts * ~shared * 1.0, width, mode="constant")
        )
        least = min(_SHARED_BY * width, 0.5) * n_parts
        crowded = (near >= least) & (near > poisson.isf(0.01 / n_points, by_chance * width))
        for (run,) in ndimage.find_objects(ndimage.label(crowded)[0]):
            # One that wanders goes as far again now and then.
            reach = (run.stop - run.start + width) // 2
            shared[max(run.start - reach, 0) : run.stop + reach] = True
        width *= 3
    ranges = np.zeros((n_points, 2))
    for (run,) in ndimage.find_objects(ndimage.label(shared)[0]):
        sizes = np.sort(np.abs(side.heights[(side.points >= run.start) & (side.points < run.stop)]))
        strays = int(min(np.median(counts) * (run.stop - run.start), len(sizes) / 4))
        ranges[run] = sizes[strays] / _MARGIN, sizes[-1 - strays] * _MARGIN
    return ranges


def _stray_sizes(strays: Candidates, n_parts: int, n_points: int) -> Array:
    """(2, 2, 2). All kinds share one range, since a baseline may have few spikes."""
    ranges, sizes = np.zeros((2, 2, 2)), np.abs(strays.heights)
    if not len(sizes):
        return ranges
    seen = np.full((2, 2), strays.count < _FEWEST_FOR_KINDS)
    seen[strays.up, strays.paired.astype(int)] = True
    # Single spikes fall side by side now and then.
    seen[:, 1] |= (np.bincount(strays.up, minlength=2) / n_parts) ** 2 / n_points > _RATE
    low = sizes.min() / _MARGIN
    if len(sizes) > 1:
        low = min(low, np.exp(-upper_limit(-np.log(sizes), _RATE * n_parts / len(sizes))))
    ranges[seen] = low, largest_usual(sizes, n_parts)
    # Beside a step, a spike can make its neighbour stand out the other way. That says nothing of
    # the sensor, so a side that is far rarer than the other has only the sizes that it has shown.
    for up in 0, 1:
        if len(own := sizes[strays.up == up]) and binom.cdf(len(own), len(sizes), 0.5) < _RATE:
            ranges[up, seen[up]] = own.min() / _MARGIN, own.max() * _MARGIN
    return ranges


def largest_usual(sizes: Array, n_parts: int) -> float:
    """A limit for what only some of `n_parts` good parts have, from the `sizes` that they had."""
    tail = upper_limit(sizes, _RATE * n_parts / len(sizes)) if len(sizes) > 1 else 0.0
    return max(tail, float(sizes.max(initial=0)) * _MARGIN)
