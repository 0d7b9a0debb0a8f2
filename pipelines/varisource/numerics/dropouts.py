"""Principal patterns of vectors in which some features are often missing."""

import numpy as np

from varisource.scans import Array

_RIDGE = 1e-3


def often_missing(gaps: Array) -> Array:
    """(features,) bool, from `gaps` (parts, features)."""
    shares = gaps.mean(axis=0)
    return np.asarray(shares > 0.02 + 2 * np.median(shares))


def principal_patterns(centred: Array, count: int) -> Array:
    """(count, features), orthonormal and largest first. What is often missing is first predicted
    from the rest: taken as 0, the gaps in each source would make a pattern of their own."""
    gaps, filled = np.isnan(centred), np.nan_to_num(centred)
    often = often_missing(gaps)
    scores = _leading(filled[:, ~often], count)
    products = (scores[:, :, None] * scores[:, None]).reshape(len(scores), -1)
    grams = (~gaps[:, often].T @ products).reshape(-1, count, count) + _RIDGE * np.eye(count)
    loadings = np.linalg.solve(grams, (filled[:, often].T @ scores)[..., None])[..., 0]
    filled[:, often] += gaps[:, often] * (scores @ loadings.T)
    return np.asarray(np.linalg.qr(filled.T @ _leading(filled, count)).Q.T)


def scores_on(patterns: Array, centred: Array) -> Array:
    """(parts, count): by least squares on each part's valid features."""
    scores = np.nan_to_num(centred) @ patterns.T
    for row, gaps in enumerate(np.isnan(centred)):
        hidden = patterns[:, gaps]
        gram = (1 + _RIDGE * gaps.any()) * np.eye(len(patterns)) - hidden @ hidden.T
        scores[row] = np.linalg.solve(gram, scores[row])
    return np.asarray(scores)


def _leading(values: Array, count: int) -> Array:
    return np.asarray(np.linalg.eigh(values @ values.T)[1][:, : -count - 1 : -1])
