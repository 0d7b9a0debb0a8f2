"""The exponentially weighted moving average: zₜ = λ x̄ₜ + (1 − λ) zₜ₋₁, from the centre."""

from dataclasses import dataclass

import numpy as np
from scipy import signal

from varisource.scans import Array
from varisource.spc.charts.base import ControlChart, Trace, require_positive, scattered
from varisource.spc.charts.process import Process
from varisource.spc.charts.subgroups import Subgroups

USUAL_WEIGHT = 0.2


@dataclass(frozen=True)
class Ewma(ControlChart[Process]):
    """The limits lie `width` sigmas of the average out, so they are narrower at the start.

    With `steady`, they have their final width throughout, as published run lengths assume.
    A missing point leaves the average alone.
    """

    weight: float = USUAL_WEIGHT
    width: float = 3.0
    steady: bool = False
    upper_only: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        require_positive("weight", self.weight, 1)
        require_positive("width", self.width)

    def _follow(self, memory: Array | None, groups: Subgroups) -> tuple[Array, list[Trace]]:
        """The memory is the average's offset from the centre, and its variance over sigma²."""
        weight, present = self.weight, groups.sizes > 0
        if memory is None:
            memory = np.array([0, self.steady * weight / (2 - weight) / self.subgroup])
        centre = np.full(len(present), self.process.centre)
        offsets = decayed(weight * (groups.means - centre)[present], 1 - weight, memory[:1])
        variances = decayed(weight**2 / groups.sizes[present], (1 - weight) ** 2, memory[1:])
        reach = self.width * self.process.within * scattered(np.sqrt(variances[1:]), present)
        low = centre - (np.nan if self.upper_only else 1) * reach
        trace = Trace("ewma", centre + scattered(offsets[1:], present), centre, low, centre + reach)
        return np.array([offsets[-1], variances[-1]]), [trace]


def decayed(inputs: Array, keep: float, start: Array) -> Array:
    """yₜ = keep · yₜ₋₁ + inputsₜ along the first axis, with y₀ = `start` (1, ...) in front."""
    return np.asarray(signal.lfilter([1.0], [1.0, -keep], np.concatenate([start, inputs]), axis=0))
