"""Averages over a surface's samples at several scales, each from the one before."""

from dataclasses import dataclass
from typing import Self
from weakref import WeakKeyDictionary

import numpy as np
from scipy.sparse import csr_array, eye_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from varisource.prepare.surfaces.recipe import SurfaceRecipe
from varisource.scans import Array

# In steps: how far apart the patches of each scale lie, and the σ of the blur that makes them.
_SCALES = ((0, 0.61), (0, 0.81), (2, 1.5), (4, 3.0))
_REACH = 2.5  # in σ; no distance on a grid is just that
_MOST_NEIGHBOURS = 48
_BUILT: WeakKeyDictionary[SurfaceRecipe, "Patches"] = WeakKeyDictionary()


@dataclass(frozen=True, eq=False)
class Patches:
    """A Gaussian pyramid. Its finest scale is the samples themselves."""

    places: Array  # (samples, 2 or 3), in steps
    blurs: list[csr_array]  # (patches of a scale, those of the one before)
    centres: Array  # (patches,): the sample at each one's middle, for all scales in a row
    scales: Array  # (patches,): from 0

    @classmethod
    def of(cls, recipe: SurfaceRecipe) -> "Patches":
        if recipe not in _BUILT:
            _BUILT[recipe] = cls.among(recipe.sampler.in_steps(recipe.samples))
        return _BUILT[recipe]

    @classmethod
    def among(cls, places: Array) -> Self:
        centres, blurs = [np.arange(len(places))], [eye_array(len(places), dtype="f", format="csr")]
        for apart, sigma in _SCALES:
            kept = finer = centres[-1]
            if apart:
                cells = np.floor((places[finer] - places.min(axis=0) + 0.5) / apart)
                kept = finer[np.sort(np.unique(cells, axis=0, return_index=True)[1])]
            centres.append(kept)
            blurs.append(_blur(places[finer], places[kept], sigma))
        scales = np.repeat(np.arange(len(centres)), list(map(len, centres)))
        return cls(places, blurs, np.concatenate(centres), scales)

    def averages(self, values: Array) -> Array:
        """(samples, parts) to (patches, parts)."""
        return np.vstack([values := blur @ values for blur in self.blurs])

    def smoothed(self, values: Array, rounds: int = 1) -> Array:
        """(samples, any), each with its nearest neighbours."""
        for _ in range(rounds):
            values = self.blurs[2] @ values
        return values

    @property
    def on_edge(self) -> Array:
        """(samples,) bool: those that lack some of the usual neighbours."""
        counts = np.diff(self.blurs[2].indptr)
        return np.asarray(counts < 0.75 * np.median(counts))

    def peak(self, values: Array, patch: int | np.intp) -> int:
        """The sample of this patch with the highest of `values` (samples,)."""
        reach = max(2.0 ** (self.scales[patch] - 1), 1.5)
        offsets = self.places - self.places[self.centres[patch]]
        return int(np.where(np.square(offsets).sum(axis=1) < reach**2, values, -np.inf).argmax())

    def region(self, marked: Array, sample: int) -> Array:
        """The `marked` (samples,) that hang together with this one, as indices."""
        members = np.union1d(np.flatnonzero(marked), [sample])
        labels = connected_components(self.blurs[1][members][:, members], directed=False)[1]
        return np.asarray(members[labels == labels[np.searchsorted(members, sample)]])


def _blur(places: Array, centres: Array, sigma: float) -> csr_array:
    search, reach = KDTree(places), _REACH * sigma
    apart, other = search.query(centres, _MOST_NEIGHBOURS, distance_upper_bound=reach)
    centre, rank = np.nonzero(np.isfinite(apart))
    weights = np.exp(-0.5 * (apart[centre, rank] / sigma) ** 2)
    weights = (weights / np.bincount(centre, weights)[centre]).astype(np.float32)
    return csr_array((weights, (centre, other[centre, rank])), (len(centres), len(places)))
