"""Curves that double back are modelled along their path."""

import numpy as np
import pytest

from varisource import Channel, RecipeOptions, Scan, VariationModel
from varisource.errors import FitError, ScanMismatchError
from varisource.model import load
from varisource.prepare.channels.layout import sent_channels
from varisource.prepare.profiles.setup import set_up_recipe


def strokes(count, seed, dip=0.0):
    """A press goes in to a depth that varies, and comes back at a force that varies."""
    rng, scans = np.random.default_rng(seed), []
    causes = rng.uniform([9, 0.3], [11, 0.6], (count, 2))
    for depth, rebound in causes:
        along = np.linspace(0, 1, rng.integers(110, 130))
        x = depth * np.sin(np.pi * along)
        z = x**2 / 10 * (1 - (1 - rebound) / (1 + np.exp(-40 * (along - 0.55))))
        z -= dip * np.exp(-(((along - 0.8) / 0.02) ** 2))
        scans.append(Scan(z + rng.normal(0, 0.02, len(z)), x + rng.normal(0, 0.005, len(x))))
    return scans, causes


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    path = tmp_path_factory.mktemp("press") / "press.vsm"
    VariationModel(method="pca", n_sources=3).fit(strokes(200, 0)[0]).save(path)
    return load(path)


def test_x_and_z_are_two_channels_that_no_scan_needs_to_name(model):
    assert (list(model.recipe_.channels), sent_channels(model.recipe_)) == (["x", "z"], ())
    scans, causes = strokes(100, 1)
    codes = np.column_stack([model.transform(scans), np.ones(100)])
    left = causes - codes @ np.linalg.lstsq(codes, causes)[0]
    assert (left.std(axis=0) < 0.1 * causes.std(axis=0)).all()


def test_a_fault_on_the_return_stroke_is_placed_there(model):
    assert model.assess(strokes(100, 2)[0]).flag.mean() < 0.05
    faulty = model.assess(strokes(20, 3, dip=0.4)[0])
    assert faulty.flag.all()
    assert faulty.reason.str.contains(r"(?:79|80|81)\S* % of the path in channel z").all()


def test_a_curve_with_no_positions_is_not_one_of_them(model):
    with pytest.raises(ScanMismatchError, match="not a curve with positions"):
        model.assess([Scan(np.ones(120))])


def test_channels_over_a_position_that_doubles_back_gain_it_as_another():
    scans = [Scan(channels={"Force": Channel(s.z, s.x, "kN", "mm")}) for s in strokes(40, 0)[0]]
    model = VariationModel(method="pca", n_sources=2).fit(scans)
    assert {name: own.z for name, own in model.units_.channels.items()} == {
        "x": "mm",
        "Force": "kN",
    }
    assert sent_channels(model.recipe_) == ("Force",)


def test_a_path_has_no_range_of_x_to_crop():
    with pytest.raises(FitError, match="double back"):
        VariationModel(recipe=RecipeOptions(crop=(1, 5))).fit(strokes(40, 0)[0])


def test_readings_at_one_position_are_averaged():
    scan = Scan(np.array([1, 3, 4, np.nan, 5, 7.0]), np.array([0, 0, 1, 1, 2, 2.0]))
    assert set_up_recipe([scan], RecipeOptions()).prepare([scan]).vectors.tolist() == [[2, 4, 6]]
