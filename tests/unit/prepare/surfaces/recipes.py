from varisource.prepare.surfaces.setup import set_up_surface_recipe
from varisource_schemas.recipe import RecipeOptions


def set_up(scans, unit="", nominal=None, **surface):
    return set_up_surface_recipe(scans, RecipeOptions(surface=surface), unit, nominal)
