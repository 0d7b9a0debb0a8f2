"""Choosing the points of a long chart that are worth drawing."""

import numpy as np

from varisource.scans import Array


def thin(values: Array, marked: Array, most: int) -> Array:
    """At most `most` rows (6 or more), ascending, or all of them if they are no more than that.

    It keeps both ends, the lowest and the highest of `values` (points,) in each stretch, and the
    rows that are `marked` (points,), even with no value. Where those are over half of `most`,
    they are thinned in the same way.
    """
    rows = np.arange(len(values))
    if len(rows) <= most:
        return rows
    special = _extremes(values, rows[marked], (most - 2) // 2)
    others = _extremes(values, rows[~marked], most - 2 - len(special))
    return np.unique(np.concatenate([rows[[0, -1]], special, others]))


def _extremes(values: Array, rows: Array, most: int) -> Array:
    """The stretches are of equal length in time, so that a lone point among crowds is kept."""
    if len(rows) <= most:
        return rows
    stretches = rows * (most // 2) // len(values)
    firsts = np.flatnonzero(np.diff(stretches, prepend=-1))
    # NaN sorts last either way.
    ends = [np.lexsort((side * values[rows], stretches))[firsts] for side in (1, -1)]
    return np.asarray(rows[np.unique(ends)])
