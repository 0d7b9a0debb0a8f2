"""The kinds of recipe, and which of them a baseline gets."""

from varisource.errors import FitError
from varisource.prepare.channels.paths import find_paths
from varisource.prepare.channels.recipe import ChannelRecipe
from varisource.prepare.channels.setup import set_up_channel_recipe
from varisource.prepare.inputs import Parts
from varisource.prepare.profiles.recipe import ProfileRecipe
from varisource.prepare.profiles.setup import set_up_recipe
from varisource.prepare.recipe import Recipe, RecipeKind
from varisource.prepare.surfaces.recipe import SurfaceRecipe
from varisource.progress import Progress
from varisource_schemas.recipe import RecipeOptions
from varisource_schemas.views import Cloud

RECIPES: dict[RecipeKind, type[Recipe]] = {
    "profile": ProfileRecipe,
    "channels": ChannelRecipe,
    "surface": SurfaceRecipe,
}


def set_up(
    parts: Parts, options: RecipeOptions, unit: str, nominal: Cloud | None, progress: Progress
) -> Recipe:
    """For the kind that most of the parts are."""
    surfaces = [scan for scan in parts if scan.views] if isinstance(parts, list) else []
    if 2 * len(surfaces) > len(parts):
        from varisource.prepare.surfaces.setup import set_up_surface_recipe

        return set_up_surface_recipe(surfaces, options, unit, nominal, progress)
    if nominal is not None or options.surface != RecipeOptions().surface:
        raise FitError("These are profiles. A nominal shape and surface options are for surfaces.")
    if isinstance(parts, list):
        with_channels = [scan for scan in parts if scan.channels]
        usual = with_channels if 2 * len(with_channels) > len(parts) else parts
        if (paths := find_paths(usual, options)) or usual is with_channels:
            return set_up_channel_recipe(usual, options, paths)
    return set_up_recipe(parts, options)
