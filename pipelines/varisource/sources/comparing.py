"""What two models' sources do at the same places of a part, though each has its own points."""

from collections.abc import Callable
from functools import partial
from typing import TypeAlias

import numpy as np
from scipy.spatial import KDTree

from varisource.prepare.channels.recipe import ChannelRecipe
from varisource.prepare.profiles import steps
from varisource.prepare.profiles.recipe import ProfileRecipe
from varisource.prepare.surfaces.geometry import dot, moved, some
from varisource.prepare.surfaces.recipe import SurfaceRecipe
from varisource.prepare.surfaces.registration import FEWEST_ON_PART, register
from varisource.scans import Array

Change: TypeAlias = Callable[[Array, Array], Array]
"""From two sets of one model's vectors (parts, features) to their difference (parts, places)."""

_PLACES = 2000
_NEIGHBOURS = 5  # their mean sheds much of the noise that a fit leaves in a source's effect
_REACH_STEPS = 2


def profiles(
    new: ProfileRecipe, new_typical: Array, old: ProfileRecipe, old_typical: Array
) -> tuple[Change, Change] | None:
    """Of the heights at the x that both have, and of the length."""
    x_new, x_old = _positions(new, old), _positions(old, new)
    shared = x_new[(x_old[0] <= x_new) & (x_new <= x_old[-1])]
    if len(shared) < 2:
        return None
    shared = shared[:: -(-len(shared) // _PLACES)]
    # What either recipe removes can't count against a match.
    level = max(new.options.level, old.options.level, key=["none", "offset", "line"].index)
    length_weight = min(new.length_weight, old.length_weight)

    def change(recipe: ProfileRecipe, x: Array, up: Array, down: Array) -> Array:
        heights = [
            steps.level(shared, np.interp(shared, x, difference), level)
            for difference in recipe.heights_at_x(up) - recipe.heights_at_x(down)
        ]
        lengths = length_weight * (recipe.lengths(up) - recipe.lengths(down))
        return np.column_stack([heights, lengths])

    return partial(change, new, x_new), partial(change, old, x_old)


def _positions(recipe: ProfileRecipe, other: ProfileRecipe) -> Array:
    """Sample numbers stand in for x unless both models know it."""
    if recipe.has_positions and not other.has_positions:
        return np.asarray(np.interp(recipe.x, recipe.sample_x, np.arange(len(recipe.sample_x))))
    return recipe.x


def channels(
    new: ChannelRecipe, new_typical: Array, old: ChannelRecipe, old_typical: Array
) -> tuple[Change, Change] | None:
    """Of the channels that both have, each against its noise in the new one."""
    shared = [
        (name, noise, changes)
        for name, noise in zip(new.channels, new.noises, strict=True)
        if name in old.channels
        and (changes := profiles(new.channels[name], new_typical, old.channels[name], old_typical))
    ]

    def change(recipe: ChannelRecipe, side: int, up: Array, down: Array) -> Array:
        return np.hstack(
            [
                changes[side](recipe.only(name, up), recipe.only(name, down)) / noise
                for name, noise, changes in shared
            ]
        )

    return (partial(change, new, 0), partial(change, old, 1)) if shared else None


def surfaces(
    new: SurfaceRecipe, new_typical: Array, old: SurfaceRecipe, old_typical: Array
) -> tuple[Change, Change] | None:
    """Of the surface across itself, around the places that both have."""
    ours, theirs = new.shapes(new_typical), old.shapes(old_typical)
    # Each reference lies as one of its baseline's parts happened to.
    if target := old.reference or new.reference:
        has_table = new.scene.has_table and old.scene.has_table
        fit = register(ours if old.reference else theirs, target, has_table)
        if fit.on_part < FEWEST_ON_PART:
            return None
        ours = moved(ours, fit.motion if old.reference else np.linalg.inv(fit.motion))
    places, nearest = some(ours, _PLACES), range(1, min(_NEIGHBOURS, len(ours), len(theirs)) + 1)
    distances, their_samples = KDTree(theirs).query(places, nearest)
    shared = distances[:, 0] <= _REACH_STEPS * max(new.step, old.step)
    if shared.sum() < 2:
        return None
    our_samples = KDTree(ours).query(places[shared], nearest)[1]
    return partial(_across, new, our_samples), partial(_across, old, their_samples[shared])


def _across(recipe: SurfaceRecipe, samples: Array, up: Array, down: Array) -> Array:
    """`samples` are (places, neighbours). On a slope, a height changes by more than this."""
    across = dot(recipe.normals, recipe.sampler.normals[recipe.used])
    return np.asarray(((up - down) * across)[:, samples].mean(axis=2))
