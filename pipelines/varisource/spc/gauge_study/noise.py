"""Where on the part repeat scans differ."""

from collections.abc import Sequence

import numpy as np
from scipy import stats

from varisource.model import VariationModel
from varisource.prepare.channels.layout import slots_of
from varisource.scans import Array, Scan
from varisource.spc.gauge_study.design import Design
from varisource.units import in_channel, place_on_profile, place_on_surface, quantity

_BY_CHANCE = 0.01  # how often a place is named though the noise is even


@np.errstate(all="ignore")
def repeatability_map(
    model: VariationModel, scans: Sequence[Scan], design: Design
) -> tuple[Array, Array]:
    """(points,): the pooled sigma of one operator's repeats of one part, on the prepared scans,
    and its degrees of freedom. It is NaN where no two repeats have a reading."""
    recipe = model.recipe_
    squares, df = np.zeros((2, len(recipe.points)))
    for rows in design.rows.reshape(-1, design.rows.shape[2]).tolist():
        curves = recipe.curves(recipe.prepare([scans[row] for row in rows]).vectors).astype(float)
        count = np.isfinite(curves).sum(axis=0)
        squares += np.nansum((curves - np.nansum(curves, axis=0) / count) ** 2, axis=0)
        df += np.maximum(count - 1, 0)
    return np.sqrt(squares / df), df


def noise_in_words(model: VariationModel, sigmas: Array, df: Array) -> list[str]:
    """A sentence for each channel that has readings."""
    sentences, typical = [], model.decode(np.zeros((1, model.n_sources_)))[0]
    for slot in slots_of(model.recipe_):
        own, units = sigmas[slot.points], model.units_.of(slot.name)
        if not np.isfinite(own).any():
            continue
        usual, own_df = np.nanmedian(own), df[slot.points]
        chance = usual * np.sqrt(
            stats.chi2.isf(_BY_CHANCE / len(own), own_df) / stats.chi2.median(own_df)
        )
        worst = int(np.argmax(np.where(own > chance, own, 0)))
        at = model.recipe_.place(typical, slot.points.start + worst)
        place = (
            place_on_surface(at[0], at[1], units.z)
            if units.of_surface
            else place_on_profile(at[0], units)
        )
        most = f"reaches {quantity(own[worst], units.z)} at {place}"
        sentences.append(
            f"The sigma of repeats{in_channel(slot.name)} is typically {quantity(usual, units.z)}, "
            f"and {most if own[worst] > chance[worst] else 'no place stands out'}."
        )
    return sentences
