"""Deciding which of a sampler's sites are measured well enough to be samples.

With very coarse rounding, such as 5 mm steps between readings 1 mm apart, sampling along the
normals keeps few.
"""

from dataclasses import replace

import numpy as np

from varisource.errors import FitError
from varisource.prepare.surfaces import sites
from varisource.prepare.surfaces.geometry import some
from varisource.prepare.surfaces.sampling import Sampler
from varisource.scans import Array

_LEAST_SEEN = 0.3  # of how often a site that is in plain view has a reading


def dependable(
    sampler: Sampler, parts: list[Array], registered: bool, max_points: int
) -> tuple[Sampler, Array]:
    """The sampler, and which of its sites nearly every scan measures well.

    A dropout is costly downstream. On the rim, or where normals cross an edge, what a site reads
    depends on how the part lay; only for fixtured parts is that wanted. A grid keeps its flanks,
    noisy as they are, since nothing else shows a feature's width.
    """
    count = len(sampler.sites)
    own = np.array([np.bincount(sampler.assign(part)[0], minlength=count) for part in parts[:8]])
    if own.any() and np.median(own[own > 0]) >= 6:
        sampler = replace(sampler, blends=False)
    seen, roughness = np.zeros(count), np.zeros((len(parts), count), np.float32)
    for row, part in enumerate(parts):
        sampled = sampler.sample(part)
        seen += ~np.isnan(sampled.deviations) / len(parts)
        roughness[row] = np.nan_to_num(sampled.roughness)
    usual = min(float(np.quantile(seen[seen > 0], 0.75)), 1.0) if seen.any() else 1.0
    slack = max(0.07, 1.01 / len(parts), 4 * np.sqrt(usual * (1 - usual) / len(parts)))
    # What is seen only from some turns is as worth watching as the rest.
    least_seen = _LEAST_SEEN * usual if registered else max(usual - slack, usual / 2)
    used = (seen >= least_seen) & (seen > 0)
    if registered and used.any():
        if not sampler.is_grid:
            rough = np.quantile(roughness, 0.8, axis=0)
            least = max(0.3 * sampler.step, 0.6 * sampler.rounding) ** 2
            used &= rough <= max(6 * float(np.median(rough[used])), least)
        used &= ~sites.on_rim(sampler, used)
    if used.sum() < 4:
        raise FitError(
            "The scans share too few places with readings. Check that they show one part, and "
            "that it lies still if registration is off."
        )
    used[np.setdiff1d(np.flatnonzero(used), some(np.flatnonzero(used), max_points))] = False
    return replace(sampler, by_distance=True), used
