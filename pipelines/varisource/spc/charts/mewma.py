"""The multivariate EWMA: the T² of the smoothed variables, by their steady covariance."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy import optimize, stats

from varisource.scans import Array
from varisource.spc.charts.base import ControlChart, Trace, require_positive, scattered
from varisource.spc.charts.ewma import USUAL_WEIGHT, decayed
from varisource.spc.charts.process import JointProcess
from varisource.spc.charts.subgroups import Subgroups

USUAL_RUN_LENGTH = 370.4  # that of limits at three sigma


@dataclass(frozen=True)
class Mewma(ControlChart[JointProcess]):
    """Without a `limit`, good parts signal as rarely as on a Shewhart chart."""

    weight: float = USUAL_WEIGHT
    limit: float | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        require_positive("weight", self.weight, 1)
        if self.limit is not None:
            require_positive("limit", self.limit)

    def _follow(self, memory: Array | None, groups: Subgroups) -> tuple[Array, list[Trace]]:
        weight, present, variables = self.weight, groups.sizes > 0, len(self.process.centre)
        sigmas = self.process.standardised(groups.means) * np.sqrt(groups.sizes)[:, None]
        start = np.zeros((1, variables)) if memory is None else memory
        smoothed = decayed(weight * sigmas[present], 1 - weight, start)
        values = scattered((smoothed[1:] ** 2).sum(axis=1) * (2 - weight) / weight, present)
        limit = self.limit or mewma_limit(variables, weight, USUAL_RUN_LENGTH)
        centre, low, high = (np.full(len(values), line) for line in (variables, np.nan, limit))
        return smoothed[-1:].copy(), [Trace("mewma", values, centre.astype(float), low, high)]


@lru_cache(maxsize=256)
def mewma_limit(variables: int, weight: float, run_length: float) -> float:
    """The limit with this mean run length in control. For one variable, it is an EWMA's width²."""
    unsmoothed = stats.chi2.isf(1 / run_length, variables)

    def miss(limit: float) -> float:
        return float(np.log(_run_length(variables, weight, limit) / run_length))

    return float(optimize.brentq(miss, 1e-3, 1.01 * unsmoothed, xtol=1e-6))


def _run_length(variables: int, weight: float, limit: float) -> float:
    """By the integral equation in r = |z| / λ, whose next square is χ² with centre (1 − λ)² r²."""
    edge = np.sqrt(limit / (weight * (2 - weight)))
    nodes, shares = np.polynomial.legendre.leggauss(30 + 2 * int(edge))
    radii = edge * (nodes + 1) / 2
    pulls = ((1 - weight) * np.append(0, radii)[:, None]) ** 2
    moves = stats.ncx2.pdf(radii**2, variables, pulls) * radii * edge * shares
    onward = np.linalg.solve(np.eye(len(radii)) - moves[1:], np.ones(len(radii)))
    return float(1 + moves[0] @ onward)
