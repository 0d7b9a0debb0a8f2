"""Hotelling's T²: n (x̄ − μ)ᵀ S⁻¹ (x̄ − μ), of single parts or of subgroups."""

from dataclasses import dataclass

import numpy as np
from scipy import stats

from varisource.errors import VarisourceError
from varisource.scans import Array
from varisource.spc.charts.base import ControlChart, Trace, require_positive
from varisource.spc.charts.process import JointProcess
from varisource.spc.charts.subgroups import Subgroups


@dataclass(frozen=True)
class Hotelling(ControlChart[JointProcess]):
    """`rate` is the share of good points above the limit, and the centre line is their median.

    Set `of_baseline` to chart the very parts that `process` was fitted on. They drew the estimates
    towards themselves, so their limit is lower than that of new parts.
    """

    rate: float = 0.0027
    of_baseline: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        require_positive("rate", self.rate, 0.5)
        if self.of_baseline and (self.subgroup == 1) != (self.process.subgroups == 1):
            raise VarisourceError("Chart a baseline in the subgroups that it was fitted with.")

    def _follow(self, memory: Array | None, groups: Subgroups) -> tuple[None, list[Trace]]:
        values = groups.sizes * (self.process.standardised(groups.means) ** 2).sum(axis=1)
        sizes = np.where(groups.sizes, groups.sizes, self.subgroup)
        centre, high = (self._exceeded(share, sizes) for share in (0.5, self.rate))
        return None, [Trace("t2", values, centre, np.full(len(values), np.nan), high)]

    def _exceeded(self, share: float, sizes: Array) -> Array:
        """The T² that this share of the good subgroups of each size lie above."""
        variables, parts = len(self.process.centre), self.process.parts
        if parts is None:
            return np.full(len(sizes), stats.chi2.isf(share, variables))
        freedom = parts - self.process.subgroups
        if self.of_baseline and self.subgroup == 1:
            beta = stats.beta.isf(share, variables / 2, (freedom - variables) / 2)
            return np.full(len(sizes), freedom**2 / parts * beta)
        left = freedom - variables + 1
        t2 = variables * freedom / left * stats.f.isf(share, variables, left)
        return np.asarray(t2 * (1 + (-1 if self.of_baseline else 1) * sizes / parts))
