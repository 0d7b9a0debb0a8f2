"""A virtual line that moulds housings, whose boss begins to grow, under a Kinect."""

from datetime import timedelta
from functools import cache

import numpy as np

from varisource.scans import Array, Scan
from varisource.simulate import housing
from varisource.simulate.drifting import DriftingLine
from varisource.simulate.kinect import KinectLine
from varisource.simulate.shapes import NORMAL_SIGMA

_BOSS = housing.SOURCES.index("boss growth")


@cache
def _boss_mm() -> float:
    """How much taller a unit of that source makes the boss."""
    x = np.arange(-housing.HALF_LENGTH, housing.HALF_LENGTH)[:, None]
    y = np.arange(-housing.HALF_WIDTH, housing.HALF_WIDTH)
    grown = np.eye(len(housing.SOURCES))[_BOSS]
    return float((housing.heights(x, y, grown) - housing.heights(x, y, 0 * grown)).max())


class HousingLine(DriftingLine):
    """Depth frames. The boss grows taller."""

    letter, parts_per_lot, drift, pace = "H", 100, 4.0, timedelta(seconds=0.5)

    def _scan(self, numbers: Array, drifted: Array) -> list[Scan]:
        camera, scans = KinectLine(320, 240), []
        for drift in drifted * self.drift:
            sources = self._rng.normal(0, NORMAL_SIGMA, camera.n_sources)
            sources[_BOSS] += drift / _boss_mm()
            scans.append(camera.scan(sources, self._rng))
        return scans
