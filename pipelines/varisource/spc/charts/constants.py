"""The control-chart constants, from their definitions. Printed tables round them to 3 decimals."""

from functools import cache

import numpy as np
from scipy import special

from varisource.scans import Array

_STEP = 0.02
_Z = np.arange(-9, 9 + _STEP / 2, _STEP)


@cache
def d2(size: int) -> float:
    """The mean range of `size` standard normal readings."""
    return float(_excess(size, np.zeros(1))[0])


@cache
def d3(size: int) -> float:
    """The standard deviation of that range."""
    nodes, weights = np.polynomial.legendre.leggauss(80)
    mean_square = 2 * 7 * weights @ _excess(size, 7 * (nodes + 1))
    return float(np.sqrt(mean_square - d2(size) ** 2))


@cache
def c4(size: int) -> float:
    """The mean of their sample standard deviation."""
    return float(np.sqrt(2 / (size - 1)) * special.poch((size - 1) / 2, 0.5))


def _excess(size: int, widths: Array) -> Array:
    """E max(range − w, 0), the integral over z of P(lowest < z and highest > z + w)."""
    low, high = special.ndtr(_Z), special.ndtr(_Z + widths[:, None])
    spanned = 1 - (1 - low) ** size - high**size + (high - low) ** size
    return np.asarray(spanned.sum(axis=1) * _STEP)
