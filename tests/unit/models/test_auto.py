"""A quick, seeded part of `./run bench sources`."""

import numpy as np
import pandas as pd
import pytest
import torch
from scipy.signal import lfilter

from tests.benchmarks import hardships
from tests.benchmarks.family import recover_drawn
from tests.benchmarks.measures import squared_error, weakest_match
from tests.benchmarks.sources import hardship, recover, straight_error
from varisource import VariationModel, read
from varisource.calibration.screening import gross_outliers
from varisource.models.auto import fitting
from varisource.models.auto.fitting import fit_auto
from varisource.models.auto.smoothing import smooth
from varisource.models.auto.template_autoencoder import TemplateAutoencoder
from varisource.models.base import Training
from varisource.simulate.family import DEVELOPMENT_SEEDS, draw_shape
from varisource.simulate.shapes import SHAPES, Shape

GASKET = SHAPES["gasket"]
WAVY = Shape(
    lambda x, a, b: (
        np.exp(-(((x - 0.5) / 0.1) ** 2)) + 0.1 * (a * np.sin(40 * x) + b * np.cos(40 * x))
    ),
    n_sources=2,
    n_points=100,
    noise=0.01,
)

pytestmark = pytest.mark.slow


def test_the_gasket_is_solved_unaided(gasket_model, gaskets):
    names = [source.name for source in gasket_model.sources_]
    assert names == ["Peak further right", "Peak wider and lower"]
    assert weakest_match(gasket_model.transform(gaskets.scans), gaskets.sources) >= 0.98
    assert squared_error(gasket_model, gaskets) <= 2 * GASKET.floor
    assert gasket_model.summary_.notes == []
    one, two, three = gasket_model.summary_.error_curve
    assert one - two > 10 * abs(two - three)


def test_a_read_out_gives_the_true_shift(gasket_model):
    (shift,) = gasket_model.sources_[0].readouts
    assert shift.amount == pytest.approx(0.09 / np.sqrt(3), rel=0.05)


@pytest.mark.parametrize("source", [0, 1])
def test_coordinates_keep_growing_beyond_the_baseline(gasket_model, source):
    sources = np.zeros((9, 2))
    sources[:, source] = np.linspace(-2, 2, 9)
    coordinates = gasket_model.transform(GASKET.clean(sources))[:, 1 - source]
    assert np.diff(coordinates).min() > 0.25 * gasket_model.sources_[1 - source].sigma


@pytest.mark.filterwarnings("error")
def test_a_part_without_coordinates_has_no_shape_and_spoils_no_other(gasket_model):
    shapes = gasket_model.inverse_transform([[np.nan, np.nan], [1e30, -1e30], [0, 0]])
    assert np.isnan(shapes[0]).all()
    np.testing.assert_allclose(shapes[2], gasket_model.inverse_transform([[0, 0]])[0])


def test_a_gap_of_a_fifth_leaves_the_sources(gasket_model, gaskets):
    gappy = hardships.with_gaps(gaskets.scans, np.random.default_rng(0))
    assert weakest_match(gasket_model.transform(gappy), gaskets.sources) >= 0.95


@pytest.mark.parametrize("name", ["gasket", "thread", "rib"])
def test_normal_sources_are_found_and_shift_alone(name):
    found = recover(name, "normal", seed=0)
    assert found["right_count"]
    assert not found["uncertain"]
    assert found["match"] >= 0.96
    assert found["error"] <= 3
    assert found["own"] >= 2
    assert found["other"] <= 0.75


@pytest.mark.parametrize(("name", "match"), [("roll", 0.97), ("oblique", 0.93)])
def test_uniform_sources_are_found(name, match):
    found = recover(name, "uniform", seed=0)
    assert found["right_count"]
    assert found["match"] >= match
    assert found["error"] <= 2


def test_sources_that_scans_cannot_decide_are_called_so():
    """Two normal causes of one size, whose effects are no plain movements of the bead."""
    model = VariationModel().fit(WAVY.sample(1500, 0, "normal").scans)
    assert any("can't be told apart" in note for note in model.summary_.notes)
    assert model.summary_.provisional


