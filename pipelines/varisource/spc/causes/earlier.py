"""What was already off when a change came, and what has become of it."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from varisource.calibration.in_control import InControl
from varisource.scans import Array
from varisource.scoring.readings import Readings
from varisource.spc.watch.state import Signal
from varisource.spc.watch.steps import FEWEST_BEFORE, is_off, standardised, statistics_of


@dataclass(frozen=True)
class Earlier:
    rows: slice  # the last parts before the change
    statistics: list[int]  # those that stood off in them
    still: list[int]  # those of them that the change has left where they were
    back: list[int]  # and those that have gone back to the usual with it

    @classmethod
    def of(
        cls, signal: Signal, own: int, readings: Readings, reference: InControl, climb: slice
    ) -> Self:
        """`own` is the statistic that signalled, in the rows `climb`."""
        rows = slice(max(climb.start - FEWEST_BEFORE, 0), climb.start)
        count, values = len(reference.sources), standardised(readings, reference)
        old, new = values[rows], values[climb.start : climb.stop + FEWEST_BEFORE]
        if len(old) < 2:
            return cls(rows, [], [], [])
        spread = old.std(axis=0).clip(min=1)
        leapt = is_off((new - np.median(old, axis=0)) / spread, np.sqrt(1 + len(new) / len(old)))
        statistics = [each for each in signal.aside if each <= count]
        moved, off = (statistics_of(each, count) for each in (leapt, is_off(new)))
        still = [each for each in statistics if each not in (own, *moved)]
        return cls(rows, statistics, still, [c for c in statistics if c not in (own, *still, *off)])

    def level(self, values: Array) -> float:
        """Where standardised `values` (parts,) stood, leaving out NaN. It is 0 if they were as
        usual for all that so few parts can tell."""
        known = values[self.rows][np.isfinite(values[self.rows])]
        return float(np.median(known)) if len(known) and is_off(known) else 0.0
