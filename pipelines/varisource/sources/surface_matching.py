"""What two models' sources do at the same places of a surface, though each has its own samples."""

import numpy as np
from scipy.spatial import KDTree

from varisource.prepare.surfaces.geometry import dot, moved, some
from varisource.prepare.surfaces.recipe import SurfaceRecipe
from varisource.prepare.surfaces.registration import FEWEST_ON_PART, register
from varisource.scans import Array

_PLACES = 2000
_NEIGHBOURS = 5  # their mean sheds much of the noise that a fit leaves in a source's effect
_REACH_STEPS = 2


def shared_places(
    new: SurfaceRecipe, new_typical: Array, old: SurfaceRecipe, old_typical: Array
) -> tuple[Array, Array] | None:
    """Each recipe's samples (places, neighbours) around the places that both have, if any.

    The typical parts are vectors (points,).
    """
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
    return KDTree(ours).query(places[shared], nearest)[1], their_samples[shared]


def movement(recipe: SurfaceRecipe, changes: Array, samples: Array) -> Array:
    """Changes of vectors (parts, points), as the surface's movement across itself (parts, places).

    On a slope, a height changes by more than that.
    """
    across = dot(recipe.normals, recipe.sampler.normals[recipe.used])
    return np.asarray((changes * across)[:, samples].mean(axis=2))
