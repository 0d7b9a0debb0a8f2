"""A virtual line that moulds housings, whose boss begins to grow, under a Kinect."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta
from functools import cache

import numpy as np

from varisource.scans import Scan
from varisource.simulate import housing
from varisource.simulate.kinect import KinectLine
from varisource.simulate.shapes import NORMAL_SIGMA

_BOSS = housing.SOURCES.index("boss growth")
_PARTS_PER_LOT = 50


@cache
def _boss_mm() -> float:
    """How much taller a unit of that source makes the boss."""
    x = np.arange(-housing.HALF_LENGTH, housing.HALF_LENGTH)[:, None]
    y = np.arange(-housing.HALF_WIDTH, housing.HALF_WIDTH)
    grown = np.eye(len(housing.SOURCES))[_BOSS]
    return float((housing.heights(x, y, grown) - housing.heights(x, y, 0 * grown)).max())


class HousingLine:
    """Makes numbered depth frames.

    After `steady_parts`, the boss grows taller by `drift_mm` over `drifting_parts`, and stays
    there. The clock is set so that the drift ends now.
    """

    pace = timedelta(seconds=1)

    def __init__(
        self, steady_parts: int, drifting_parts: int, drift_mm: float = 4.0, seed: int = 0
    ) -> None:
        self.steady_parts = steady_parts
        self.drifting_parts = drifting_parts
        self.drift_mm = drift_mm
        self._camera = KinectLine(320, 240)
        self._rng = np.random.default_rng(seed)
        self._made = 0
        now = datetime.now(UTC).replace(microsecond=0)
        self._started = now - self.pace * (steady_parts + drifting_parts)

    @staticmethod
    def part_id(number: int) -> str:
        return f"H{number:05d}"

    def make(self, count: int) -> list[Scan]:
        """The next `count` parts."""
        self._made += count
        return [self._part(number) for number in range(self._made - count + 1, self._made + 1)]

    def _part(self, number: int) -> Scan:
        drifted = np.clip((number - self.steady_parts) / self.drifting_parts, 0, 1)
        sources = self._rng.normal(0, NORMAL_SIGMA, self._camera.n_sources)
        sources[_BOSS] += drifted * self.drift_mm / _boss_mm()
        return replace(
            self._camera.scan(sources, self._rng),
            part_id=self.part_id(number),
            measured_at=self._started + self.pace * number,
            tags={"lot": f"L{(number - 1) // _PARTS_PER_LOT + 1}"},
        )
