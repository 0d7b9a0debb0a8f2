"""What can be done to one profile. Positions `x` ascend, and NaN in `z` is no reading."""

from collections.abc import Iterable

import numpy as np
from scipy import ndimage, signal

from varisource.scans import LARGEST_READING, Array
from varisource_schemas.recipe import Levelling

DATUM_SHARE = 0.1  # of a profile, at each end
_SPIKE_SIGMAS = 6
_MAX_SHIFT_SHARE = 0.3


def resample(x: Array, z: Array, grid: Array, max_gap: float) -> Array:
    """Interpolate onto `grid`, but never across a dropout or a gap in x wider than `max_gap`."""
    if len(x) < 2:
        return np.full(len(grid), np.nan)
    right = np.searchsorted(x, grid).clip(1, len(x) - 1)
    left = right - 1
    gap = x[right] - x[left]
    along = (grid - x[left]) / np.where(gap > 0, gap, np.inf)
    values = z[left] + along * (z[right] - z[left])
    values[(gap > max_gap) | (along < 0) | (along > 1)] = np.nan
    # Positions that were rounded on export still count as the same point.
    snap = 0.01 * np.minimum(gap, max_gap)
    for side in (left, right):
        values = np.where(np.abs(grid - x[side]) <= snap, z[side], values)
    return np.asarray(values)


def average_repeats(x: Array, z: Array) -> tuple[Array, Array]:
    """One reading for each position."""
    if np.diff(x).all():
        return x, z
    positions, place = np.unique(x, return_inverse=True)
    known = ~np.isnan(z)
    with np.errstate(invalid="ignore"):
        return positions, np.bincount(place, np.where(known, z, 0)) / np.bincount(place, known)


def spike_heights(z: Array) -> Array:
    """For runs of one or two readings that stand far from the median of their neighbours: how far
    each lies above the line between those neighbours. All other readings get 0."""
    heights, valid = np.zeros(len(z)), np.flatnonzero(~np.isnan(z))
    if len(valid) < 7:
        return heights
    z = z[valid]
    steps = np.abs(np.diff(z))
    bends = np.sort(np.abs(np.diff(z, 2)))  # np.median alone would take a quarter of the time
    noise = (bends[len(bends) // 2] + bends[~(len(bends) // 2)]) / 2 / (0.6745 * np.sqrt(6))
    # A steep flank or a sharp peak leaves its running median by about one local step.
    slope = ndimage.median_filter(steps, 9, mode="mirror")
    slope = np.append(slope, slope[-1])
    distance = np.abs(z - ndimage.median_filter(z, 5, mode="mirror"))
    far = distance > _SPIKE_SIGMAS * noise + 2.5 * slope
    if far.any() and not far.all():
        heights[valid[far]] = z[far] - np.interp(valid[far], valid[~far], z[~far])
    return heights


def resolution(curves: Iterable[Array]) -> float:
    """The step to which readings are rounded, or next to nothing if they are not."""
    readings = np.concatenate([z[np.abs(z) < LARGEST_READING] for z in curves])
    steps = np.diff(np.unique(readings))
    return float(np.median(steps)) if len(steps) else 0.0


def level(x: Array, z: Array, how: Levelling) -> Array:
    """Bring the outer tenths of the profile to zero, so that a feature between can't tilt it."""
    valid = np.flatnonzero(~np.isnan(z))
    if how == "none" or len(valid) < 2:
        return z
    count = max(1, round(DATUM_SHARE * len(valid)))
    ends = np.stack([valid[:count], valid[-count:]])
    (x_left, x_right), (z_left, z_right) = x[ends].mean(axis=1), z[ends].mean(axis=1)
    if how == "offset":
        return np.asarray(z - (z_left + z_right) / 2)
    return np.asarray(z - z_left - (x - x_left) * (z_right - z_left) / (x_right - x_left))


def find_shift(z: Array, reference: Array) -> float:
    """How many samples `z` lies to the right of `reference`, both on one even grid."""
    here, there = ~np.isnan(z), ~np.isnan(reference)
    if here.sum() < 3:
        return 0.0
    centre = np.nanmean(reference)
    own, other = np.nan_to_num(z - centre), np.nan_to_num(reference - centre)

    def slide(first: Array, second: Array) -> Array:
        return np.asarray(signal.correlate(first.astype(float), second.astype(float)))

    overlap = slide(here, there).round()
    count = np.maximum(overlap, 1)
    offset = (slide(own, there) - slide(here, other)) / count
    misfit = (slide(own**2, there) - 2 * slide(own, other) + slide(here, other**2)) / count
    misfit -= offset**2
    lags = signal.correlation_lags(len(z), len(reference))
    allowed = (np.abs(lags) <= _MAX_SHIFT_SHARE * len(z)) & (overlap >= here.sum() / 2)
    best = int(np.where(allowed, misfit, np.inf).argmin())
    if not allowed[best]:
        return 0.0
    before, at, after = misfit[best - 1 : best + 2]
    curvature = before - 2 * at + after
    between = np.clip((before - after) / (2 * curvature), -0.5, 0.5) if curvature > 0 else 0.0
    return float(lags[best] + between)
