"""Shewhart charts: individuals, moving range, X̄–R and X̄–S, with limits at three sigma."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import ClassVar

import numpy as np

from varisource.scans import Array
from varisource.spc.charts import rules
from varisource.spc.charts.base import ControlChart, Trace
from varisource.spc.charts.process import Process
from varisource.spc.charts.subgroups import Spread, Subgroups
from varisource_schemas.charts import Rule

WIDTH = 3


@dataclass(frozen=True)
class _Means(ControlChart[Process]):
    """`rules` names run rules or sets of them. They pass over a missing point."""

    rules: Sequence[str] = ()
    upper_only: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        rules.run_rules(self.rules)

    @cached_property
    def _run_rules(self) -> list[Rule]:
        return rules.run_rules(self.rules)

    def _means(self, name: str, memory: Array | None, groups: Subgroups) -> tuple[Array, Trace]:
        """The memory is the last few points, as (points, 2): the value, and it in sigmas."""
        values, present = groups.means, groups.sizes > 0
        centre = np.full(len(values), self.process.centre)
        sigma = self.process.within / np.sqrt(np.where(present, groups.sizes, self.subgroup))
        earlier = np.empty((0, 2)) if memory is None else memory
        seen = np.concatenate([earlier, np.array([values, (values - centre) / sigma]).T[present]])
        patterns = {rule: np.zeros(len(values), bool) for rule in self._run_rules}
        for rule, marks in patterns.items():
            found = rules.broken(rule, seen[:, 0], seen[:, 1], self.upper_only)
            marks[present] = found[len(earlier) :]
        low = centre - (np.nan if self.upper_only else WIDTH) * sigma
        trace = Trace(name, values, centre, low, centre + WIDTH * sigma, patterns)
        return seen[-rules.LONGEST_PATTERN :].copy(), trace


@dataclass(frozen=True)
class Individuals(_Means):
    subgroup: int = field(default=1, init=False)

    def _follow(self, memory: Array | None, groups: Subgroups) -> tuple[Array, list[Trace]]:
        memory, trace = self._means("individuals", memory, groups)
        return memory, [trace]


@dataclass(frozen=True)
class MovingRange(ControlChart[Process]):
    """A missing reading has no range with either of its neighbours."""

    subgroup: int = field(default=1, init=False)

    def _follow(self, memory: Array | None, groups: Subgroups) -> tuple[Array, list[Trace]]:
        values = np.append(np.nan if memory is None else memory, groups.means)
        pairs = Subgroups(np.column_stack([values[:-1], values[1:]]))
        return values[-1:].copy(), [_spreads("moving range", self.process, pairs, "range")]


@dataclass(frozen=True)
class XbarR(_Means):
    """Two traces: the subgroups' means, and their ranges."""

    subgroup: int = 5

    least_subgroup: ClassVar[int] = 2
    spread: ClassVar[Spread] = "range"

    def _follow(self, memory: Array | None, groups: Subgroups) -> tuple[Array, list[Trace]]:
        memory, means = self._means("mean", memory, groups)
        return memory, [means, _spreads(self.spread, self.process, groups, self.spread)]


@dataclass(frozen=True)
class XbarS(XbarR):
    """Two traces: the subgroups' means, and their standard deviations."""

    spread: ClassVar[Spread] = "deviation"


def _spreads(name: str, process: Process, groups: Subgroups, kind: Spread) -> Trace:
    """Spreads are skewed, and moving ranges overlap, so the run rules don't hold for them."""
    centre, sigma = (process.within * moment for moment in groups.spread_moments(kind))
    low = (centre - WIDTH * sigma).clip(min=0)
    return Trace(name, groups.spreads(kind), centre, low, centre + WIDTH * sigma)
