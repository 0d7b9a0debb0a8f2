"""The shape that the parts of a residual alarm have in common."""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import stats

from varisource.model import VariationModel
from varisource.prepare.channels.layout import point_noises, slot_at, slots_of
from varisource.scans import Array
from varisource.spc.causes.marks import FEWEST_PARTS, Marks
from varisource.spc.causes.samples import Sample, coordinates_of, usual_residual
from varisource_schemas.diagnoses import Pattern

_BY_CHANCE = 0.01
_RIM = 0.05  # of a mark's depth
_LARGEST_MARK = 0.3  # of the points
_MASKINGS = 3


def common_pattern(
    model: VariationModel, sample: Sample, before: Array, change: Array
) -> tuple[Array, Pattern] | None:
    """What the parts have gained at `model.x_`, and its strongest place, unless they share none.

    `before` (features,) is the misfit of earlier parts, and `change` a first guess.
    """
    if len(sample.vectors) < FEWEST_PARTS:
        return None
    usual = usual_residual(model)
    recipe, decoded = model.recipe_, _beside_the_mark(model, sample, before, change)
    noises = point_noises(recipe)
    gained = recipe.heights(sample.vectors) - recipe.heights(decoded + before)
    table = pd.DataFrame(gained / noises)
    counts, count = table.count().to_numpy(), len(table)
    shape = np.where(counts >= FEWEST_PARTS, table.mean(), np.nan)
    variances = table.var().to_numpy()
    # A few parts say little about one point's scatter, so it is pooled with the usual.
    pooled = ((counts - 1) * variances + count * usual**2) / (counts - 1 + count)
    errors = np.sqrt(pooled / counts.clip(1))
    clear = np.abs(shape) > errors * stats.t.isf(_BY_CHANCE / 2 / len(shape), 2 * count)
    if not clear.any():
        return None
    peak = int(np.where(clear, np.abs(shape), 0).argmax())
    shared = np.nanmean(shape**2 - variances / counts.clip(1))
    rise = np.nanmean(table.to_numpy() ** 2) - usual**2
    place, channel = recipe.place(decoded.mean(axis=0), peak), slot_at(recipe, peak).name
    return shape * noises, Pattern(
        at=place[:1] if channel else place,
        channel=channel or None,
        depth=shape[peak] * noises[peak],
        extent=recipe.extent(shape * np.sign(shape[peak]) >= abs(shape[peak]) / 2, peak),
        share=float(np.clip(shared / max(rise, shared, 1e-300), 0, 1)),
    )


def pattern_of_marks(
    model: VariationModel, sample: Sample, before: Array, change: Array, marks: Marks
) -> tuple[Array, Pattern] | None:
    """As `common_pattern`, of the parts whose `marks` share a place. On a surface those give the
    depth and size themselves, since a mean flattens a narrow dent and shows no hole."""
    own = replace(sample, vectors=sample.vectors[marks.rows], decoded=sample.decoded[marks.rows])
    if np.isnan(marks.sizes).any():
        return common_pattern(model, own, before, change)
    found = None if marks.holes.all() else common_pattern(model, own, before, marks.overlaid())
    shape, share = (found[0], found[1].share) if found else (marks.overlaid(), 0)
    depth, extent = np.median([marks.depths, marks.sizes], axis=1)
    at = np.median(marks.places, axis=0).tolist()
    return shape, Pattern(at=at, depth=depth, extent=extent, share=share, hole=marks.holes.all())


def _beside_the_mark(model: VariationModel, sample: Sample, before: Array, change: Array) -> Array:
    """(parts, features): what the sources make of each part. They would follow a dent some of the
    way down and leave it looking shallow, so they are read from the rest of the part."""
    decoded, slots = sample.decoded, slots_of(model.recipe_)
    for _ in range(_MASKINGS):
        deepest, marked = change[np.abs(change).argmax()], np.zeros(len(change), dtype=bool)
        home = max(slots, key=lambda each: np.abs(change[each.features]).max()).features
        marked[home] = change[home] * deepest >= _RIM * deepest**2
        if marked[home].mean() > _LARGEST_MARK:
            break
        decoded = model.decode(coordinates_of(model, np.where(marked, np.nan, sample.vectors)))
        change = pd.DataFrame(sample.vectors - decoded - before).mean().fillna(0).to_numpy()
    return decoded
