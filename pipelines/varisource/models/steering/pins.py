"""What a plain movement that an engineer names does to the typical part."""

from collections.abc import Callable

import numpy as np

from varisource.errors import FitError
from varisource.models.plain_movements import of_features, of_sections, of_whole_part
from varisource.prepare.channels.recipe import ChannelRecipe
from varisource.prepare.recipe import Recipe
from varisource.scans import Array
from varisource_schemas.steering import PlainMovement

_FEWEST_POINTS = 3


def effect_of(movement: PlainMovement, recipe: Recipe) -> Callable[[Array], Array]:
    """From the typical vector to the movement's effect, with NaN in the other channels."""
    if recipe.kind == "surface" or recipe.is_wide or recipe.options.reindex:
        raise FitError("A source can be pinned to a movement only on a plain profile or channel.")
    if movement.channel not in (recipe.channels or [""]):
        known = ", ".join(recipe.channels) or "none"
        raise FitError(
            f"Can't pin a source to a {movement.kind} of the channel {movement.channel!r}. "
            f"The scans' channels are: {known}."
        )
    x, columns = recipe.x, np.arange(len(recipe.x))
    if isinstance(recipe, ChannelRecipe):
        x = recipe.channels[movement.channel].x
        columns = recipe.columns[movement.channel][: len(x)]
    low, high = movement.between or (x[0], x[-1])
    if len(inside := np.flatnonzero((low <= x) & (x <= high))) < _FEWEST_POINTS:
        raise FitError(
            f"Can't pin a source to a {movement.kind} from x = {low:g} to {high:g}: the scans have "
            f"too few points there. They run from {x[0]:g} to {x[-1]:g}."
        )

    def effect(typical: Array) -> Array:
        profile, ends = typical[columns], inside[[0, -1]]
        movements = list(of_whole_part(profile))
        if movement.between:
            movements = [*of_features(profile, ends), *of_sections(profile, ends)]
        whole = np.full(len(typical), np.nan)
        whole[columns] = next(each for each in movements if each.kind == movement.kind).effects[0]
        return whole

    return effect
