"""What a surface's recipe sets aside, such as flying pixels, may be a pit, a burr or a scratch."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from varisource.prepare.surfaces import sites
from varisource.prepare.surfaces.geometry import dot
from varisource.prepare.surfaces.sampling import Sampler
from varisource.scans import Array

_EDGE_ROUNDS = 2  # of neighbours: a sensor's false readings at an edge land about so far inside it


@dataclass(frozen=True, eq=False)
class StraySearch:
    sampler: Sampler  # with no limit on a reading's distance
    inner: Array  # (sites,) bool: the samples that lie well away from any edge
    reach: float  # off a wall, what lies further out is clutter

    @classmethod
    def of(cls, sampler: Sampler, used: Array) -> Self:
        edge, (site, other) = ~used | sites.on_rim(sampler, used), sampler.kernel.nonzero()
        jumps = dot(sampler.sites[other] - sampler.sites[site], sampler.gauges[site])
        edge[site[np.abs(jumps) > sampler.least_outlier / 2]] = True
        for _ in range(_EDGE_ROUNDS):
            edge = sampler.kernel @ edge > 0
        reach = np.inf if sampler.is_grid else sampler.farthest or np.inf
        return cls(replace(sampler, farthest=0.0), ~edge, reach)

    def measure(self, points: Array, deviations: Array) -> Array:
        """(5,) of the `points` that lie far over or under the scan's own `deviations` (sites,).

        First their strength, which is the root of the sum of their squared heights, in units of
        the least that counts. Then the x, y, z and height of the furthest; NaN if there is none.
        """
        if len(points) and not self.sampler.is_grid:  # so that clutter costs no search
            low, high = self._box
            points = points[((points > low) & (points < high)).all(axis=1)]
        site, distance, located = self.sampler.locate(points)
        heights = distance - np.nan_to_num(deviations[site])
        least = self.sampler.least_outlier
        far = located & self.inner[site] & (np.abs(heights) > least) & (distance < self.reach)
        if not far.any():
            return np.array([0, *[np.nan] * 4])
        worst = np.where(far, np.abs(heights), 0).argmax()
        place = points[worst] - heights[worst] * self.sampler.directions[site[worst]]
        return np.array([np.linalg.norm(heights[far]) / least, *place, heights[worst]])

    @cached_property
    def _box(self) -> tuple[Array, Array]:
        places = self.sampler.sites
        return places.min(axis=0) - self.reach, places.max(axis=0) + self.reach
