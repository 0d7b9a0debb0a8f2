"""How much an unbroken gap in a scan hides.

Scattered dropouts hide little, since their neighbours tell much the same. One gap over the bead
hides the very thing that is measured, though it may be no larger a share of the scan.
"""

import numpy as np

from varisource.numerics.batching import Vectors, point_variances
from varisource.scans import Array


def point_weights(vectors: Vectors) -> Array:
    """(features,): each point's share of the variation among the parts."""
    variances = point_variances(vectors)
    return np.asarray(variances / max(variances.sum(), 1e-300))


def largest_gap(vectors: Array, weights: Array) -> Array:
    """(parts,): the most weight that one run of missing readings holds."""
    missing = np.isnan(vectors)
    hidden = (missing * weights).cumsum(axis=1)
    at_last_reading = np.maximum.accumulate(np.where(missing, 0, hidden), axis=1)
    return np.asarray((hidden - at_last_reading).max(axis=1))
