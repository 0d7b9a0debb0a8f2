"""The built-in no-reading codes may be real values, in every kind of file."""

import io

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.unit.readers.surface_files import pcd
from varisource import RecipeOptions
from varisource.prepare.profiles.setup import set_up_recipe
from varisource.prepare.surfaces.fusing import Fuser
from varisource.scans import mask_no_readings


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


CODES = [
    *(
        -999.9999,
        -99999.9999,
        -999.9997,
        9999.999,
        -9999,
        999,
        99.999,
        -1000,
        np.float32(-9999.9999),
    ),
    *(-(2**31), 3 - 2**31, -21474.83648, -21474.836, -2147.483645, 2**31 - 1, 2**32 - 1),
    *(32767, 65535, -327.68, -8388608, 3.4028235e38, -3.4e38, 9.91e37, -1.7976931348623157e308),
]
WAVE = 2 + np.sin(np.arange(40) / 5)


@given(st.sampled_from(CODES), st.sets(st.integers(0, 39), min_size=1, max_size=30))
def test_a_code_is_known_by_its_digits_and_its_distance(code, places):
    z, places = WAVE.copy(), sorted(places)
    z[places] = code
    assert np.flatnonzero(np.isnan(mask_no_readings(z))).tolist() == places
    assert np.isfinite(mask_no_readings(z, builtin_codes=False)).all()


@pytest.mark.parametrize(
    "z",
    [
        [*WAVE, 5371.2],  # far, but with ordinary digits: a fault for the model to flag
        [*WAVE, 1000],
        [*WAVE, 9.99],
        [*WAVE, 99.9, 99.9],
        [*(WAVE / 100), 0.999],
        [0, 0, -1000, -1000],
        [*(WAVE + 990), 999],
        [*(WAVE * 8000), 32767],
        [999.9996, 999.9999, 999.9997],
        [0, 0, 99.9, 99.9],
        [99.9] * 4,
    ],
)
def test_a_reading_that_only_resembles_a_code_is_kept(z):
    assert mask_no_readings(np.array(z)).tolist() == z


@pytest.mark.parametrize("word", ["---", "-FFFFFFF"])
def test_a_displays_sign_for_no_reading_is_none(read_text, word):
    (scan,) = read_text(f"x,z\n0,1.5\n1,{word}\n2,2.5\n")
    np.testing.assert_array_equal(scan.z, [1.5, np.nan, 2.5])


def test_each_curve_of_a_table_is_judged_by_itself():
    table = np.array([[*WAVE, 999], [*(WAVE + 995), 999], [-9999] * 41])
    assert np.isnan(mask_no_readings(table)).sum(axis=1).tolist() == [1, 0, 41]


@pytest.mark.parametrize("word", ["-nan(ind)", "NaN(snan)", "-1.#IND00", "1.#QNAN", "1.#INF"])
def test_a_c_librarys_word_for_nan_is_no_reading(read_text, word):
    (scan,) = read_text(f"0 {word}\n1 2.5\n2 {word}\n3 1.5\n")
    np.testing.assert_array_equal(scan.z, [np.nan, 2.5, np.nan, 1.5])
