"""What the way a part lies does to its readings, learnt on the baseline so as to be taken out.

Registration undoes the motion, but not what the sensor made of it: a slope reads otherwise from
another side. Each sample's bias is a regression on a few smooth terms of the pose.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.sparse import csr_array, eye_array
from scipy.special import betaincinv

from varisource.scans import Array

# A term that varies less has no effect to speak of, and may come from the shape itself through
# registration. That is 1.4° of turn, 0.5° in the line of sight, or a fortieth of the part's size.
_LEAST_SPREAD, _SCALES = 0.025, np.array([3, 3, 1, 1, 1])
_POWERS = np.array(
    [(order - up, up, 0, 0, 0) for order in (1, 2, 3) for up in range(order + 1)]
    + [(0, 0, 0, 1, 0), (0, 0, 0, 0, 1)]
)
_HARMONICS = np.arange(1, 5)
_ORDERS = np.concatenate([_POWERS.sum(axis=1), np.repeat(_HARMONICS, 2) - 0.5])
TERMS, INPUTS = len(_ORDERS), len(_SCALES)
_PARTS_PER_TERM = 6
_PATTERNS, _PARTS_PER_PATTERN = 16, 6
_FILLINGS, _FOLDS = 3, 10
_CHANCE = 1.5  # the mean squared t-value around a sample under which its coefficient is 0
_FALSE_PATTERNS = 1e-4  # the chance of taking a source's likeness to the pose for an effect
_LEAST_GAIN = 0.005  # of the noise's variance, on held-out parts


@dataclass(frozen=True, eq=False)
class PoseEffects:
    """Its `inputs` (parts, 5) are the x and y of the unit line of sight in the part's frame, the
    turn in radians, and the offsets in sizes of the part."""

    centre: Array  # (5,): the baseline's mean inputs
    whitening: Array  # (terms + 1, regressors): from the terms and a 1 to uncorrelated regressors
    bounds: Array  # (2, regressors): the baseline's, beyond which nothing is extrapolated
    biases: Array  # (regressors, samples)

    def regressors(self, inputs: Array) -> Array:
        """(parts, regressors), lowest order first."""
        return np.asarray((_terms(inputs, self.centre) @ self.whitening).clip(*self.bounds))

    def bias(self, inputs: Array) -> Array:
        """(parts, samples)."""
        return np.asarray(self.regressors(inputs) @ self.biases)

    @classmethod
    def fit(cls, inputs: Array, vectors: Array, kernel: csr_array) -> tuple[Self, Array] | None:
        """Also the biases (parts, samples) of these `vectors`, each as learnt from the others, so
        that limits don't come from parts that look better than new ones will. None if held-out
        parts gain nothing. `kernel` (samples, samples) links neighbours."""
        centre = inputs.mean(axis=0)
        whitening = _whitening(inputs, centre)
        regressors = _terms(inputs, centre) @ whitening
        if not regressors.size:
            return None
        design = regressors.astype(np.float32)
        centred = vectors - np.nan_to_num(np.ma.masked_invalid(vectors).mean(axis=0).filled(0))
        scale = float(np.nanmax(np.abs(centred)))
        rest, scores, patterns = _apart((centred / scale).astype(np.float32), design)

        posed = _depend(design, scores)
        scores, patterns = scores[:, posed], patterns[posed]

        def learnt(rows: Array) -> Array:
            own = design[rows]
            along = _shrunk(own, scores[rows], eye_array(len(patterns), format="csr")) @ patterns
            return np.asarray(_shrunk(own, rest[rows], kernel) + along)

        folds, unseen = np.arange(len(design)) % _FOLDS, np.empty_like(rest)
        for fold in range(_FOLDS):
            unseen[folds == fold] = design[folds == fold] @ learnt(folds != fold)
        gain = np.vdot(unseen, 2 * (rest + scores @ patterns) - unseen)
        if not gain > _LEAST_GAIN * np.vdot(rest, rest):
            return None
        bounds = np.array([regressors.min(axis=0), regressors.max(axis=0)])
        biases = learnt(folds >= 0).astype(np.float64) * scale
        return cls(centre, whitening, bounds, biases), unseen.astype(np.float64) * scale


def beyond_chance(terms: int, freedom: int) -> float:
    """The share of a variance that so many terms hardly ever explain by chance, in an F test."""
    return float(betaincinv(terms / 2, freedom / 2, 1 - _FALSE_PATTERNS))


def _terms(inputs: Array, centre: Array) -> Array:
    """(parts, terms + 1)."""
    powers = (((inputs - centre) * _SCALES)[:, None] ** _POWERS).prod(axis=2)
    waves = np.exp(1j * inputs[:, 2:3] * _HARMONICS).view(np.float64)
    return np.hstack([powers, waves, np.ones((len(inputs), 1))])


def _whitening(inputs: Array, centre: Array) -> Array:
    """Gram-Schmidt from the lowest order up, without terms that add nothing."""
    terms = _terms(inputs, centre)
    columns = np.eye(TERMS + 1)[:, -1:]
    for term in np.argsort(_ORDERS, kind="stable"):
        column = np.eye(TERMS + 1)[term] - columns @ (terms[:, term] @ terms @ columns) / len(terms)
        spread = (terms @ column).std()
        room = columns.shape[1] <= len(terms) // _PARTS_PER_TERM
        if room and spread > _LEAST_SPREAD:
            columns = np.column_stack([columns, column / spread])
    return columns[:, 1:]


def _apart(centred: Array, design: Array) -> tuple[Array, Array, Array]:
    """The vectors as a rest (parts, samples), and scores (parts, k) on the patterns (k, samples)
    that vary most at a given pose. Left in, the sources' chance likeness to the pose would be
    learnt at every sample. Dropouts are filled from both."""
    count, gaps = min(_PATTERNS, len(design) // _PARTS_PER_PATTERN), np.isnan(centred)
    filled = np.nan_to_num(centred)
    for _ in range(_FILLINGS):
        left = filled - design @ (design.T @ filled) / len(design)
        leading = np.linalg.eigh(left @ left.T)[1][:, -count:]
        patterns = np.linalg.qr(left.T @ leading).Q.T
        filled[gaps] = (filled - left + left @ patterns.T @ patterns)[gaps]
    scores = filled @ patterns.T
    return filled - scores @ patterns, scores, patterns


def _depend(design: Array, scores: Array) -> Array:
    """(k,) bool: which of the scores depend on the regressors."""
    count, terms = design.shape
    shares = ((design.T @ scores) ** 2).sum(axis=0) / count / ((scores**2).sum(axis=0) + 1e-30)
    return np.asarray(shares > beyond_chance(terms, count - terms - 1))


def _shrunk(design: Array, values: Array, kernel: csr_array) -> Array:
    """(regressors, columns): least squares, shrunk by as much as each coefficient, together with
    those of its neighbours, may be chance."""
    inverse = np.linalg.pinv(design.T @ design, hermitian=True)
    products = design.T @ values
    fitted = inverse @ products
    left = np.einsum("nm,nm->m", values, values) - np.einsum("km,km->m", fitted, products)
    variances = np.diag(inverse)[:, None] * left.clip(0) / (len(design) - len(inverse))
    squares = (kernel @ (kernel @ (fitted**2 / (variances + 1e-30)).T)).T
    squares /= kernel @ (kernel @ np.ones(kernel.shape[0]))
    return np.asarray(fitted * (squares > _CHANCE) * (1 - 1 / np.maximum(squares, 1)))
