"""Deciding a recipe from the baseline."""

from dataclasses import replace

import numpy as np
import pandas as pd

from varisource.errors import FitError
from varisource.numerics.batching import sample_size
from varisource.prepare.inputs import Parts, as_scans
from varisource.prepare.profiles.recipe import ProfileRecipe, clean
from varisource.prepare.profiles.reindexing import height_range, require_points
from varisource.prepare.profiles.spikes import Candidates, UsualSpikes
from varisource.prepare.profiles.steps import resolution
from varisource.scans import LARGEST_READING, Array, Scan
from varisource_schemas.recipe import RecipeOptions

MAX_POINTS = 100_000
_SAMPLE_PARTS = 1000
_SPIKY_SHARE = 0.015
_FEWEST_POINTS_FOR_SPIKES = 20
_FLICKER = 3  # steps of a coarsely rounded reading
_ROUNDED_PARTS = 100
_MIN_COVERAGE = 0.25
_LENGTH_VARIANCE_SHARE = 0.1


def set_up_recipe(parts: Parts, options: RecipeOptions) -> ProfileRecipe:
    longest = max(len(scan.z) for scan in parts) if isinstance(parts, list) else parts.shape[1]
    chosen = np.random.default_rng(0).permutation(len(parts))[: sample_size(longest, _SAMPLE_PARTS)]
    sample = [parts[i] for i in chosen] if isinstance(parts, list) else as_scans(parts[chosen])
    sample = [scan for scan in sample if len(scan.z) > 1]
    has_positions = 2 * sum(scan.x is not None for scan in sample) > len(sample)
    raw = [(_x(scan, has_positions), scan.z) for scan in sample]
    curves = [clean(x, z, options) for x, z in raw]
    curves = [(x, z) for x, z in curves if (~np.isnan(z)).sum() > 1 and x[-1] > x[0]]
    if not curves:
        raise FitError("No part has two or more readings. Check that these are the scan columns.")

    varies = options.lengths == "variable" or (options.lengths == "auto" and _ends_vary(curves))
    grid, max_gap = _common_grid([x for x, _ in curves], varies, options.align == "shape")
    if has_positions:
        sample_x = grid
    else:
        counts = [len(scan.z) for scan in sample]
        width = _typical_end(counts) if isinstance(parts, list) else parts.shape[1]
        sample_x = np.arange(width, dtype=np.float64)
        if not varies and options.align != "start":
            grid = sample_x
    if options.crop:
        grid = _crop(grid, *options.crop)

    used = np.ones(len(grid), bool)
    recipe = ProfileRecipe(
        options, has_positions, sample_x, grid, used, max_gap, varies, np.empty(0)
    )
    sample = [scan for scan in sample if not recipe.mismatch(scan)]
    if options.align == "shape":
        recipe = _with_reference(recipe, sample[:200])
    if options.despike is not False:
        recipe = _with_spikes(recipe, sample)
    vectors = recipe.prepare(sample).vectors
    coverage = (~np.isnan(recipe.heights(vectors))).mean(axis=0)
    used = (coverage > 0) & (coverage >= _MIN_COVERAGE * coverage.max())
    if used.sum() < 2:
        raise FitError("The parts share fewer than two positions with readings. Check their x.")
    if options.reindex:
        require_points(int(used.sum()))
        recipe = replace(recipe, height_range=height_range(recipe.heights(vectors)[:, used]))
    return replace(recipe, used=used, length_weight=_length_weight(vectors) if varies else 0.0)


def _x(scan: Scan, has_positions: bool) -> Array:
    positions = scan.x if has_positions and scan.x is not None else np.arange(len(scan.z))
    return np.asarray(positions, dtype=np.float64)


def _with_spikes(recipe: ProfileRecipe, sample: list[Scan]) -> ProfileRecipe:
    """With despiking, if that is asked for or the sensor's spikes call for it."""
    despiking = replace(recipe, options=recipe.options.model_copy(update={"despike": True}))
    seen = [(z, found) for _, z, found in map(despiking.candidates, sample) if found is not None]
    spikes = UsualSpikes.fit([found for _, found in seen], len(sample), len(recipe.grid))
    if recipe.options.despike:
        return replace(recipe, spikes=spikes)
    if _spiky([(z, spikes.strays(found)) for z, found in seen], len(sample)):
        return replace(despiking, spikes=spikes)
    return recipe


