"""Reading a tag off the parts by ridge regression, judged on held-out runs of them."""

from dataclasses import dataclass

import numpy as np
from scipy.stats import spearmanr

from varisource.models.steering.targets import Target
from varisource.numerics.wandering import regress
from varisource.scans import Array

_RUNS, _FOLDS = 20, 5
_RIDGES = np.geomspace(1e-4, 1e3, 15)  # against a variance of 1


@dataclass(frozen=True)
class Reading:
    target: Target
    goal: Array  # (known parts,): the number, or the contrast of the groups that is read best
    held_out: Array  # (parts,): each read by a fit that saw none of its run
    weights: Array  # (predictors,), of a fit on all the parts
    explained: float  # the share of the goal's variance, on held-out runs
    besides: float  # the same for the next best contrast

    @classmethod
    def of(cls, target: Target, predictors: Array) -> "Reading":
        """`predictors` (parts, any) are centred, and in time order."""
        known, values = predictors[target.known], target.values
        fold = np.arange(len(known)) * _RUNS // len(known) % _FOLDS
        held_out = np.empty((len(_RIDGES), *values.shape))
        for out in (fold == k for k in range(_FOLDS)):
            centre, level = known[~out].mean(axis=0), values[~out].mean(axis=0)
            weights = _ridge(known[~out] - centre, values[~out] - level, _RIDGES)
            held_out[:, out] = (known[out] - centre) @ weights + level
        errors = held_out - values
        left, contrasts = np.linalg.eigh(errors.mT @ errors / len(values))
        best = left[:, 0].argmin()
        contrast = contrasts[best, :, 0] * np.sign(contrasts[best, 0, 0] or 1)
        goal = values @ contrast
        weights = _ridge(known - known.mean(axis=0), goal[:, None], _RIDGES[[best]])[0, :, 0]
        readings = predictors @ weights
        readings[target.known] = held_out[best] @ contrast
        return cls(target, goal, readings, weights, *(1 - np.append(left[best], 1)[:2]))

    @property
    def tag(self) -> str:
        return self.target.column.name

    @property
    def in_order(self) -> float:
        """The share that is explained if the tag need only rise with its reading."""
        ranked = spearmanr(self.held_out[self.target.known], self.goal).statistic
        return max(self.explained, float(np.nan_to_num(ranked).clip(min=0)) ** 2)

    @property
    def evidence(self) -> float:
        """The log Bayes factor against a trend in time and a wander of any speed."""
        values = self.held_out[self.target.known, None]
        trend = np.linspace(-1, 1, len(values))[:, None]
        with_tag = np.column_stack([trend, self.goal])
        return float((regress(values, trend)[1] - regress(values, with_tag)[1])[0] / 2)

    @property
    def between_runs(self) -> float:
        """Student's t, where each run of one value counts as a single part. Settings are often
        changed together, and then the scans step with every one of them."""
        runs = np.append(0, np.cumsum(np.diff(self.goal) != 0))
        counts, read = np.bincount(runs), self.held_out[self.target.known]
        goal, means = (np.bincount(runs, each) / counts for each in (self.goal, read))
        line, shared = np.polyfit(goal, means, 1, w=counts**0.5), counts @ (goal * means)
        left = float(counts @ np.square(means - np.polyval(line, goal)))
        return float(shared * np.sqrt((len(counts) - 2) / len(runs) / max(left, 1e-300)))


def _ridge(predictors: Array, values: Array, ridges: Array) -> Array:
    """(ridges, predictors, values)."""
    squares, axes = np.linalg.eigh(predictors.T @ predictors)
    loadings = axes.T @ (predictors.T @ values)
    return np.asarray(axes @ (loadings / (squares + len(values) * ridges[:, None])[:, :, None]))
