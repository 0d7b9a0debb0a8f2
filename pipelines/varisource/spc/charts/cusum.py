"""The tabular cumulative sum: Sₜ = max(0, Sₜ₋₁ ± zₜ − k), in sigmas of a subgroup's mean."""

from dataclasses import dataclass

import numpy as np

from varisource.errors import VarisourceError
from varisource.scans import Array
from varisource.spc.charts.base import ControlChart, Trace, require_positive, scattered
from varisource.spc.charts.process import Process
from varisource.spc.charts.subgroups import Subgroups


@dataclass(frozen=True)
class Cusum(ControlChart[Process]):
    """A trace for each side. `k` is the reference value, half the shift to find. `limit` is h.

    Neither a signal nor a missing point resets the sums.
    """

    k: float = 0.5
    limit: float = 5.0
    upper_only: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        require_positive("limit", self.limit)
        if not 0 <= self.k < np.inf:
            raise VarisourceError(f"The chart's k must be 0 or more, not {self.k:g}.")

    def _follow(self, memory: Array | None, groups: Subgroups) -> tuple[Array, list[Trace]]:
        present, process = groups.sizes > 0, self.process
        sigmas = ((groups.means - process.centre) * np.sqrt(groups.sizes) / process.within)[present]
        sides = {"upper sum": 1} if self.upper_only else {"upper sum": 1, "lower sum": -1}
        starts = [0.0] * len(sides) if memory is None else memory.tolist()
        zero, traces, ends = np.zeros(len(present)), [], []
        for (name, side), start in zip(sides.items(), starts, strict=True):
            sums = _floored_sums(side * sigmas - self.k, start)
            values = scattered(sums[1:], present)
            traces.append(Trace(name, values, zero, zero + np.nan, zero + self.limit))
            ends.append(sums[-1])
        return np.array(ends), traces


def _floored_sums(steps: Array, total: float) -> Array:
    """With `total` in front. The closed form by `cumsum` loses every digit after one wild step."""
    sums = [total]
    for step in steps.tolist():
        total = total + step if total > -step else 0.0
        sums.append(total)
    return np.array(sums)
