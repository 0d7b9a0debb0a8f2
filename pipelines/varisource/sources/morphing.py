"""The way from one profile to another, along which features travel and don't fade in and out."""

import numpy as np
from scipy.ndimage import gaussian_filter1d

from varisource.scans import Array

_MOST_POINTS = 400
_BLUR = 0.005  # of the profile's length
_STIFFNESS = 0.02  # the price of a step out of line, against the mean squared slope


def morph(x: Array, before: Array, after: Array, steps: int) -> Array:
    """(steps, points): each point goes straight to its match on the other profile."""
    even = np.linspace(x[0], x[-1], min(len(x), _MOST_POINTS))
    blur = max(_BLUR * len(even), 1)
    slopes = [
        gaussian_filter1d(np.gradient(np.interp(even, x, each)), blur, mode="nearest")
        for each in (before, after)
    ]
    lags = gaussian_filter1d(_lags(*slopes), blur, mode="nearest") * (even[1] - even[0])
    # What enters the view on the way comes from beyond either end.
    starts = np.concatenate([x[:-1] - np.ptp(x), x, x[1:] + np.ptp(x)])
    ends = np.maximum.accumulate(starts + np.interp(starts, even, lags))
    old, new = np.interp(starts, x, before), np.interp(ends, x, after)
    seen_before, seen_after = ((at >= x[0]) & (at <= x[-1]) for at in (starts, ends))
    both = seen_before & seen_after
    rise = np.interp(starts, starts[both], (new - old)[both]) if both.any() else new - old
    old = np.where(seen_before, old, new - rise)
    shares = np.linspace(0, 1, steps)
    return np.array([np.interp(x, starts + t * (ends - starts), old + t * rise) for t in shares])


def _lags(before: Array, after: Array) -> Array:
    """(points,): how many points further on each slope is found, by dynamic time warping.

    Slopes are matched since a change of level leaves them alone. Beyond its ends, `after` is
    unknown, and is taken to match as well as a profile without features would.
    """
    count, reach = len(before), len(before) // 3
    before, after = before - np.median(before), after - np.median(after)
    found = np.lib.stride_tricks.sliding_window_view(np.pad(after, reach), 2 * reach + 1)
    costs = (found - before[:, None]) ** 2
    price = _STIFFNESS * np.mean(before**2 + after**2)
    costs += price * np.abs(np.arange(-reach, reach + 1)) / count  # all else equal, it stays put
    ways = np.full((count, 3, 2 * reach + 1), np.inf)
    totals = costs[0]
    for row in range(1, count):
        ways[row, 0] = totals
        ways[row, 1, 1:] = totals[:-1] + price + costs[row, :-1]  # it takes in two points
        ways[row, 2, :-1] = totals[1:] + price
        totals = ways[row].min(axis=0) + costs[row]
    lags, choices = [int(totals.argmin())], ways.argmin(axis=1)
    for row in range(count - 1, 0, -1):
        lags.append(lags[-1] + (0, -1, 1)[choices[row, lags[-1]]])
    return np.asarray(np.subtract(lags[::-1], reach, dtype=float))
