import numpy as np

from varisource.prepare.kinds import set_up
from varisource.progress import silent
from varisource.report.preview import try_recipe
from varisource.scans import Scan
from varisource_schemas.recipe import RecipeOptions


def test_a_curves_length_is_not_counted_among_its_samples():
    scans = [Scan(np.sin(np.arange(points) / 9)) for points in range(40, 80)]
    recipe = set_up(scans, RecipeOptions(lengths="variable"), "", None, silent)
    _, prepared = try_recipe(recipe, scans, 1, "", None).good[0].panels
    assert prepared.note.startswith(f"{len(prepared.figure['x'])} samples")
