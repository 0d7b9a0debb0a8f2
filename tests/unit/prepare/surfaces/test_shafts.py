"""Turned parts that lie on their side, at any turn."""

import numpy as np

from varisource import RecipeOptions
from varisource.prepare.kinds import set_up
from varisource.progress import silent
from varisource.simulate.surface_family import draw_part


def test_a_shaft_neither_rolls_nor_flips_though_a_shadow_cuts_it_in_two():
    made = draw_part(42).sample(60, 126)
    recipe = set_up(made.scans[:24], RecipeOptions(), "mm", None, silent)
    poses = recipe.prepare(made.scans).poses
    assert not poses[:, 4:].any()
    turns = np.exp(1j * (np.radians(poses[:, 3]) - made.placements[:, 2]))
    assert np.abs(np.angle(turns / turns[0], deg=True)).max() < 1
