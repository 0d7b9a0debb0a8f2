"""What the way a part lies does to its readings, learnt on the baseline so as to be taken out.

Registration undoes the motion, but not what the sensor made of it: a slope reads otherwise from
another side, and so does a source. And the datum places each part a little wrongly, which moves
all its slopes at once. Each sample is regressed on all three, with the sources held constant, so
that their chance likeness to the pose is not learnt.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.sparse import csr_array
from scipy.special import betaincinv

from varisource.numerics.dropouts import noise_weights, scores_on, without_gaps
from varisource.prepare.surfaces.pose_terms import PoseTerms
from varisource.scans import Array

_SIDES = 8  # the first terms of the pose, which a source's look may depend on
_MOST_PATTERNS, _NOISE_RANK, _ABOVE_NOISE = 8, 6, 2.0
_PARTS_PER_REGRESSOR = 3
_FOLDS = 10
_OWN_SHARE = 0.4  # of a source's variance, beyond the pose and the larger sources
_RIGID_SHARE = 0.6  # of a pattern that is registration's error
_LARGEST_JITTER = 0.1  # steps: a movement with a larger standard deviation is the part's own
_SIGMAS = 3.5  # so much of a movement is put down to registration; a real one still shows
_CHANCE = 1.5  # the mean squared t-value around a sample under which its coefficient is 0
_FALSE_EFFECTS = 1e-4  # the chance of taking a source's likeness to the pose for an effect
_LEAST_GAIN = 0.005  # of the noise's variance, on held-out parts


@dataclass(frozen=True, eq=False)
class PoseEffects:
    terms: PoseTerms
    mean: Array  # (samples,)
    weights: Array  # (samples,): one over the noise
    patterns: Array  # (k, samples), orthonormal among weighted vectors: sources, then motions
    jitter: Array  # (k + terms, motions): from the scores and the terms, to a variance of 1
    looks: Array  # (products, 2): a score and a term
    biases: Array  # (terms + products + motions, samples)

    def bias(self, inputs: Array, vectors: Array) -> Array:
        """(parts, samples), with `inputs` as for `PoseTerms`."""
        scores = scores_on(self.patterns, (vectors - self.mean) * self.weights)
        return np.asarray(self._regressors(self.terms(inputs), scores) @ self.biases)

    def _regressors(self, terms: Array, scores: Array) -> Array:
        looks = scores[:, self.looks[:, 0]] * terms[:, self.looks[:, 1]]
        jitter = (np.hstack([scores, terms]) @ self.jitter).clip(-_SIGMAS, _SIGMAS)
        return np.hstack([terms, looks, jitter])

    @classmethod
    def fit(
        cls, inputs: Array, vectors: Array, kernel: csr_array, rigid: Array
    ) -> tuple[Self, Array] | None:
        """Also the biases (parts, samples) of these `vectors`, each as learnt from the others, so
        that limits don't come from parts that look better than new ones will. None if held-out
        parts gain nothing. `kernel` (samples, samples) links neighbours, and `rigid` (samples,
        motions) is what a step of each free motion does to a vector."""
        pose, mean = PoseTerms.fit(inputs), np.ma.masked_invalid(vectors).mean(axis=0).filled(0)
        if not (scale := float(np.nanmax(np.abs(vectors - mean)))):
            return None
        terms, weights = pose(inputs), noise_weights(vectors) / scale
        motions, reach, turn = np.linalg.svd(rigid * weights[:, None], full_matrices=False)
        held = reach > 1e-3 * reach[0]
        motions, in_steps = motions[:, held].T, turn[held] / reach[held, None]
        centred = (vectors - mean) * weights
        filled = without_gaps(centred, min(2 * _MOST_PATTERNS, len(terms) // 6 + 1))
        level = filled.mean(axis=0)
        mean, centred, filled = mean + level / weights, centred - level, filled - level
        shapes, looks = _sources(filled, terms, motions, in_steps)
        patterns = np.vstack([shapes, motions])
        scores = scores_on(patterns, centred)
        jitter = _jitter(np.hstack([scores, terms]), slice(len(shapes), len(patterns)), in_steps)

        blank = cls(pose, mean, weights, patterns, jitter, looks, np.empty(0))
        regressors = blank._regressors(terms, scores)
        groups = np.concatenate([np.full(terms.shape[1], -1), looks[:, 0]])
        sources = [
            _without(score, regressors, groups, among=np.unique(groups[groups < place]))
            for place, score in enumerate(scores[:, : len(shapes)].T)
        ]
        design = np.column_stack([regressors, *sources, np.ones(len(terms))])
        spreads = np.sqrt(np.square(design).mean(axis=0))
        design, count = (design / spreads).astype(np.float32), regressors.shape[1]

        filled = filled.astype(np.float32)
        folds, unseen, gain = np.arange(len(design)) % _FOLDS, np.empty_like(filled), 0.0
        for fold in range(_FOLDS):
            out = folds == fold
            biases, fitted = _shrunk(design[~out], filled[~out], kernel, count)
            unseen[out] = design[out, :count] @ biases
            left = centred[out] - design[out, count:] @ fitted[count:]
            gain += np.nansum((1 - _LEAST_GAIN) * left**2 - (left - unseen[out]) ** 2)
        if not gain > 0:
            return None
        biases = _shrunk(design, filled, kernel, count)[0] / spreads[:count, None] / weights
        return replace(blank, biases=biases), unseen / weights


def _sources(filled: Array, terms: Array, motions: Array, in_steps: Array) -> tuple[Array, Array]:
    """The patterns of the sources, and `looks`. Each pattern is the largest that the pose, the
    `motions`, the earlier patterns and their looks leave."""
    design, patterns, looks = terms, np.empty((0, filled.shape[1])), list[tuple[int, int]]()
    room = len(filled) // _PARTS_PER_REGRESSOR - len(motions)
    slides = filled @ motions.T
    gram = filled @ filled.T - slides @ slides.T
    for _ in range(min(_MOST_PATTERNS, room - terms.shape[1])):
        rest = np.linalg.qr(design, "complete").Q[:, design.shape[1] :]
        squares, leading = np.linalg.eigh(rest.T @ gram @ rest)
        if not squares[-1] > _ABOVE_NOISE * squares[-_NOISE_RANK:][0] + 1e-9 * gram.trace():
            break
        pattern = rest @ leading[:, -1] @ filled / len(filled) ** 0.5
        slide = motions @ pattern
        is_jitter = slide @ slide > _RIGID_SHARE * (pattern @ pattern)
        is_jitter &= np.linalg.norm(slide @ in_steps) < _LARGEST_JITTER
        pattern = np.linalg.qr(np.vstack([motions, patterns, pattern]).T).Q[:, -1]
        score, sides = filled @ pattern, 0
        # What the terms can't quite follow of an effect is no source.
        if not is_jitter and np.square(score @ rest).sum() > _OWN_SHARE * (score @ score):
            sides = max(min(_SIDES, terms.shape[1], room - design.shape[1] - 1), 0)
            looks += [(len(patterns), side) for side in range(sides)]
            patterns = np.vstack([patterns, pattern])
        design = np.column_stack([design, score, score[:, None] * terms[:, :sides]])
    return patterns, np.array(looks, np.intp).reshape(-1, 2)


def _jitter(known: Array, motions: slice, in_steps: Array) -> Array:
    """(columns, directions): reads from `known` (parts, columns) the small part of its `motions`
    that its other columns don't account for."""
    units = np.eye(known.shape[1])
    moved, others = units[:, motions] @ in_steps, np.delete(units, motions, axis=1)
    moved -= others @ np.linalg.lstsq(known @ others, known @ moved)[0]
    _, spreads, axes = np.linalg.svd(known @ moved / len(known) ** 0.5, full_matrices=False)
    small = (spreads < _LARGEST_JITTER) & (spreads > 1e-6 * spreads[0])
    return np.asarray(moved @ axes[small].T / spreads[small])


