"""Deciding from the baseline which channels a model has, and how much each one counts."""

from collections import Counter
from collections.abc import Sequence
from statistics import mode

import numpy as np
import pandas as pd
from sklearn.utils.extmath import randomized_svd

from varisource.errors import FitError
from varisource.prepare.channels.paths import unfolded
from varisource.prepare.channels.recipe import ChannelRecipe, channel_of, curves_of
from varisource.prepare.profiles.setup import set_up_recipe
from varisource.prepare.profiles.steps import resolution
from varisource.scans import LARGEST_READING, Array, Scan
from varisource.units import Units
from varisource_schemas.recipe import RecipeOptions
from varisource_schemas.sizes import MAX_CHANNELS

_SAMPLE_PARTS = 500
_MIN_COVERAGE = 0.25  # of the parts must have a channel
_PATTERNS = 8  # as many as a model may find sources
_ORDINARY = 0.9  # of the parts, the quietest first
_LEAST_NOISE = 1e-4  # of a channel's variation, or of its level if it has none


def set_up_channel_recipe(
    scans: list[Scan], options: RecipeOptions, paths: Sequence[str] = ()
) -> ChannelRecipe:
    if paths and (options.crop or options.reindex or options.level == "line"):
        raise FitError(
            "These curves double back or hold in x, so they are modelled along their path. That "
            "can't be cropped in x, reindexed or levelled by a line. Leave those options out."
        )
    if options.reindex:
        raise FitError("Reindexing is for a single profile, and these scans have channels.")
    sample = [scans[n] for n in np.random.default_rng(0).permutation(len(scans))[:_SAMPLE_PARTS]]
    sample = [unfolded(scan, paths) for scan in sample]
    spellings = Counter(
        name for scan in sample for name, own in scan.channels.items() if np.isfinite(own.z).any()
    )
    names: dict[str, list[str]] = {}
    for spelling in spellings.elements():
        names.setdefault(spelling.casefold(), []).append(spelling)
    usual = [mode(each) for each in names.values() if len(each) >= _MIN_COVERAGE * len(sample)]
    if not 0 < len(usual) <= MAX_CHANNELS:
        raise FitError(
            f"The parts share {len(usual)} channels, and a model takes 1 to {MAX_CHANNELS}. "
            "Check that every part names its channels alike."
        )
    channels, stated, scales = {}, {}, []
    for name in usual:
        given = [own for scan in sample if (own := channel_of(scan, name))]
        stated[name] = Units(mode(own.x_unit for own in given), mode(own.unit for own in given))
        curves = curves_of(sample, name)[1]
        try:
            channels[name] = recipe = set_up_recipe(curves, options)
        except FitError as error:
            raise FitError(f"Channel {name}: {error}") from error
        vectors = recipe.prepare([each for each in curves if not recipe.mismatch(each)]).vectors
        rounding = resolution(each.z for each in curves) / 12**0.5
        scales.append((*_level_and_noise(vectors[:, : len(recipe.x)], rounding), rounding))
    levels, noises, roundings = np.array(scales).T
    return ChannelRecipe(options, channels, stated, levels, noises, roundings, paths)


def _level_and_noise(heights: Array, rounding: float) -> tuple[float, float]:
    """Noise is what a few patterns leave of the parts, and at least the readings' rounding."""
    table = pd.DataFrame(np.where(np.abs(heights) < LARGEST_READING, heights, np.nan))
    typical = table.median().fillna(0).to_numpy()
    offsets = (table - typical).dropna(how="all").to_numpy()
    level, valid, offsets = float(np.median(typical)), ~np.isnan(offsets), np.nan_to_num(offsets)
    sizes = np.square(offsets).sum(axis=1)
    ordinary = sizes <= np.quantile(sizes, _ORDINARY)
    valid, offsets = valid[ordinary], offsets[ordinary]
    count = min(_PATTERNS, min(offsets.shape) // 3)
    left = offsets
    for _ in range(bool(count) * (1 if valid.all() else 5)):  # each round fills dropouts better
        filled = np.where(valid, offsets, offsets - left)
        patterns = randomized_svd(filled, count, random_state=0)[2]
        left = offsets - filled @ patterns.T @ patterns
    freedom = np.prod(1 - count / np.array(offsets.shape))
    noise = max(np.sqrt(np.square(left[valid]).mean() / freedom), rounding)
    return level, float(
        max(noise, _LEAST_NOISE * offsets.std()) or _LEAST_NOISE * (abs(level) or 1)
    )
