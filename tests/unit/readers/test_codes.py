"""The built-in no-reading codes may be real values, in every kind of file."""

import io

import numpy as np
import pytest

from tests.unit.readers.surface_files import pcd
from varisource import RecipeOptions
from varisource.prepare.profiles.setup import set_up_recipe
from varisource.prepare.surfaces.fusing import Fuser


def npy(rows):
    np.save(content := io.BytesIO(), rows)
    return content.getvalue()


@pytest.mark.parametrize(
    ("name", "content", "options"),
    [
        ("wide.csv", "z1,z2,z3\n-32.7,-32.768,-32.8\n", {}),
        ("long.csv", "x,z\n0,-32.7\n1,-32.768\n2,-32.8\n", {}),
        ("rows.npy", npy([[-32.7, -32.768, -32.8]]), {}),
        ("grid.npy", npy([[-32.7, -32.768], [-32.8, -32.9]]), {"layout": "grid"}),
        ("grid.csv", "-32.7,-32.768\n-32.8,-32.9\n", {"layout": "grid", "header": False}),
        ("cloud.pcd", pcd([[1, 1, -32.7], [1, 2, -32.768]]), {}),
    ],
)
def test_a_code_is_a_reading_if_the_reader_and_the_recipe_are_told(
    read_text, name, content, options
):
    def readings(masks):
        [scan] = read_text(content, name, builtin_codes=masks, **options)
        recipe = RecipeOptions(builtin_codes=masks)
        if scan.views:
            return Fuser(recipe, "").raw(scan)[:, 2]
        return set_up_recipe([scan], recipe).prepare([scan]).vectors

    assert np.isclose(readings(False), -32.768).sum() == 1
    assert not np.isclose(readings(True), -32.768).any()
