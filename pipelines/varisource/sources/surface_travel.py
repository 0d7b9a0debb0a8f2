"""A feature of a surface that has moved sideways by more than slopes can tell."""

import numpy as np
from scipy.interpolate import LinearNDInterpolator
from scipy.optimize import minimize

from varisource.scans import Array

_STIRRED = 0.2  # of the largest change
_MOST_POINTS = 4000
_TRIES = 41
_LEFT = 0.1  # the share of the change that the move may leave


def travel(before: Array, after: Array) -> tuple[Array, Array] | None:
    """The move (x, y) that lays the points `before` (points, 3) on those `after` wherever they
    differ, and the middle of that place. None if no one move does."""
    change = np.linalg.norm(after - before, axis=1) * np.sign(after[:, 2] - before[:, 2])
    stirred = np.abs(change) >= _STIRRED * np.abs(change).max()
    risen, fallen = after[stirred & (change > 0), :2], after[stirred & (change < 0), :2]
    if not (len(risen) and len(fallen)):
        return None
    way, target = risen.mean(axis=0) - fallen.mean(axis=0), after[stirred]
    low, high = target[:, :2].min(axis=0), target[:, :2].max(axis=0)
    near = before[(np.abs(before[:, :2] - (low + high) / 2) <= high - low).all(axis=1)]
    if np.linalg.matrix_rank(near[:, :2] - near[0, :2]) < 2:
        return None
    near = np.random.default_rng(0).permutation(near)[:_MOST_POINTS]
    height = LinearNDInterpolator(near[:, :2], near[:, 2])
    unmoved = (target[:, 2] - before[stirred, 2]) ** 2

    def left(move: Array) -> float:
        squares = (target[:, 2] - height(target[:, :2] - move)) ** 2
        return float(np.where(np.isnan(squares), unmoved, squares).sum() / unmoved.sum())

    # A boss goes from where it fell to where it rose, and a pocket the other way.
    start = min(np.linspace(-1.5, 1.5, _TRIES)[:, None] * way, key=left)
    reach = np.linalg.norm(way) / _TRIES
    simplex = start + reach * np.array([[0, 0], [1, 0], [0, 1]])
    options = {"initial_simplex": simplex, "xatol": reach / 20, "fatol": 1e-3}
    best = minimize(left, start, method="Nelder-Mead", options=options)
    return (best.x, (low + high) / 2) if best.fun <= _LEFT else None
