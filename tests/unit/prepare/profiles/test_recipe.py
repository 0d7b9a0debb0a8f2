from dataclasses import replace
from functools import cache
from typing import get_args

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from varisource import RecipeOptions, Scan
from varisource.errors import FitError, ScanMismatchError
from varisource.prepare.profiles.setup import set_up_recipe
from varisource.scans import NO_READING_CODES, mask_no_readings

X = np.linspace(0, 10, 101)


def bead(x, centre=5.0):
    return np.exp(-((x - centre) ** 2))


def recipe_for(scans=None, **options):
    return set_up_recipe(scans or [Scan(bead(X), X)] * 40, RecipeOptions(**options))


@cache
def bead_recipe(**options):
    """Set up once for all of a property's examples."""
    return recipe_for(**options)


def vector(recipe, z, x=X):
    return recipe.prepare([Scan(z, x)]).vectors[0]


def test_shared_positions_are_kept_exactly():
    x = np.sort(np.random.default_rng(0).uniform(0, 10, 80))
    recipe = recipe_for([Scan(bead(x), x)] * 40)
    np.testing.assert_array_equal(recipe.grid, x)
    np.testing.assert_array_equal(vector(recipe, bead(x), x), bead(x))


def test_uneven_positions_go_onto_one_grid():
    rng = np.random.default_rng(0)
    positions = [X + rng.uniform(-0.04, 0.04, len(X)) for _ in range(50)]
    recipe = recipe_for([Scan(bead(x), x) for x in positions])
    assert not recipe.lengths_vary
    found = vector(recipe, bead(positions[0]), positions[0])
    np.testing.assert_allclose(found[1:-1], bead(recipe.x)[1:-1], atol=0.01)


@given(st.permutations(range(len(X))))
def test_the_order_of_the_points_does_not_matter(order):
    np.testing.assert_array_equal(vector(bead_recipe(), bead(X)[order], X[order]), bead(X))


def test_a_stretch_without_points_is_missing_and_not_bridged():
    kept = np.abs(X - 5) > 1.05
    found = vector(bead_recipe(), bead(X)[kept], X[kept])
    np.testing.assert_array_equal(np.isnan(found), ~kept)


@pytest.mark.parametrize("code", [*NO_READING_CODES, np.float32(-99.9999), np.inf, -np.inf, 7.5])
def test_a_no_reading_code_is_never_a_height(code):
    recipe, z = recipe_for(no_reading=(7.5,)), bead(X)
    z[40] = code
    for found in (vector(recipe, z), recipe.prepare(z[None]).vectors[0]):
        assert np.flatnonzero(np.isnan(found)).tolist() == [40]
    assert z[40] == code


@given(st.floats(-50, 50), st.floats(-3, 3))
def test_levelling_removes_offset_and_tilt(offset, tilt):
    z = bead(X) + offset + tilt * X
    assume(not np.isnan(mask_no_readings(z)).any())  # such as −32.768
    found = vector(bead_recipe(level="line"), z)
    np.testing.assert_allclose(found, bead(X), atol=1e-6)


def test_levelling_the_offset_keeps_the_tilt():
    found = vector(bead_recipe(level="offset"), bead(X) + 3 + 0.1 * (X - 5))
    np.testing.assert_allclose(found, bead(X) + 0.1 * (X - 5), atol=1e-6)


@given(st.floats(-2, 2))
def test_aligning_on_the_shape_undoes_a_shift(shift):
    found = vector(bead_recipe(align="shape"), bead(X, 5 + shift))
    np.testing.assert_allclose(found[30:70], bead(X)[30:70], atol=0.01)


def test_aligning_on_the_start_ignores_the_origin_of_x():
    recipe = recipe_for([Scan(bead(X), X + 7 * n) for n in range(40)], align="start")
    np.testing.assert_allclose(vector(recipe, bead(X), X + 1000), bead(X), atol=1e-6)


