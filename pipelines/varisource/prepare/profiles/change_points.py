"""Where a bead leaves its base and returns to it, by piecewise regression.

The model is a straight base with a quartic on it between the two change points.
"""

from functools import lru_cache

import numpy as np

from varisource.scans import Array

_DEGREE = 4
_CANDIDATES = 33
_REFINEMENTS = 4
_MOST_SAMPLES = 256
_BATCH_PARTS = 1024


def find_change_points(x: Array, heights: Array) -> Array:
    """(parts, 2) positions for `heights` (parts, points), with no dropouts, at `x` in [0, 1]."""
    if len(x) > _MOST_SAMPLES:
        edges = np.linspace(0, len(x), _MOST_SAMPLES + 1).astype(int)
        x, heights = (
            np.add.reduceat(v, edges[:-1], axis=-1) / np.diff(edges) for v in (x, heights)
        )
    pairs, shapes = _candidates(tuple(x))
    found = np.empty((len(heights), 2))
    for start in range(0, len(heights), _BATCH_PARTS):
        batch = heights[start : start + _BATCH_PARTS]
        batch = batch - batch.mean(axis=1, keepdims=True)
        explained = ((batch @ shapes) ** 2).reshape(len(batch), len(pairs), -1).sum(axis=2)
        found[start : start + _BATCH_PARTS] = _refine(x, batch, pairs[explained.argmax(axis=1)])
    return found


@lru_cache(maxsize=4)
def _candidates(positions: tuple[float, ...]) -> tuple[Array, Array]:
    """Pairs (pairs, 2), and for each the orthonormal shapes that it adds to a straight base,
    side by side (points, pairs · shapes)."""
    x = np.array(positions)
    rows = np.unique(np.linspace(0, len(x) - 1, _CANDIDATES).round().astype(int))
    first, last = np.meshgrid(rows, rows, indexing="ij")
    wide_enough = last - first > _DEGREE + 1
    pairs = np.column_stack([x[first[wide_enough]], x[last[wide_enough]]])
    design = _design(x, pairs)
    # Each power less the one two above it is zero at both change points.
    design = np.dstack([design[..., :2], design[..., 2:-2] - design[..., 4:]])
    return pairs, np.hstack(list(np.linalg.qr(design).Q[..., 2:]))


def _design(x: Array, pairs: Array) -> Array:
    """(pairs, points, terms): 1 and x, then the powers of t, which runs from −1 to 1 between
    the change points. Outside them the powers are zero."""
    t = (2 * x - pairs.sum(axis=1, keepdims=True)) / np.diff(pairs)
    terms = [np.ones_like(t), np.broadcast_to(x, t.shape), (np.abs(t) <= 1).astype(float)]
    for _ in range(_DEGREE):
        terms.append(terms[-1] * t)
    return np.stack(terms, axis=2)


def _refine(x: Array, heights: Array, pairs: Array) -> Array:
    """Gauss–Newton: fit the two pieces freely, and move each change point to where they meet."""
    reach = np.minimum(max(1 / (_CANDIDATES - 1), 1 / (len(x) - 1)), np.diff(pairs) / 4)
    low, high = (pairs - reach).clip(min=0), (pairs + reach).clip(max=1)
    powers, ends = np.arange(_DEGREE + 1)[:, None], np.array([-1.0, 1.0])
    for _ in range(_REFINEMENTS):
        design = _design(x, pairs)
        normal = design.mT @ design + 1e-9 * np.eye(design.shape[2])
        bead = np.linalg.solve(normal, design.mT @ heights[:, :, None])[:, 2:, 0]
        gap, slope = bead @ ends**powers, bead @ (powers * ends ** (powers - 1))
        step = np.divide(gap, slope, out=np.zeros_like(gap), where=slope != 0)
        pairs = (pairs - step * np.diff(pairs) / 2).clip(low, high)
    return pairs
