"""What all charts share: parts go in, in any batches, and traces come out."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar, Generic, TypeVar

import numpy as np

from varisource.errors import VarisourceError
from varisource.scans import Array
from varisource.spc.charts.process import JointProcess, Process, as_readings, check_subgroup
from varisource.spc.charts.subgroups import Subgroups
from varisource_schemas.charts import Rule

AnyProcess = TypeVar("AnyProcess", Process, JointProcess)


@dataclass(frozen=True, eq=False)
class Trace:
    """One panel of a chart. Arrays are (points,), with NaN for no value or no such line.

    Point k of a whole pass stands for the parts from `k * subgroup`, counted from 0.
    """

    name: str
    values: Array
    centre: Array
    low: Array
    high: Array
    patterns: Mapping[Rule, Array] = field(default_factory=dict)  # where each run rule is broken

    @property
    def broken(self) -> dict[Rule, Array]:
        """The limit rule always applies."""
        return {
            "beyond_limit": (self.values > self.high) | (self.values < self.low),
            **self.patterns,
        }

    @property
    def signals(self) -> Array:
        return np.asarray(np.logical_or.reduce(list(self.broken.values())))


@dataclass(frozen=True, eq=False)
class State:
    """All that a chart keeps between batches. `State()` is that of a fresh chart."""

    waiting: Array | None = None  # the readings of an unfinished subgroup
    memory: Array | None = None


@dataclass(frozen=True)
class ControlChart(ABC, Generic[AnyProcess]):
    """A chart never changes: its limits follow from `process`, and `State` holds the rest."""

    process: AnyProcess
    subgroup: int = 1

    least_subgroup: ClassVar[int] = 1

    def __post_init__(self) -> None:
        check_subgroup(self.subgroup, self.least_subgroup)

    def run(self, values: Any) -> list[Trace]:
        """One pass over (parts,) values, or (parts, variables), with NaN for a missing one."""
        return self.advance(State(), values)[1]

    def advance(self, state: State, values: Any) -> tuple[State, list[Trace]]:
        """Each trace has a point for each subgroup that these parts complete."""
        readings = as_readings(values, joint=isinstance(self.process, JointProcess))
        if state.waiting is not None:
            readings = np.concatenate([state.waiting, readings])
        whole = len(readings) - len(readings) % self.subgroup
        memory, traces = self._follow(state.memory, Subgroups.of(readings[:whole], self.subgroup))
        return State(readings[whole:].copy(), memory), traces

    @abstractmethod
    def _follow(self, memory: Array | None, groups: Subgroups) -> tuple[Array | None, list[Trace]]:
        """Go on from `memory`, which is None at the start, and leave it unchanged."""


def scattered(values: Array, present: Array) -> Array:
    """The values of the points that are `present`, with NaN at the others."""
    full = np.full(len(present), np.nan)
    full[present] = values
    return full


def require_positive(name: str, value: float, most: float = np.inf) -> None:
    if not (0 < value <= most and np.isfinite(value)):
        bound = f" and at most {most:g}" if np.isfinite(most) else ""
        raise VarisourceError(f"The chart's {name} must be above 0{bound}, not {value:g}.")