def test_despiking_masks_spikes_and_keeps_edges_and_sharp_peaks():
    z = (
        (X > 7)
        + np.maximum(0, 1 - 2 * np.abs(X - 3))
        + np.random.default_rng(0).normal(0, 0.01, 101)
    )
    z[[10, 50, 51]] += 0.5
    assert np.flatnonzero(np.isnan(vector(recipe_for(despike=True), z))).tolist() == [10, 50, 51]


def test_cropping_keeps_the_range_and_refuses_an_empty_one():
    np.testing.assert_array_equal(vector(recipe_for(crop=(2, 4)), bead(X)), bead(X)[20:41])
    with pytest.raises(FitError, match="the scans run from 0 to 10"):
        recipe_for(crop=(20, 30))


def test_length_is_information_even_past_the_grid():
    recipe = recipe_for([Scan(np.arange(n) % 3.0) for n in range(60, 100)])
    vectors = recipe.prepare([Scan(np.ones(n)) for n in (50, 80, 400)]).vectors
    assert not np.isnan(vectors).any()
    np.testing.assert_allclose(recipe.lengths(vectors), [49, 79, 399])
    assert np.isfinite(recipe.curves(vectors)[0]).sum() == 50


@pytest.mark.parametrize("share", [0.1, 0.3])
def test_dropouts_at_the_end_are_not_taken_for_varying_lengths(share):
    table = np.where(np.random.default_rng(0).random((300, 101)) < share, np.nan, bead(X))
    assert not set_up_recipe(table, RecipeOptions()).lengths_vary


def test_points_that_the_baseline_never_read_are_left_out():
    table = np.tile(bead(X), (40, 1))
    table[:, [0, 50, 100]] = np.nan
    recipe = set_up_recipe(table, RecipeOptions())
    vectors = recipe.prepare(table).vectors
    assert vectors.shape == (40, 98)
    np.testing.assert_array_equal(recipe.heights(vectors), table)


def test_scans_of_another_layout_are_refused():
    recipe = recipe_for()
    with pytest.raises(ScanMismatchError, match=r"Part p7 has 120 points.*fitted on 101"):
        recipe.prepare([Scan(np.zeros(120), part_id="p7")])
    with pytest.raises(ScanMismatchError, match="Each part has 90 points"):
        recipe.check_layout([Scan(np.zeros(90))] * 5)
    with pytest.raises(ScanMismatchError, match="check the unit"):
        recipe.check_layout([Scan(bead(X), 1000 * X)] * 5)


def test_x_is_never_ignored_where_the_baseline_had_none():
    recipe, count = recipe_for([Scan(bead(X))] * 40), np.arange(101)
    for x in (None, count, count + 1):
        np.testing.assert_array_equal(vector(recipe, bead(X), x), bead(X))
    for x in (X, count[::-1], count + 20):
        with pytest.raises(ScanMismatchError, match="has positions, but the model"):
            vector(recipe, bead(X), x)


def test_a_scan_with_no_x_lies_at_the_baselines_positions():
    np.testing.assert_array_equal(vector(recipe_for(crop=(2, 4)), bead(X), None), bead(X)[20:41])


def test_a_recipe_describes_its_steps_in_words():
    assert recipe_for().describe("mm") == "Scans are compared at 101 points from x = 0 to 10 mm."
    recipe = recipe_for(crop=(1, 9.5), level="line", despike=True, no_reading=(0, -9999.125))
    assert recipe.describe("mm").split("; ")[1:] == [
        "x is cropped to 1 to 9.5",
        "each scan's offset and tilt are removed",
        "stray spikes are masked, and flag a part if they are unlike the baseline's",
        "0 or -9999.125 is no reading.",
    ]


@pytest.mark.parametrize("name", ["level", "align", "lengths", "despike", "reindex"])
def test_every_choice_of_a_step_has_words_of_its_own(name):
    choices = get_args(RecipeOptions.model_fields[name].annotation)
    choices = choices if choices and isinstance(choices[0], str) else (True, False)
    plain = recipe_for()
    said = {replace(plain, options=RecipeOptions(**{name: each})).describe("") for each in choices}
    assert len(said) == len(choices)