def _without(score: Array, regressors: Array, groups: Array, among: Array) -> Array:
    """A source's score, less what any group of the regressors explains beyond chance."""
    for group in among:
        own = regressors[:, : len(groups)][:, groups == group]
        fitted, count = own @ np.linalg.lstsq(own, score)[0], own.shape[1]
        share = fitted.var() / score.var()
        if share > betaincinv(count / 2, (len(score) - count - 1) / 2, 1 - _FALSE_EFFECTS):
            score = score - fitted * (1 - count / len(score) * (1 - share) / share)
    return score


def _shrunk(design: Array, values: Array, kernel: csr_array, count: int) -> tuple[Array, Array]:
    """The first `count` coefficients (count, samples), shrunk by as much as each, together with
    those of its neighbours, may be chance. Then all of them as least squares gives them."""
    inverse = np.linalg.pinv(design.T @ design, hermitian=True)
    products = design.T @ values
    fitted = inverse @ products
    left = np.einsum("nm,nm->m", values, values) - np.einsum("km,km->m", fitted, products)
    variances = np.diag(inverse)[:count, None] * left.clip(0) / (len(design) - len(inverse))
    squares = (kernel @ (kernel @ (fitted[:count] ** 2 / (variances + 1e-20)).T)).T
    squares /= kernel @ (kernel @ np.ones(kernel.shape[0]))
    return fitted[:count] * (squares > _CHANCE) * (1 - 1 / np.maximum(squares, 1)), fitted
