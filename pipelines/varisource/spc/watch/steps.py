"""Finding a sudden step among the latest parts of a process that is already off."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy.ndimage import median_filter
from scipy.special import stdtr

from varisource.calibration.in_control import InControl
from varisource.scans import Array
from varisource.scoring.readings import Readings

FEWEST_BEFORE = 20  # a step that follows another sooner is part of the same event
_FEWEST_AFTER = 5
_SMALLEST = 2.0  # standard deviations
_BETTER_THAN_A_BEND = 12.0  # twice the log likelihood
_CLEARLY = 4.0  # standard errors
_FARTHEST = 1e6
_WILD = 4.0
_D2 = 2 / np.sqrt(np.pi)


@dataclass(frozen=True)
class Step:
    row: int  # of the first part after it
    sizes: Array  # (columns,): 0 where there is none


def standardised(readings: Readings, reference: InControl) -> Array:
    """(parts, sources + 2): `readings.statistics` in σ from the usual. Unlike normal scores they
    never level off. A residual counts by its logarithm, since its scatter grows with it."""
    found = np.zeros((len(readings), len(reference.statistics)))
    for column, (values, each) in enumerate(
        zip(readings.statistics.T, reference.statistics, strict=True)
    ):
        if column < len(reference.sources) and each:
            found[:, column] = (values - each.mean) / each.overall
        elif each and (usual := each.median) > 0:
            ratios = (values / usual).clip(min=1 / _FARTHEST)
            found[:, column] = np.log(ratios) * usual / each.overall
    return np.nan_to_num(found).clip(-_FARTHEST, _FARTHEST)


def statistics_of(columns: Array, n_sources: int) -> list[int]:
    """From a mask over the standardised statistics, in which the two residuals count as one."""
    return sorted({min(each, n_sources) for each in np.flatnonzero(columns).tolist()})


def tamed(values: Array) -> Array:
    """Single wild parts are drawn in towards their neighbours, which leaves a step as it is."""
    local = median_filter(values, 9, mode="mirror", axes=0)
    return np.asarray(values.clip(local - _WILD, local + _WILD))


def scatter_of(values: Array) -> Array:
    """(columns,): from one part to the next, and at least 1. A fault may scatter far more than
    good parts do."""
    return np.asarray((np.abs(np.diff(values, axis=0)).mean(axis=0) / _D2).clip(min=1))


def is_off(values: Array, inertias: Array | float = 1.0) -> Array:
    """(columns,) bool: whether standardised `values` (parts, columns) lie off the usual level."""
    least = np.maximum(_CLEARLY * inertias / np.sqrt(len(values)), 1)
    return np.asarray(np.abs(np.median(values, axis=0)) > least)


def find_step(values: Array, inertias: Array, doubts: Array, chance: float) -> Step | None:
    """In `values` (parts, columns), by regression on a line and a step, so that a drift is none.

    `inertias` (columns,) are the baseline's, and `doubts` the variance of the steps that are
    normal, as between lots. A step is found in good parts with the probability `chance`.
    """
    count = len(values)
    if count < FEWEST_BEFORE + _FEWEST_AFTER:
        return None
    scales = scatter_of(values)
    starts, steps, bends = _regressors(count)
    left, weights = _detrended(tamed(values / scales).T), (steps**2).sum(axis=1)
    gains = (left @ steps.T) ** 2 / weights
    best = gains.argmax(axis=1)
    sizes = (left * steps[best]).sum(axis=1) / weights[best]
    errors, after = left - sizes[:, None] * steps[best], np.arange(count) >= starts[best, None]
    variances = np.maximum((errors**2).mean(axis=1), (errors**2).mean(axis=1, where=after))
    variances = variances.clip(min=1 / inertias.clip(min=1))
    # It may also wander more.
    lags = ((errors[:, 1:] * errors[:, :-1]).mean(axis=1) / variances).clip(0, 0.9)
    long_run = variances * np.maximum(inertias**2, (1 + lags) / (1 - lags))
    chances = 2 * stdtr(count - 3, -np.abs(sizes) / np.sqrt(long_run / weights[best] + doubts))
    clear = (chances < chance / len(sizes)) & (sizes**2 >= _SMALLEST**2 * variances)
    if not clear.any():
        return None
    bent = ((left @ bends.T) ** 2 / (bends**2).sum(axis=1)).max(axis=1)
    clear &= gains.max(axis=1) - bent > _BETTER_THAN_A_BEND * variances
    if not clear.any():
        return None
    row = int(starts[best[np.where(clear, gains.max(axis=1) / variances, 0).argmax()]])
    return Step(row, sizes * scales * clear)


@cache
def _regressors(count: int) -> tuple[Array, Array, Array]:
    """Each possible first row, and (starts, count) a step and a bend there, less their lines."""
    starts = np.arange(2, count - _FEWEST_AFTER + 1)
    since = np.arange(count) - starts[:, None]
    return starts, _detrended(1.0 * (since >= 0)), _detrended(since.clip(min=0))


def _detrended(series: Array) -> Array:
    """Each row less its straight line."""
    along = np.linspace(-1, 1, series.shape[1])
    slopes = series @ along / (along @ along)
    return np.asarray(series - series.mean(axis=1, keepdims=True) - slopes[:, None] * along)