def _spiky(strays: list[tuple[Array, Candidates]], n_parts: int) -> bool:
    """Whether spikes, here and there, are too common to leave out as outliers and so large that
    they would pass for sources and hide real faults."""
    places, rounding = [], resolution([np.empty(0), *(z for z, _ in strays[:_ROUNDED_PARTS])])
    for z, found in strays:
        sizes, readings = np.abs(found.heights), z[np.abs(z) < LARGEST_READING]
        enough = len(readings) >= _FEWEST_POINTS_FOR_SPIKES
        enough &= sizes.max(initial=0) > _FLICKER * rounding
        if enough and sizes @ sizes > np.median(np.diff(readings) ** 2) * len(readings):
            places.append(20 * found.readings[sizes.argmax()] // len(z))
    # A narrow feature of a few parts is always in much the same place.
    scattered = len(places) - np.sort(np.bincount(places, minlength=3))[-2:].sum()
    return bool(scattered >= max(2, _SPIKY_SHARE * n_parts))


def _ends_vary(curves: list[tuple[Array, Array]]) -> bool:
    """Whether curves end at more different places than their dropouts and spacing explain."""
    ends = np.array([x[-1] for x, _ in curves])
    low, high = np.quantile(ends, [0.15, 0.85])
    longest_gap = np.median([np.diff(x[~np.isnan(z)]).max() for x, z in curves])
    starts = np.array([x[np.argmin(np.isnan(z))] for x, z in curves])
    ragged_start = np.subtract(*np.quantile(starts, [0.85, 0.15]))
    return bool(high - low > 1.5 * max(longest_gap, ragged_start))


def _typical_end(ends: Array | list[int]) -> float:
    """Where a complete scan ends, whatever a few overlong or truncated ones do."""
    return float(np.quantile(ends, 0.9, method="lower"))


def _common_grid(positions: list[Array], varies: bool, even: bool) -> tuple[Array, float]:
    """The grid, and the widest gap in x that is still ordinary spacing."""
    spacing = np.concatenate([np.diff(x) for x in positions])
    spacing = spacing[spacing > 0]
    start = float(np.median([x[0] for x in positions]))
    ends = np.array([x[-1] for x in positions])
    end = _typical_end(ends)
    if varies:
        end = min(ends.max(), start + 1.25 * (np.quantile(ends, 0.98) - start))

    longest = min((x for x in positions if x[-1] >= end), key=lambda x: (x[-1], -len(x)))
    shared = np.mean([np.array_equal(x[: len(longest)], longest[: len(x)]) for x in positions])
    if shared > 0.5 and not even and (np.diff(longest) > 0).all():
        grid = longest[longest <= end]
        return grid, max(3.5 * float(np.median(spacing)), 1.01 * np.diff(grid).max())

    if not varies:
        end = float(np.median(ends))
    step = float(spacing[spacing <= 3.5 * np.median(spacing)].mean())
    count = int(np.clip(round((end - start) / step) + 1, 2, MAX_POINTS))
    max_gap = max(3.5 * step, 1.01 * float(np.quantile(spacing, 0.97)))
    return np.linspace(start, end, count), max_gap


def _crop(grid: Array, low: float, high: float) -> Array:
    kept = grid[(grid >= low) & (grid <= high)]
    if len(kept) < 2:
        raise FitError(
            f"Cropping to x from {low:g} to {high:g} leaves fewer than two points: "
            f"the scans run from {grid[0]:g} to {grid[-1]:g}."
        )
    return np.asarray(kept)


def _with_reference(recipe: ProfileRecipe, sample: list[Scan]) -> ProfileRecipe:
    """The median shape is blurred by the shifts at first, and sharpens with each alignment."""
    for _ in range(4):
        heights = recipe.heights(recipe.prepare(sample).vectors)
        recipe = replace(recipe, reference=pd.DataFrame(heights).median().to_numpy())
    return recipe


def _length_weight(vectors: Array) -> float:
    """Give length a fixed share of the variation, since it has no unit in common with height."""
    variances = pd.DataFrame(vectors).var().fillna(0).to_numpy()
    shape, length = variances[:-1].sum(), variances[-1]
    return float(np.sqrt(_LENGTH_VARIANCE_SHARE * shape / length)) if shape and length else 1.0
