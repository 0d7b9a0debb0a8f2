"""Curves that are no function of x: a stroke with its return, a hold, a closed contour."""

import numpy as np

from varisource.scans import Array

_LEAST_RETREAT = 0.01  # of the span of x; less is an encoder's jitter
_LEAST_APART = 0.25  # of the range of z
_LEAST_HOLD = 0.05  # of the points, and of the range of z
_ROUNDING_STAYS = 4  # times the usual stay at one position
_FEWEST_POINTS = 6


@np.errstate(over="ignore", invalid="ignore")
def is_path(x: Array, z: Array) -> bool:
    """Whether the order of the points (x, z) says something that sorting by x would destroy."""
    steps = np.diff(x)
    if (steps > 0).all() or (steps < 0).all():
        return False
    known = np.isfinite(x) & np.isfinite(z)
    x, z = x[known], z[known]
    if len(x) < _FEWEST_POINTS or starts_again(x) or np.abs(np.diff(x)).mean() > np.ptp(x) / 4:
        return False
    if _is_misplaced(x, z):
        return False
    forward = x if x.argmin() < x.argmax() else -x
    fall, rise = _largest_fall(forward), _largest_fall(-forward)
    # A stroke goes either way in several steps. Jitter and misplaced rows go back in one.
    steps = np.diff(forward)
    in_steps = fall > -2 * steps.min() and rise > 2 * steps.max()
    doubles_back = fall > _LEAST_RETREAT * np.ptp(x) and (
        in_steps or _returns_elsewhere(forward, z)
    )
    return bool(doubles_back or _holds(forward, z))


def point_order(x: Array, z: Array) -> Array:
    """A path's points stay as they came. Any others are put in the order of x."""
    return np.arange(len(x)) if is_path(x, z) else np.argsort(x, kind="stable")


def starts_again(x: Array) -> bool:
    """Whether x leaps back over most of its span and runs on, as between scans or in a shuffle."""
    forward = x if np.sign(np.diff(x)).sum() >= 0 else -x
    leaps = np.flatnonzero(np.diff(forward) < -np.ptp(x) / 2)
    return bool(len(leaps) and _largest_fall(-forward[leaps[0] + 1 :]) > np.ptp(x) / 4)


def _is_misplaced(x: Array, z: Array) -> bool:
    """Whether the rows fill even positions once each, and z is no rougher in their order."""
    order = np.argsort(x)
    steps, (given, in_order) = np.diff(x[order]), np.abs(np.diff([z, z[order]])).sum(axis=1)
    return bool(steps.max() < 2 * steps.min() and in_order <= given)


def _returns_elsewhere(x: Array, z: Array) -> bool:
    """Whether points behind the furthest x so far lie off the curve that led there."""
    ahead = x == np.maximum.accumulate(x)
    led = np.interp(x[~ahead], x[ahead], z[ahead], left=np.nan)
    return bool((np.abs(z[~ahead] - led) > _LEAST_APART * np.ptp(z)).any())


def _largest_fall(x: Array) -> float:
    return float((np.maximum.accumulate(x) - x).max())


def _holds(x: Array, z: Array) -> bool:
    """Whether a rising x stands still while z moves, for longer than its rounding explains."""
    advances = np.flatnonzero(np.diff(np.maximum.accumulate(x), prepend=-np.inf) > 0)
    stays = np.diff(advances, append=len(x))
    moves = np.maximum.reduceat(z, advances) - np.minimum.reduceat(z, advances)
    long = stays >= max(_LEAST_HOLD * len(x), _ROUNDING_STAYS * np.median(stays))
    return bool((long & (moves > _LEAST_HOLD * np.ptp(z))).any())
