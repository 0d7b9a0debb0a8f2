"""Deciding which of a sampler's sites are measured well enough to be samples."""

from dataclasses import replace

import numpy as np

from varisource.errors import FitError
from varisource.prepare.surfaces import sites
from varisource.prepare.surfaces.geometry import (
    some,
)
from varisource.prepare.surfaces.sampler_setup import STEEP
from varisource.prepare.surfaces.sampling import Sampler
from varisource.scans import Array

_SLOPING = 0.64  # the z of a normal on a slope of 50°


def dependable(
    sampler: Sampler, parts: list[Array], registered: bool, max_points: int
) -> tuple[Sampler, Array]:
    """The sampler, and which of its sites nearly every scan measures well.

    A dropout is costly downstream. On an edge, what a site reads depends on how the part lay,
    which would pass for a source; only for fixtured parts is that wanted.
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
    used = (seen >= max(usual - slack, usual / 2)) & (seen > 0)
    if registered and used.any():
        rough = np.quantile(roughness, 0.8, axis=0)
        least = max(0.3 * sampler.step, 0.6 * sampler.rounding) ** 2
        used &= rough <= max(6 * float(np.median(rough[used])), least)
        if sampler.is_grid:
            used &= sampler.normals[:, 2] > STEEP
        used &= ~sites.on_rim(sampler, used)
    if used.sum() < 4:
        raise FitError(
            "The scans share too few places with readings. Check that they show one part, and "
            "that it lies still if registration is off."
        )
    used[np.setdiff1d(np.flatnonzero(used), some(np.flatnonzero(used), max_points))] = False
    return replace(sampler, by_distance=True), used


def without_grazed(sampler: Sampler, used: Array, parts: list[Array]) -> Array:
    """A slope that the sensor sometimes sees at a grazing angle helps to place a part, but its
    occasional false readings would set the limit for dents everywhere."""
    sloping = sampler.normals[:, 2] < _SLOPING
    if not sampler.is_grid or not 0 < sloping[used].mean() < 0.35:
        return used

    def smoothed(values: Array) -> Array:
        for _ in range(3):
            values = sampler.kernel @ (values * used) / np.maximum(sampler.kernel @ used, 1e-9)
        return values

    deviations = np.nan_to_num([sampler.sample(part).deviations for part in parts])
    noise = smoothed(np.var([each - smoothed(each) for each in deviations], axis=0))
    ordinary = max(1.3 * float(np.median(noise[used & ~sloping])), (sampler.step / 20) ** 2)
    if np.median(noise[used & sloping]) <= ordinary:
        return used
    # All of them: one that the first scans happened to see well will be grazed in its turn.
    kept = used & ~sloping
    return np.asarray(kept & ~sites.on_rim(sampler, kept))
