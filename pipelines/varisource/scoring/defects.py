"""The place, size and true depth of a defect that has been found on a surface."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import least_squares

from varisource.prepare.surfaces.recipe import SurfaceRecipe
from varisource.prepare.surfaces.sampling import BLUR
from varisource.scans import Array
from varisource.scoring.patches import Patches

_MOST_SAMPLES = 150  # of those around a dent
_NODES, _WEIGHTS = np.polynomial.hermite_e.hermegauss(4)
_SMALLEST = 0.5  # radius, in steps: no reading tells of less
# Where noise leaves a dent's shape open, it is round and between a bell and a bowl. These are
# how far it may be otherwise: its radius from the first guess, its elongation, and its flatness.
_DOUBTS = np.array([0.3, 0.35, 0.35, 0.35])
_FLATNESS = 1.3


@dataclass(frozen=True)
class Defect:
    sample: int  # the nearest to its middle
    depth: float  # square to the surface, outward positive; 0 for a hole
    size: float  # its longest width, at half its depth
    is_hole: bool = False


def size_hole(recipe: SurfaceRecipe, region: Array) -> Defect:
    """`region` are the samples that lack most of their readings."""
    sites = recipe.sampler.sites[recipe.used][region]
    offsets = sites - sites.mean(axis=0)
    along = offsets @ np.linalg.svd(offsets, full_matrices=False)[2][0]
    middle = region[np.square(offsets).sum(axis=1).argmin()]
    return Defect(int(middle), 0.0, float(np.ptp(along) + recipe.step), is_hole=True)


def size_dent(recipe: SurfaceRecipe, region: Array, residual: Array, noise: Array) -> Defect:
    """`region` are the samples over about half its depth, and the others are (samples,).

    A sample averages readings, which flattens a narrow dent, and the deepest sample is deep partly
    by chance. So an elliptical bowl, averaged the same way, is fitted to all those around it.
    """
    sampler, places = recipe.sampler, Patches.of(recipe).places
    offsets = places - places[region].mean(axis=0)
    distances = np.linalg.norm(offsets, axis=1)
    near = np.flatnonzero((distances < 1.5 * distances[region].max() + 2.5) & ~np.isnan(residual))
    inside = np.isin(near, region)
    deepest = region[np.nan_to_num(np.abs(residual[region])).argmax()]
    as_read = Defect(int(deepest), float(np.nan_to_num(residual[deepest])), recipe.step)
    if inside.sum() < 1 or len(near) < 8:
        return as_read
    near = np.append(_some(near[inside]), _some(near[~inside]))
    flat = offsets[near] @ np.linalg.svd(offsets[near], full_matrices=False)[2][:2].T
    inside, heights = np.isin(near, region), residual[near]
    blur = BLUR * sampler.blends
    shifts = blur * np.stack(np.meshgrid(_NODES, _NODES), axis=-1).reshape(-1, 1, 2)
    weights = np.outer(_WEIGHTS, _WEIGHTS).ravel() / _WEIGHTS.sum() ** 2

    # The covariance of an ellipse is a quarter of the squares of its radii.
    spread = 4 * flat[inside].T @ flat[inside] / inside.sum() + np.eye(2) / 3
    squares, axes = np.linalg.eigh(spread)
    logs = axes * np.log((squares - 2 * blur**2).clip(min=1)) / 2 @ axes.T
    guess = np.array([logs.trace() / 2, (logs[0, 0] - logs[1, 1]) / 2, logs[0, 1], 0])
    likely, peak = guess * [1, 0, 0, 0], heights[inside].mean()
    # Blended neighbours share their noise, so each tells less.
    errors = noise[near] * (1.6 if sampler.blends else 1)

    def misfit(values: Array) -> Array:
        left = values[0] * peak * (weights @ _bowl(flat + shifts, values[1:])) - heights
        return np.append(left / errors, (values[3:] - likely) / _DOUBTS)

    fit = least_squares(
        misfit, [1.3, 0, 0, *guess], method="lm", max_nfev=100, ftol=1e-3, xtol=1e-3
    ).x
    apart = np.linalg.norm(flat - fit[1:3], axis=1)
    # It is no deeper than where it was read: its middle may lie off the part, or between cells.
    reached = 1 if blur and apart.min() < 1 else _bowl(flat, fit[1:]).max()
    if fit[0] * reached < 0.5:  # no bowl fits it, and this one has run off
        return as_read
    sample, (radii, axes) = near[apart.argmin()], _ellipse(fit[3:6])
    design = np.column_stack([flat, np.ones(len(flat))])
    per_step = np.linalg.lstsq(design, sampler.sites[recipe.used][near])[0][:2]
    longest = min(2 * radii[1], np.ptp(flat[inside] @ axes[:, 1]) + 2)
    lean = sampler.normals[recipe.used][sample] @ recipe.normals[sample]
    size = longest * np.linalg.norm(axes[:, 1] @ per_step)
    return Defect(int(sample), float(fit[0] * peak * reached * lean), float(size))


def _some(samples: Array) -> Array:
    return samples[:: 2 * len(samples) // _MOST_SAMPLES + 1]


def _ellipse(shape: Array) -> tuple[Array, Array]:
    """Its radii, the shorter first, and its axes, from the terms of a matrix logarithm."""
    size, long, skew = shape
    logs, axes = np.linalg.eigh([[size + long, skew], [skew, size - long]])
    return np.exp(logs.clip(np.log(_SMALLEST), 10)), axes


def _bowl(places: Array, shape: Array) -> Array:
    """1 at its middle, and a half on its ellipse. `shape` is that middle, ellipse and flatness."""
    radii, axes = _ellipse(shape[2:5])
    squares = np.square((places - shape[:2]) @ (axes / radii)).sum(axis=-1)
    return np.asarray(np.exp2(-(squares ** (_FLATNESS * np.exp(shape[5].clip(-0.5, 1.5))))))
