"""Where each channel lies in a model's vectors and shapes, for code that serves every kind of scan.

A profile or a surface counts as one channel with no name.
"""

from dataclasses import dataclass

import numpy as np

from varisource.prepare.channels.recipe import ChannelRecipe
from varisource.prepare.recipe import Recipe
from varisource.scans import Array


@dataclass(frozen=True)
class Slot:
    name: str
    recipe: Recipe
    points: slice  # of a shape
    features: Array | slice  # of a vector
    noise: float  # what 1 in a vector comes to in a shape


def slots_of(recipe: Recipe) -> list[Slot]:
    if not isinstance(recipe, ChannelRecipe):
        return [Slot("", recipe, slice(0, len(recipe.points)), slice(None), 1.0)]
    slots, start = [], 0
    for (name, own), noise in zip(recipe.channels.items(), recipe.noises.tolist(), strict=True):
        points = slice(start, start := start + len(own.grid))
        slots.append(Slot(name, own, points, recipe.columns[name], noise))
    return slots


def sent_channels(recipe: Recipe) -> tuple[str, ...]:
    """Those that a scan must name, and so those to read from a table."""
    if not isinstance(recipe, ChannelRecipe):
        return ()
    return tuple(name for name in recipe.channels if not recipe.is_derived(name))


def slot_at(recipe: Recipe, point: int) -> Slot:
    return next(each for each in slots_of(recipe) if point < each.points.stop)


def point_noises(recipe: Recipe) -> Array:
    """(points,). Differences of shapes over these can be compared from one channel to another."""
    slots = slots_of(recipe)
    return np.repeat([each.noise for each in slots], [len(each.recipe.points) for each in slots])
