"""Reindexing: a registered scan's readings, wherever they fell, as values at fixed sites.

Blending flattens the peak of a feature that is only a few readings across.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import ndimage
from scipy.sparse import csc_array, csr_array
from scipy.spatial import KDTree

from varisource.prepare.surfaces.geometry import UP, blocks, dot, nearest_known
from varisource.scans import Array

REACH = 1.5  # in steps: a site with no reading this near is masked
BLUR = 0.6  # in steps
_MOST_NEIGHBOURS = 14
_FARTHEST_WEIGHED = 2.5  # in steps: a reading beyond this still counts, if there is no other


@dataclass(frozen=True, eq=False)
class Sampled:
    deviations: Array  # (sites,): from each site along its direction, NaN for no reading
    roughness: Array  # (sites,): the variance of the readings behind each deviation
    outside: float  # the share of the readings that belong to no site
    unused: Array  # (readings, 3): those, and any that lie far from the others of their site
    coverage: Array  # (sites,): how many readings each deviation rests on, by their weights


class _Assigned(NamedTuple):
    """A block of readings, with the site and the distance of each that is `kept`."""

    points: Array
    kept: Array
    site: Array
    distance: Array

    def errors(self, means: Array, every: int = 1) -> Array:
        return np.asarray(np.abs(self.distance[::every] - means.take(self.site[::every])))

    def only(self, chosen: Array) -> "_Assigned":
        kept = self.kept.copy()
        kept[self.kept] = chosen
        return _Assigned(self.points, kept, self.site[chosen], self.distance[chosen])


@dataclass(frozen=True, eq=False)
class Sampler:
    """Sites on the typical surface. Each averages the nearby readings' distances from that
    surface, rather than their heights, so that it doesn't matter where on a slope they fell."""

    sites: Array  # (sites, 3)
    normals: Array  # (sites, 3): of the surface
    pitch: Array  # (2,): of the height grid; empty where distances run along the normals
    step: float
    blends: bool  # whether readings are so sparse that a site needs those of its neighbours
    farthest: float  # a reading further off is not of this part; 0 for no limit
    rounding: float = 0.0  # of the readings, so one that is a single step off is no outlier
    by_distance: bool = False  # whether a reading is blended from where it fell, or from its site

    @property
    def is_grid(self) -> bool:
        return bool(self.pitch.size)

    @cached_property
    def directions(self) -> Array:
        return np.tile(UP, (len(self.sites), 1)) if self.is_grid else self.normals

    @property
    def least_outlier(self) -> float:
        """A reading no further than this from the others of its site is always sound."""
        return 1.5 * max(self.step, self.rounding)

    def sample(self, *clouds: Array) -> Sampled:
        """Of the readings (n, 3) of all the `clouds` together."""
        found = [self._assigned(each[rows]) for each in clouds for rows in blocks(len(each))]
        assigned = sum(len(each.site) for each in found)
        outside = 1 - assigned / max(sum(map(len, clouds)), 1)
        mean, roughness, coverage = self._averaged(found)
        exact, stale = self.blends and self.by_distance, False
        if self.farthest and assigned:
            usual = np.median(np.concatenate([each.errors(mean, 7) for each in found]))
            for index, each in enumerate(found):
                sound = each.errors(mean) <= max(7 * float(usual), self.least_outlier)
                if not sound.all():
                    found[index], stale = each.only(sound), True
        if exact:
            coverage, total = sum(map(self._blend, found), np.zeros((2, 1)))
            mean = total / np.where(coverage > 0, coverage, np.nan)
        elif stale:
            mean, _, coverage = self._averaged(found)
        if not self.is_grid and assigned:
            self._probe(mean, clouds)
        unused = np.concatenate([each.points.compress(~each.kept, 0) for each in found])
        return Sampled(mean, roughness, outside, unused, coverage)

    def assign(self, points: Array) -> tuple[Array, Array]:
        """For each reading that has one: its site, and its distance from the surface there."""
        site, distance, kept = self.locate(points)
        return site[kept], distance[kept]

    def locate(self, points: Array) -> tuple[Array, Array, Array]:
        """As `assign` for every reading, and whether it has a site."""
        if self.is_grid:
            corner, table = self.cells
            row, column = (
                np.clip((points[:, axis] - corner[axis]) / self.pitch[axis] + 0.5, 0, count - 1)
                for axis, count in enumerate(table.shape)
            )
            site = table[row.astype(np.intp), column.astype(np.intp)]
        else:
            site = self._tree.query(points, distance_upper_bound=self.farthest or np.inf)[1]
            site[site == len(self.sites)] = -1
        offsets = points - self.sites.take(site, 0)
        distance = dot(offsets, self.gauges.take(site, 0))
        kept = (site >= 0) & (np.abs(distance) < (self.farthest or np.inf))
        if not self.is_grid:
            kept &= dot(offsets, offsets) - distance**2 < (REACH * self.step) ** 2 + distance**2 / 4
        return site, distance, kept

    @cached_property
    def cells(self) -> tuple[Array, Array]:
        """The grid's first x and y, and each cell's site or -1, with an empty border."""
        corner = self.sites[:, :2].min(axis=0) - self.pitch
        index = np.rint((self.sites[:, :2] - corner) / self.pitch).astype(np.intp)
        table = np.full(index.max(axis=0) + 2, -1)
        table[tuple(index.T)] = np.arange(len(index))
        return corner, table

    @cached_property
    def kernel(self) -> csr_array:
        """(sites, sites): how much each site takes from each neighbour."""
        places = self.in_steps(self.sites)
        apart, other = KDTree(places).query(places, _MOST_NEIGHBOURS, distance_upper_bound=REACH)
        site, rank = np.nonzero(np.isfinite(apart))
        other, weights = other[site, rank], np.exp(-0.5 * (apart[site, rank] / BLUR) ** 2)
        facing = dot(self.directions[site], self.directions[other]) > 0
        return csr_array((weights[facing], (site[facing], other[facing])), (len(places),) * 2)

    @cached_property
    def _tree(self) -> KDTree:
        return KDTree(self.sites)

    @cached_property
    def gauges(self) -> Array:
        """(sites, 3): an offset times this is the distance from the site's tangent plane."""
        return np.asarray(self.normals / dot(self.normals, self.directions)[:, None])

    def average(self, site: Array, distance: Array) -> tuple[Array, Array]:
        """The mean and the variance of the distances at each site."""
        return self._moments(self._sums(site, distance))[:2]

    def _assigned(self, points: Array) -> _Assigned:
        site, distance, kept = self.locate(points)
        return _Assigned(points, kept, site[kept].astype(np.int32), distance[kept])

    def _averaged(self, found: list[_Assigned]) -> tuple[Array, Array, Array]:
        return self._moments(sum((self._sums(e.site, e.distance) for e in found), np.zeros((3, 1))))

    def _sums(self, site: Array, distance: Array) -> Array:
        terms = None, distance, distance**2
        return np.array([np.bincount(site, term, len(self.sites)) for term in terms])

    def _moments(self, sums: Array) -> tuple[Array, Array, Array]:
        """The mean and the variance at each site, and the weight behind them."""
        count, total, squares = (self.kernel @ each if self.blends else each for each in sums)
        known = np.where(count > 0, count, np.nan)
        mean = total / known
        return mean, squares / known - mean**2, count

    def _blend(self, readings: _Assigned) -> Array:
        """(2, sites): the weight of the readings, and their weighted distances. Rounding them to
        their sites would blur a small dent, and beat against their spacing to hide a small hole."""
        (others, places), (points, kept, site, distance) = self._neighbours, readings
        feet = points.compress(kept, 0)
        if self.is_grid:
            distance = self._above_spline(feet)
        else:
            feet -= distance[:, None] * self.normals.take(site, 0)
        offsets = self.in_steps(feet - self.sites.take(site, 0)).T.astype(np.float32)
        squares = np.zeros((len(site), others.shape[1]), np.float32)
        for own, theirs in zip(offsets, places, strict=True):
            squares += np.square(theirs.take(site, 0) - own[:, None])
        real = np.isfinite(squares)
        weights = real * np.exp(squares.clip(max=_FARTHEST_WEIGHED**2) / (-2 * BLUR**2))
        starts = np.arange(len(site) + 1, dtype=np.int32) * others.shape[1]
        entries = weights.ravel(), others.take(site, 0).ravel(), starts
        blending = csc_array(entries, (len(self.sites), len(site)))
        return np.asarray((blending @ np.column_stack([np.ones(len(site)), distance])).T)

    def _above_spline(self, points: Array) -> Array:
        """Heights over a smooth surface through the sites. The kinks between tangent planes would
        beat against the sensor's rows, and that moiré would pass for a source."""
        places = ((points[:, :2] - self.cells[0]) / self.pitch).T
        spline = ndimage.map_coordinates(self._spline, places, None, 2, "mirror", prefilter=False)
        return np.asarray(points[:, 2] - spline)

    @cached_property
    def _spline(self) -> Array:
        table = self.cells[1]
        return np.asarray(ndimage.spline_filter(self.sites[nearest_known(table), 2], 2))

    @cached_property
    def _neighbours(self) -> tuple[Array, Array]:
        """Those of the kernel (sites, most), and where they lie from each site (axes, sites, most).
        A row is filled up with infinitely far ones."""
        pairs, places = self.kernel.tocoo(), self.in_steps(self.sites)
        rank = np.arange(pairs.nnz) - self.kernel.indptr[pairs.row]
        others = np.zeros((len(places), rank.max() + 1), np.int32)
        offsets = np.full((places.shape[1], *others.shape), np.inf, np.float32)
        others[pairs.row, rank] = pairs.col
        offsets[:, pairs.row, rank] = (places[pairs.col] - places[pairs.row]).T
        return others, offsets

    def in_steps(self, points: Array) -> Array:
        return np.asarray(points[:, :2] / self.pitch if self.is_grid else points / self.step)

    def _probe(self, deviations: Array, clouds: Sequence[Array]) -> None:
        """Where a curved surface has moved far, every reading may be nearer to another site.
        Follow such a site's normal until it meets the scan."""
        empty = np.flatnonzero(np.isnan(deviations))
        if not len(empty) or not self.blends:
            return
        points = np.concatenate(clouds)
        tree = KDTree(points, balanced_tree=False, compact_nodes=False)
        sites, normals, along = self.sites[empty], self.normals[empty], np.zeros(len(empty))
        for _ in range(4):
            offsets = points[tree.query(sites + along[:, None] * normals)[1]] - sites
            along = dot(offsets, normals)
        met = dot(offsets, offsets) - along**2 < self.step**2
        met &= np.abs(along) < (self.farthest or np.inf)
        deviations[empty[met]] = along[met]