def test_time_decides_what_the_scans_cannot():
    rng = np.random.default_rng(0)
    wandering = lfilter([np.sqrt(1 - 0.9**2)], [1, -0.9], rng.normal(size=1500))
    parts = WAVY.measure(0.4 * np.c_[wandering, rng.normal(size=1500)], rng)
    model = VariationModel().fit(parts.scans)
    assert weakest_match(model.transform(parts.scans), parts.sources) >= 0.98
    assert not any(source.uncertain for source in model.sources_)


def test_plain_movements_decide_oblique_normal_sources():
    found = recover("oblique", "normal", seed=0)
    assert found["right_count"]
    assert found["match"] >= 0.95


def test_drawn_shapes_are_solved():
    sources = pd.concat(recover_drawn("auto", seed) for seed in DEVELOPMENT_SEEDS[-10:])
    shapes = sources.groupby("seed").min()
    assert shapes.right_count.all()
    assert shapes.match.median() >= 0.98
    assert shapes.error[~shapes.textured].median() <= 2


@pytest.mark.parametrize("move", [-6, 6])
def test_a_shift_far_beyond_the_baseline_reads_true_and_leaves_no_dent(move):
    rib = SHAPES["rib"]
    model = VariationModel().fit(rib.sample(1000, 0, "normal").scans)
    moved = rib.measure(np.tile([0.4 * move, 0, 0], (50, 1)), np.random.default_rng(0)).scans
    read = np.median(model.transform(moved), axis=0) / [each.sigma for each in model.sources_]
    assert read[0] == pytest.approx(move, abs=0.5)
    assert np.abs(read[1:]).max() < 2
    assert model.assess(moved).residual.median() < 1.5 * rib.noise


def test_a_flat_profiles_noise_is_not_registered_into_sources():
    rng = np.random.default_rng(0)
    model = VariationModel().fit(rng.normal(size=(200, 1)) + rng.normal(0, 0.01, (200, 120)))
    assert [source.name for source in model.sources_] == ["Whole curve raised"]


def test_a_small_source_beside_one_a_thousand_times_its_size_is_counted():
    rng = np.random.default_rng(0)
    level, height = rng.normal(size=(2, 500, 1))
    bead = np.exp(-(((np.linspace(0, 1, 100) - 0.5) / 0.1) ** 2))
    scans = 5 * level + (1 + 0.01 * height) * bead + rng.normal(0, 0.001, (500, 100))
    model = VariationModel().fit(scans)
    assert model.n_sources_ == 2
    assert weakest_match(model.transform(scans), np.hstack([level, height])) >= 0.98


@pytest.mark.parametrize(
    "case",
    ["100 parts", "2% gross outliers", "10% dropouts", "four cavities"],
)
def test_a_hard_baseline_still_gives_the_sources(case):
    match, right_count, left_out = hardship(case, seed=0)
    assert right_count
    assert match >= 0.93
    assert left_out == (60 if "outliers" in case else 0)


def test_repeated_settings_still_give_the_sources():
    match, right_count, left_out = hardship("six levels of both", seed=0)
    assert right_count
    assert match >= 0.93
    assert left_out == 0


def test_what_fills_a_gap_is_not_taken_for_a_source():
    match, right_count, _ = hardship("a fifth missing in all parts", seed=2)
    assert right_count
    assert match >= 0.95


def test_straight_sources_are_fitted_as_well_as_by_pca():
    assert straight_error("auto", 500, 0) <= 1.1 * straight_error("pca", 500, 0)


def test_a_periodic_source_is_one_source():
    shape = hardships.FURTHER_SHAPES["runout"]
    model = VariationModel().fit(shape.sample(1000).scans)
    assert model.n_sources_ == shape.n_sources
    assert squared_error(model, shape.sample(1000, seed=1)) <= 3 * shape.floor


