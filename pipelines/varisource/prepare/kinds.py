"""The one place where profiles and surfaces part ways on their way to vectors."""

from dataclasses import dataclass, field
from typing import Any, TypeAlias

import numpy as np

from varisource.errors import FitError
from varisource.numerics.batching import WIDE_FEATURES, Rows, SpilledTable, batches
from varisource.prepare.inputs import Parts
from varisource.prepare.profiles.recipe import ProfileRecipe
from varisource.prepare.profiles.setup import set_up_recipe
from varisource.prepare.surfaces.recipe import SurfaceRecipe
from varisource.progress import Progress
from varisource.scans import Array
from varisource_schemas.recipe import RecipeOptions
from varisource_schemas.views import Cloud

AnyRecipe: TypeAlias = ProfileRecipe | SurfaceRecipe


def set_up(
    parts: Parts, options: RecipeOptions, unit: str, nominal: Cloud | None, progress: Progress
) -> AnyRecipe:
    """For the kind that most of the parts are."""
    surfaces = [scan for scan in parts if scan.views] if isinstance(parts, list) else []
    if 2 * len(surfaces) > len(parts):
        from varisource.prepare.surfaces.setup import set_up_surface_recipe

        return set_up_surface_recipe(surfaces, options, unit, nominal, progress)
    if nominal is not None or options.surface != RecipeOptions().surface:
        raise FitError("These are profiles. A nominal shape and surface options are for surfaces.")
    return set_up_recipe(parts, options)


def n_points(recipe: AnyRecipe) -> int:
    return len(recipe.samples if isinstance(recipe, SurfaceRecipe) else recipe.sample_x)


def is_wide(recipe: AnyRecipe) -> bool:
    return isinstance(recipe, SurfaceRecipe) or len(recipe.grid) > WIDE_FEATURES


def positions(recipe: AnyRecipe) -> Array:
    """Of a profile's heights. A surface's points have no order to make use of."""
    return np.empty(0) if isinstance(recipe, SurfaceRecipe) else recipe.x


def lengths(recipe: AnyRecipe, vectors: Array) -> Array:
    return np.zeros(len(vectors)) if isinstance(recipe, SurfaceRecipe) else recipe.lengths(vectors)


@dataclass(frozen=True)
class Gathered:
    vectors: Rows
    failures: dict[int, str] = field(default_factory=dict)  # by row: why it has no vector
    bare: Array | None = None
    strays: Array | None = None


def prepare_all(recipe: AnyRecipe, parts: Parts, progress: Progress) -> Gathered:
    """What is wide is not held in memory a second time."""
    order = np.arange(len(parts))
    if isinstance(recipe, ProfileRecipe):
        narrow = isinstance(parts, list) or not is_wide(recipe)
        vectors = recipe.prepare(parts).vectors if narrow else _changed(recipe, parts)
        return Gathered(Rows(vectors, order))
    scans, table = list(parts), SpilledTable(len(recipe.samples))
    failures: dict[int, str] = {}
    bare, strays = np.empty(len(scans)), np.empty((len(scans), 5))
    for rows in batches(len(scans), len(recipe.samples), most=20):
        progress(rows.start / len(scans), "Preparing the scans")
        prepared = recipe.prepare(scans[rows])
        table.append(prepared.vectors)
        bare[rows], strays[rows] = prepared.bare, prepared.strays
        failures |= {rows.start + row: cause for row, cause in prepared.failures.items()}
    return Gathered(Rows(table, order), failures, bare, strays)


def _changed(recipe: ProfileRecipe, parts: Any) -> Array:
    """A wide table keeps its precision, and is not copied unless the recipe changes it."""
    vectors: Array = parts
    for rows in batches(*parts.shape):
        block = recipe.prepare(parts[rows])
        if vectors is parts and not np.array_equal(block.vectors, parts[rows], equal_nan=True):
            vectors = np.empty((len(parts), block.vectors.shape[1]), parts.dtype)
            if rows.start:
                vectors[: rows.start] = parts[: rows.start]
        if vectors is not parts:
            vectors[rows] = block.vectors
    return vectors
