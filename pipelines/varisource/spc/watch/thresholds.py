"""How high a CUSUM must climb, so that it signals on good parts at a given rate."""

import numpy as np
from scipy.optimize import brentq

from varisource.calibration.in_control import Behaviour

_NODES, _WEIGHTS = np.polynomial.hermite_e.hermegauss(41)
_GRID_WEIGHTS = np.outer(_WEIGHTS, _WEIGHTS) / _WEIGHTS.sum() ** 2
_OVERSHOOT = 1.166
_HIGHEST = 1e6


def threshold(k: float, rate: float, parts: int, doubt: float = 0.0) -> float:
    """For a one-sided CUSUM of standard normal values less the reference value `k`.

    Their mean and variance are only estimates from `parts` parts, and `doubt` is any further
    variance of the variance's logarithm. The rate, by Siegmund's approximation, is averaged over
    those errors, so a small baseline gets a higher threshold.
    """
    means = _NODES[:, None] / np.sqrt(parts)
    # An estimate of a variance, and of an autocorrelation, is more often too low than too high.
    doubt += 2 / parts
    sigmas = np.exp((doubt / 2 + _NODES * np.sqrt(doubt)) / 2)
    drifts = (k - means) / sigmas

    def excess(height: float) -> float:
        reach = height / sigmas + _OVERSHOOT
        exponent = (2 * drifts * reach).clip(max=500)
        exponent = np.where(np.abs(exponent) < 1e-4, 1e-4, exponent)
        run_lengths = 2 * reach**2 * (np.expm1(exponent) - exponent) / exponent**2
        return float((_GRID_WEIGHTS / run_lengths).sum() - rate)

    if excess(_HIGHEST) > 0:
        return _HIGHEST
    return float(brentq(excess, 0, _HIGHEST, xtol=1e-3)) if excess(0) > 0 else 0.0


def lag_doubt(behaviour: Behaviour) -> float:
    """The variance that the estimated lags add to the logarithm of the long-run variance."""
    total = float(np.clip(sum(behaviour.lags), 0, 0.9))
    return 4 * (len(behaviour.lags) + 2 * total / (1 - total)) / behaviour.parts
