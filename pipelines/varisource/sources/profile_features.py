"""What kind of feature a stretch of a profile holds, where, and how wide it is."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.signal import find_peaks

from varisource.scans import Array

PROMINENT = 0.15  # of the outline's range
_FLAT = 0.5  # the width at 95% of the height over that at half, which is 0.36 for a half circle


@dataclass(frozen=True)
class Feature:
    name: str  # peak, plateau, dip, gap, rise, fall or bend; a section holds more than one
    at: float
    width: float  # at half height, or else from 10% to 90% of the way
    stands_alone: bool = False  # it ends at the height at which it began


def feature_of(x: Array, outline: Array) -> Feature:
    """`outline` (points,) is the feature's height above its base."""
    slopes = np.gradient(outline)
    if slopes[0] == 0 and abs(slopes[-1]) > np.abs(slopes).max() / 2:
        return replace(_passage(x, slopes), name="bend")
    least = PROMINENT * np.ptp(outline)
    peaks, dips = (len(find_peaks(side * outline, prominence=least)[0]) for side in (1, -1))
    if peaks + dips != 1:
        return replace(_passage(x, outline), name="section") if peaks else _passage(x, outline)
    top, half = (_crossings(x, outline if peaks else -outline, share) for share in (0.95, 0.5))
    flat = np.ptp(top) > _FLAT * np.ptp(half)
    name = ("plateau" if flat else "peak") if peaks else ("gap" if flat else "dip")
    return Feature(name, float(top.mean()), np.ptp(half), abs(outline[-1] - outline[0]) < least)


def _passage(x: Array, outline: Array) -> Feature:
    way = np.append(0, np.abs(np.diff(outline)).cumsum())
    first, middle, last = np.interp(way[-1] * np.array([0.1, 0.5, 0.9]), way, x)
    return Feature("rise" if outline[-1] > outline[0] else "fall", middle, last - first)


def _crossings(x: Array, peak: Array, share: float) -> Array:
    """Where each flank first reaches this share of its own height."""
    top, found = int(peak.argmax()), []
    for flank in (slice(top + 1), slice(None, top - 1, -1)):
        reached = np.maximum.accumulate(peak[flank])
        found.append(np.interp(reached[0] + share * np.ptp(reached), reached, x[flank]))
    return np.array(found)
