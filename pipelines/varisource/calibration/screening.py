"""Finding the gross outliers of a baseline, before they can bend a model or widen its limits."""

import numpy as np
from sklearn.neighbors import NearestNeighbors

from varisource.scans import Array

_REFERENCE_PARTS = 2000
_SUSPECT_SHARE = 0.1
_SMALLEST_CLUSTER = 0.05
_NEIGHBOURS = 20
_ORDINARY_SHARE = 1 / 3  # of the variance among the parts
SKETCH_FEATURES = 256


def gross_outliers(vectors: Array, rng: np.random.Generator) -> Array:
    """(parts,) bool. `vectors` (parts, features) have no dropouts.

    The most isolated parts are suspects. A suspect is cleared once its nearest cleared parts
    can rebuild it, so the tail of a real source is cleared step by step, while a stray scan,
    or a small far cluster such as parts with no bead, never is.
    """
    points = vectors - np.median(vectors[:_REFERENCE_PARTS], axis=0)
    if points.shape[1] > SKETCH_FEATURES:
        points = points @ rng.normal(size=(points.shape[1], SKETCH_FEATURES))
    reference = rng.permutation(len(points))[:_REFERENCE_PARTS]
    rank = max(3, round(_SMALLEST_CLUSTER * len(reference)))
    isolation = _nearest(points, points[reference], rank + 1)[1].max(axis=1)
    suspect = isolation > 2 * np.quantile(isolation, 1 - _SUSPECT_SHARE)

    cleared = points[reference[~suspect[reference]]]
    usual = np.log(_misfit(cleared[:500], cleared, skip=1) + 1e-9 * np.median(isolation) + 1e-300)
    spread = np.subtract(*np.quantile(usual, [0.84, 0.5]))
    limit = np.exp(np.median(usual) + np.clip(6 * spread, np.log(9), 50))
    # No mix of neighbours rebuilds a sharp edge that has moved a little further than theirs.
    limit = max(limit, _ORDINARY_SHARE * cleared.var(axis=0).sum())
    while suspect.any():
        rows = np.flatnonzero(suspect)
        rows = rows[_misfit(points[rows], cleared) <= limit]
        if not len(rows):
            break
        suspect[rows] = False
        most_isolated = rows[np.argsort(-isolation[rows])[:_REFERENCE_PARTS]]
        cleared = np.vstack([cleared, points[most_isolated]])
    return np.asarray(suspect)


def _nearest(points: Array, others: Array, count: int) -> tuple[Array, Array]:
    """The rows of, and squared distances to, the `count` nearest others, nearest first."""
    search = NearestNeighbors(n_neighbors=min(count, len(others)), algorithm="brute").fit(others)
    distances, rows = search.kneighbors(points)
    return rows, distances**2


def _misfit(points: Array, others: Array, skip: int = 0) -> Array:
    """What a ridge regression on its neighbours leaves of each point, penalty included."""
    neighbours = others[_nearest(points, others, _NEIGHBOURS + skip)[0][:, skip:]]
    centre = neighbours.mean(axis=1)
    patch, offset = neighbours - centre[:, None], (points - centre)[:, :, None]
    gram, overlap = patch @ patch.mT, patch @ offset
    ridge = 1e-3 * np.trace(gram, axis1=1, axis2=2)[:, None, None] + 1e-300
    weights = np.linalg.solve(gram + ridge * np.eye(gram.shape[1]), overlap)
    return np.asarray(((offset**2).sum(axis=(1, 2)) - (weights * overlap).sum(axis=(1, 2))).clip(0))