def test_the_decoders_tangents_are_exact():
    codes = torch.tensor(np.random.default_rng(0).uniform(-1, 1, (200, 2)))
    scores = torch.tensor(GASKET.clean(codes.numpy()))
    surface = smooth(codes, scores, torch.tensor([1.0, 2.0]).double(), n_units=40).surface
    inside, step = 0.8 * codes[:5], 1e-5 * torch.eye(2).double()
    expected = torch.stack([surface(inside + h) - surface(inside - h) for h in step], 1) / 2e-5
    torch.testing.assert_close(surface.with_tangents(inside)[1], expected, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("name", ["gasket", "thread"])
def test_a_fit_keeps_every_tensor_on_its_device(name):
    """Without a GPU: a tensor that is made with no device given is then of no use at all."""
    rng, shape = np.random.default_rng(0), SHAPES[name]
    scans = hardships.with_dropouts(shape.sample(150).scans, rng, 0.01)
    with torch.device("meta"):
        fit = fit_auto(scans, Training(2, rng, shape.x))
    assert fit.unseen.errors.mean() < 0.1 * np.nanvar(scans, axis=0).mean()


def test_curves_that_end_at_different_places_get_a_template():
    rng = np.random.default_rng(0)
    end, force = sources = rng.normal(size=(2, 300, 1))
    x = np.arange(200)
    curves = (1 + 0.05 * force) * np.logaddexp(0, (x - 100 - 8 * end) / 5).clip(max=6)
    curves += rng.normal(0, 0.01, curves.shape)
    scans = [curve[: round(160 + 8 * late)] for curve, late in zip(curves, end[:, 0], strict=True)]
    model = VariationModel(2).fit(scans)
    assert model.recipe_.lengths_vary
    assert isinstance(model.autoencoder_, TemplateAutoencoder)
    assert weakest_match(model.transform(scans), sources[:, :, 0].T) >= 0.98


def test_principal_components_stand_in_for_decoders_that_show_nonsense(monkeypatch):
    monkeypatch.setattr(fitting, "_overshoot", lambda fit, vectors: 2.0)
    scans = GASKET.sample(100).scans
    model = VariationModel.from_bytes(VariationModel(2).fit(scans).to_bytes())
    assert all(source.uncertain for source in model.sources_)
    straight = VariationModel(2, "pca").fit(scans)
    np.testing.assert_allclose(model.assess(scans).residual, straight.assess(scans).residual)


def test_the_far_tail_of_a_sharp_movement_is_no_outlier():
    scans = draw_shape(227).sample(1000, seed=454).scans
    assert not gross_outliers(scans, np.random.default_rng(0)).any()


def test_a_valve_is_found_beside_far_larger_changes_of_pressure(shared_data):
    scans = read(shared_data / "hydraulic" / "PS1.csv.gz")
    valve = [float(scan.tags["valve"]) for scan in scans]
    coordinates = VariationModel().fit(scans).transform(scans)
    assert np.abs(np.corrcoef(valve, coordinates.T)[0, 1:]).max() >= 0.9


@pytest.mark.parametrize("path", ["hydraulic/FS1.csv.gz", "etch/end-to-end.csv.gz"])
def test_sliders_on_real_signals_stay_near_the_readings(shared_data, path):
    scans = read(shared_data / path)
    model, readings = VariationModel().fit(scans), np.array([scan.z for scan in scans])
    sigmas = np.diag([source.sigma for source in model.sources_])
    shapes = model.inverse_transform(np.vstack([sigmas, -sigmas]))
    margin = 0.15 * np.ptp(readings)
    assert readings.min() - margin < shapes.min() < shapes.max() < readings.max() + margin


def test_two_bends_that_move_apart_are_no_shift_and_stretch():
    """A press-fit: where the pin makes contact, and where it meets its stop."""
    shape = Shape(
        lambda x, contact, stop: (
            np.logaddexp(0, (x - 0.2 - 0.03 * contact) / 0.01) / 20
            + np.logaddexp(0, (x - 0.85 - 0.02 * stop) / 0.01) / 4
        ),
        n_sources=2,
        n_points=200,
        noise=0.02,
    )
    parts = shape.sample(500, 0, "normal")
    assert weakest_match(VariationModel().fit_transform(parts.scans), parts.sources) >= 0.98
