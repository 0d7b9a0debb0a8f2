"""What is left of the pose among the leading patterns, where it would be counted as a source.

The datum places each part a little wrongly, which moves all its slopes at once. And a source
looks a little different from each side.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from varisource.numerics.dropouts import principal_patterns, scores_on
from varisource.prepare.surfaces.pose_effects import beyond_chance
from varisource.scans import Array

SIDES = 8  # the first regressors of the pose, which a source's look may depend on
_PATTERNS, _PARTS_PER_PATTERN = 10, 6
_RIGID_SHARE = 0.6  # of a pattern
_LARGEST = 0.1  # steps: a movement with a larger standard deviation is the part's own
_SIGMAS = 3.5
_MOST_SOURCES = 5


@dataclass(frozen=True, eq=False)
class PosePatterns:
    mean: Array  # (samples,)
    patterns: Array  # (k, samples), orthonormal
    bounds: Array  # (k,): so much of a score is registration's error; a real movement still shows
    interactions: Array  # (k, k, regressors): of each score, on each other one times the pose

    def error(self, vectors: Array, regressors: Array) -> Array:
        """(parts, samples), given the pose's `regressors` (parts, any)."""
        scores = scores_on(self.patterns, vectors - self.mean)
        seen = np.einsum("kjr,nj,nr->nk", self.interactions, scores, regressors[:, :SIDES])
        return np.asarray((seen + (scores - seen).clip(-self.bounds, self.bounds)) @ self.patterns)

    @classmethod
    def fit(cls, vectors: Array, regressors: Array, rigid: Array) -> Self | None:
        """`rigid` (samples, motions) is what a step of each free motion does to a vector."""
        mean, sides = np.ma.masked_invalid(vectors).mean(axis=0).filled(0), regressors[:, :SIDES]
        count = min(_PATTERNS, len(vectors) // _PARTS_PER_PATTERN, len(mean))
        patterns = principal_patterns(vectors - mean, count)
        scores = scores_on(patterns, vectors - mean)
        spreads = scores.std(axis=0) + 1e-300
        motions = np.linalg.lstsq(rigid, patterns.T, rcond=1e-3)[0]
        jitter = ((rigid @ motions) ** 2).sum(axis=0) > _RIGID_SHARE
        jitter &= np.linalg.norm(motions, axis=0) * spreads < _LARGEST
        interactions, sources = np.zeros((count, count, sides.shape[1])), [0]
        for each in range(1, count):
            slopes = _interaction(scores[:, each], scores[:, sources] / spreads[sources], sides)
            if slopes is not None:
                interactions[each, sources] = slopes / spreads[sources, None]
            elif len(sources) < _MOST_SOURCES and not jitter[each]:
                sources.append(each)
        if not jitter.any() and not interactions.any():
            return None
        return cls(mean, patterns, jitter * _SIGMAS * spreads, interactions)


def _interaction(score: Array, sources: Array, sides: Array) -> Array | None:
    """(sources, sides), if their products explain more of the score than a curved source does."""
    count, (one, other) = len(score), np.triu_indices(sources.shape[1])
    plain = np.column_stack([np.ones(count), sources, sources[:, one] * sources[:, other]])
    products = (sources[:, :, None] * sides[:, None]).reshape(count, -1)
    both = np.hstack([products, plain])
    if not products.size or 2 * both.shape[1] > count:
        return None
    slopes = np.linalg.lstsq(both, score)[0]
    before, after = score - plain @ np.linalg.lstsq(plain, score)[0], score - both @ slopes
    share = 1 - (after @ after + 1e-300) / (before @ before + 1e-300)
    if not share > beyond_chance(products.shape[1], count - both.shape[1]):
        return None
    return np.asarray(slopes[: products.shape[1]].reshape(-1, sides.shape[1]))
