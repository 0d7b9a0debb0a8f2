"""How far out good parts go, from far fewer of them than it would take to count."""

from collections.abc import Sequence

import numpy as np
from scipy.optimize import brentq

from varisource.scans import Array

_SHAPES = np.linspace(-0.29, 0.51, 21)[:, None]  # 0 is an exponential tail, as χ² has
_LIKELY_SHAPE, _SHAPE_DOUBT = 0.02, 0.12  # a skewed source has about 0.2
_SCALES = np.geomspace(0.05, 5, 90)  # in mean excesses


def upper_limit(values: Array, rate: float) -> float:
    """The value that a new draw exceeds with probability `rate`, for a χ²-like statistic.

    A plain quantile of a few hundred values is far too low that far out. This takes the largest
    values as a generalised Pareto tail, and averages the chance over every scale and shape that
    they allow, so that a small baseline gets wider limits. A still heavier tail falls back on
    the observed quantile.
    """
    ordered = np.sort(values)[::-1]
    count = _tail_size(len(ordered))
    excesses, share = ordered[:count] - ordered[count], (count + 1) / (len(ordered) + 1)
    limit, unit = ordered[count], excesses.mean()
    if unit > 0 and rate < share:
        limit += unit * _predicted_excess(excesses / unit, rate / share)
    expected_above = int(rate * (len(ordered) + 1) / 2)
    return float(max(limit, ordered[2 * expected_above + 1]) if expected_above else limit)


def two_sided(values: Array, rate: float) -> tuple[float, float]:
    """Each side gets its own tail, with `rate` beyond it, so a skewed source is not cut short."""
    middle = float(np.median(values))
    below, above = (
        np.sqrt(upper_limit(np.maximum(side * (values - middle), 0) ** 2, rate)) for side in (-1, 1)
    )
    return middle - below, middle + above


def shared_rate(statistics: Sequence[Array], rate: float) -> float:
    """The rate for each statistic (parts,), so that `rate` of the parts exceed any of them.

    Statistics that are high on the same parts need not each pay for those.
    """
    count = _tail_size(len(statistics[0])) // 2
    highest = {part for values in statistics for part in np.argsort(values)[-count:].tolist()}
    return rate * count / len(highest)


def far_limit(values: Array, rate: float) -> float:
    """As `upper_limit`, but rough and unmoved by the top twentieth, which it is there to judge."""
    low, high = np.quantile(values, [0.5, 0.95])
    return float(high + (high - low) * np.log10(0.05 / rate))


def _tail_size(count: int) -> int:
    return min(round(2.5 * count**0.5), count // 2)


def _predicted_excess(excesses: Array, chance: float) -> float:
    def log_beyond(excess: Array | float) -> Array:
        """(..., shapes, scales)"""
        return np.asarray(-np.log((1 + _SHAPES * excess / _SCALES).clip(min=1e-300)) / _SHAPES)

    fit = (1 + _SHAPES) * log_beyond(excesses[:, None, None]).sum(axis=0)
    fit -= len(excesses) * np.log(_SCALES) + ((_SHAPES - _LIKELY_SHAPE) / _SHAPE_DOUBT) ** 2 / 2
    belief = np.exp(fit - fit.max())
    belief /= belief.sum()
    return float(brentq(lambda at: (belief * np.exp(log_beyond(at))).sum() - chance, 0, 1e9))
