"""One scale for all statistics: how rare a value is among good parts, with 1 at its limit.

As a multiple of its limit, a steady statistic is near 1 on every good part, and would bury a
livelier one that has seen a defect.
"""

from typing import TypeAlias

import numpy as np
from scipy.special import ndtr, ndtri

from varisource.scans import Array

# Pairs of a multiple of the limit and its severity. Both ascend, between 0 and 1.
SeverityScale: TypeAlias = list[tuple[float, float]]

# Further out quantiles are noisy, so the scale runs straight to the limit, whose tail is modelled.
_SIGMAS = np.array([0.25, 0.5, 0.75, 1])


def fit_scale(multiples: Array, rate: float) -> SeverityScale:
    """From good parts' multiples (parts,) of a limit that `rate` of them pass. A value as rare as
    ±1σ of a normal variable gets 1, over what the limit gets."""
    quantiles = np.quantile(np.nan_to_num(multiples), 2 * ndtr(_SIGMAS) - 1)
    # A value that many parts share is as common as all of them.
    knots, first = np.unique(quantiles, return_index=True)
    pairs = zip(knots.tolist(), (_SIGMAS[first] / -ndtri(rate / 2)).tolist(), strict=True)
    return [(multiple, severity) for multiple, severity in pairs if 0 < multiple < 1]


def on_scale(multiples: Array, scale: SeverityScale | None) -> Array:
    """Beyond the limit no baseline can tell a chance, so the multiple stands. A check with no
    scale says nothing within its limit."""
    within = 0 if scale is None else np.interp(multiples, *np.array([(0, 0), *scale, (1, 1)]).T)
    return np.where(multiples > 1, multiples, np.minimum(within, 1))


def is_sound(scale: SeverityScale) -> bool:
    return bool((np.diff([(0, 0), *scale, (1, 1)], axis=0) > 0).all())
