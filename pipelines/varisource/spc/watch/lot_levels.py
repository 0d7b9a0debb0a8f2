"""Following the level of each lot, so that a part is charted against its own lot."""

from itertools import pairwise

import numpy as np
from pydantic import BaseModel

from varisource.calibration.in_control import WILD
from varisource.calibration.lots import Lots
from varisource.scans import Array
from varisource.scoring.adjustment import Tags
from varisource.spc.watch.thresholds import threshold

_K = 1.5  # the reference value of the CUSUM over lots, in σ between them
_REMEMBERED = 4  # lots, which may mix at a changeover


class OpenLot(BaseModel):
    name: str
    parts: int = 0
    totals: list[float]
    sums: list[list[float]]  # (2, sources): of the CUSUM over the lots before it, down and up


class LotLevels:
    """A lot's level is the mean of its parts so far.

    It may lie only as far out as a CUSUM over the lots allows. What is beyond that stays in the
    parts, and so an odd lot raises an alarm, and so do several that are off the same way.
    """

    def __init__(self, lots: Lots, centre: Array, rate: float) -> None:
        """`rate` is that of false alarms, per part."""
        self._lots, self._centre = lots, centre
        self._within, self._between = np.array(lots.within), lots.between.clip(min=1e-150)
        self._height = threshold(_K, rate * lots.length / 2 / len(centre), len(lots.levels))

    def deviations(self, coordinates: Array, tags: Tags, open_lots: list[OpenLot]) -> Array:
        """`coordinates` less what their lots foretell, scaled to the σ within lots. This brings
        `open_lots` up to date."""
        names, found = self._lots.names(tags), coordinates - self._centre
        changes = np.flatnonzero(names[1:] != names[:-1]) + 1
        for start, stop in pairwise([0, *changes, len(names)] if len(names) else []):
            lot, run = self._open(names[start], open_lots), found[start:stop]
            low, high = self._bounds(lot)
            tamed = run.clip(low - WILD * self._within, high + WILD * self._within)
            totals = np.vstack([lot.totals, tamed]).cumsum(axis=0)
            earlier = lot.parts + np.arange(len(run))[:, None]
            run -= (totals[:-1] / earlier.clip(min=1)).clip(low, high)
            run *= np.sqrt(earlier / (earlier + 1))
            lot.parts, lot.totals = lot.parts + len(run), totals[-1].tolist()
        return np.asarray(found + self._centre)

    def _bounds(self, lot: OpenLot) -> Array:
        return np.asarray((self._height + _K - np.array(lot.sums)) * self._between * [[-1], [1]])

    def _open(self, name: str, open_lots: list[OpenLot]) -> OpenLot:
        if known := [lot for lot in open_lots if lot.name == name]:
            return known[0]
        sums = np.zeros((2, len(self._centre)))
        for last in open_lots[-1:]:
            level = np.divide(last.totals, last.parts) / np.hypot(
                self._between, self._within / last.parts**0.5
            )
            sums = (last.sums + level * [[-1], [1]] - _K).clip(0, self._height)
        open_lots.append(OpenLot(name=name, totals=[0.0] * len(self._centre), sums=sums.tolist()))
        del open_lots[:-_REMEMBERED]
        return open_lots[-1]
