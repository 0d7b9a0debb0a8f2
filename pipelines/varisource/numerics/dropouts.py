"""Principal patterns of vectors in which some features are often missing."""

import numpy as np

from varisource.numerics.batching import Vectors, sample_size
from varisource.scans import Array

_RIDGE = 1e-3
_COMMON_PATTERNS, _WEIGHINGS = 8, 3
_WEIGHING_PARTS, _PRIOR_PARTS = 300, 10


def often_missing(gaps: Array) -> Array:
    """(features,) bool, from `gaps` (parts, features)."""
    shares = gaps.mean(axis=0)
    return np.asarray(shares > 0.02 + 2 * np.median(shares))


def without_gaps(centred: Array, count: int) -> Array:
    """Each feature's gaps are predicted from `count` patterns of the features that are seldom
    missing. Taken as 0, the gaps in each source would make a pattern of their own."""
    gaps, filled = np.isnan(centred), np.nan_to_num(centred)
    if (some := gaps.any(axis=0)).any():
        # The mean of the few parts that show a feature is off by their sources.
        level = np.full((len(filled), 1), len(filled) ** -0.5)
        scores = np.hstack([level, _leading(filled[:, ~often_missing(gaps)], count)])
        products = (scores[:, :, None] * scores[:, None]).reshape(len(scores), -1)
        ridge = _RIDGE * np.eye(scores.shape[1])
        grams = (~gaps[:, some].T @ products).reshape(-1, *ridge.shape) + ridge
        loadings = np.linalg.solve(grams, (filled[:, some].T @ scores)[..., None])[..., 0]
        filled[:, some] += gaps[:, some] * (scores @ loadings.T)
    return filled


def principal_patterns(centred: Array, count: int) -> Array:
    """(count, features), orthonormal and largest first."""
    filled = without_gaps(centred, count)
    return np.asarray(np.linalg.qr(filled.T @ _leading(filled, count)).Q.T)


def scores_on(patterns: Array, centred: Array) -> Array:
    """(parts, count): by least squares on each part's valid features."""
    scores = np.nan_to_num(centred) @ patterns.T
    for row, gaps in enumerate(np.isnan(centred)):
        hidden = patterns[:, gaps]
        gram = (1 + _RIDGE * gaps.any()) * np.eye(len(patterns)) - hidden @ hidden.T
        scores[row] = np.linalg.solve(gram, scores[row])
    return np.asarray(scores)


def noise_weights(vectors: Vectors) -> Array:
    """(features,): 1, or less where the leading patterns leave more than they usually do. Those are
    sought among weighted features, or a noisy flank would push a faint source out of them."""
    centred = vectors[: sample_size(vectors.shape[1], _WEIGHING_PARTS)]
    centred = centred - np.ma.masked_invalid(centred).mean(axis=0).filled(0)
    gaps, scale = np.isnan(centred), np.nanmax(np.abs(centred)) + 1e-300
    filled, counts = np.nan_to_num(centred / scale).astype(np.float32), (~gaps).sum(axis=0)
    count, left, least = min(_COMMON_PATTERNS, len(centred) // 5), filled, 1e-6 * filled.var()
    for done in range(_WEIGHINGS + 1):
        squares = np.square(left).sum(axis=0, where=~gaps)
        usual = np.median(squares / counts.clip(1)) + least + 1e-30
        weights = np.sqrt((counts + _PRIOR_PARTS) / (squares / usual + _PRIOR_PARTS)).clip(max=1)
        if done < _WEIGHINGS:
            scores = _leading(filled * weights.astype(np.float32), count)
            common = scores @ (scores.T @ filled)
            np.copyto(filled, common, where=gaps)
            left = filled - common
    return np.asarray(weights, np.float64)


def _leading(values: Array, count: int) -> Array:
    return np.asarray(np.linalg.eigh(values @ values.T)[1][:, : -count - 1 : -1])
