"""Reindexing: a registered scan's readings, wherever they fell, as values at fixed sites."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csc_array, csr_array
from scipy.spatial import KDTree

from varisource.prepare.surfaces.geometry import UP, dot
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

    def sample(self, points: Array) -> Sampled:
        site, distance, kept = self.locate(points)
        site, distance = site[kept], distance[kept]
        outside = 1 - len(site) / max(len(points), 1)
        mean, roughness = self.average(site, distance)
        exact = self.blends and self.by_distance
        if self.farthest and len(site):
            errors = np.abs(distance - mean.take(site))
            sound = errors <= max(7 * float(np.median(errors[::7])), self.least_outlier)
            if not sound.all():
                site, distance, kept[kept.copy()] = site[sound], distance[sound], sound
                mean = mean if exact else self.average(site, distance)[0]
        if exact:
            mean, coverage = self._blend(points[kept], site, distance)
        else:
            counts = np.bincount(site, minlength=len(self.sites))
            coverage = self.kernel @ counts if self.blends else counts
        if not self.is_grid and len(site):
            self._probe(mean, points)
        return Sampled(mean, roughness, outside, points[~kept], coverage)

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
        distance = dot(offsets, self._gauges.take(site, 0))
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
    def _gauges(self) -> Array:
        return np.asarray(self.normals / dot(self.normals, self.directions)[:, None])

    def average(self, site: Array, distance: Array) -> tuple[Array, Array]:
        """The mean and the variance of the distances at each site."""
        sums = [np.bincount(site, term, len(self.sites)) for term in (None, distance, distance**2)]
        count, total, squares = (self.kernel @ each if self.blends else each for each in sums)
        count = np.where(count > 0, count, np.nan)
        mean = total / count
        return mean, squares / count - mean**2

    def _blend(self, points: Array, site: Array, distance: Array) -> tuple[Array, Array]:
        """The mean distance at each site, and the weight behind it. Rounding readings to their
        sites would blur a small dent, and beat against their spacing so as to hide a small hole."""
        others, places = self._neighbours
        feet = points if self.is_grid else points - distance[:, None] * self.normals.take(site, 0)
        offsets = self.in_steps(feet - self.sites.take(site, 0)).T.astype(np.float32)
        squares = np.zeros((len(site), others.shape[1]), np.float32)
        for own, theirs in zip(offsets, places, strict=True):
            squares += np.square(theirs.take(site, 0) - own[:, None])
        real = np.isfinite(squares)
        weights = real * np.exp(squares.clip(max=_FARTHEST_WEIGHED**2) / (-2 * BLUR**2))
        starts = np.arange(len(site) + 1, dtype=np.int32) * others.shape[1]
        entries = weights.ravel(), others.take(site, 0).ravel(), starts
        blending = csc_array(entries, (len(self.sites), len(site)))
        count, total = (blending @ np.column_stack([np.ones(len(site)), distance])).T
        return total / np.where(count > 0, count, np.nan), count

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

    def _probe(self, deviations: Array, points: Array) -> None:
        """Where a curved surface has moved far, every reading may be nearer to another site.
        Follow such a site's normal until it meets the scan."""
        empty = np.flatnonzero(np.isnan(deviations))
        if not len(empty) or not self.blends:
            return
        tree = KDTree(points, balanced_tree=False, compact_nodes=False)
        sites, normals, along = self.sites[empty], self.normals[empty], np.zeros(len(empty))
        for _ in range(4):
            offsets = points[tree.query(sites + along[:, None] * normals)[1]] - sites
            along = dot(offsets, normals)
        met = dot(offsets, offsets) - along**2 < self.step**2
        met &= np.abs(along) < (self.farthest or np.inf)
        deviations[empty[met]] = along[met]
