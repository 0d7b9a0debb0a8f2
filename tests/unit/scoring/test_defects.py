"""Defects of surfaces, and the alarms that they raise, against what was planted."""

import re

import numpy as np
import pytest

from tests.benchmarks.surfaces.family import to_model_frame
from varisource import Scan, VariationModel, find_alarms, model_file
from varisource.prepare.surfaces.geometry import moved
from varisource.report.page import render_report
from varisource.simulate.surface_family import Fault, draw_part
from varisource.validation import validate
from varisource_schemas.views import HeightMap

ACROSS = np.arange(40.0)
X, Y = np.meshgrid(ACROSS, ACROSS)
NOISE = 0.02


def plates(count, seed, marks=0.0, noise=NOISE):
    """With a boss that grows, and an edge that is ten times as noisy."""
    rng = np.random.default_rng(seed)
    z = rng.normal(3, 0.2, (count, 1, 1)) * np.exp(-((X - 20) ** 2 + (Y - 20) ** 2) / 60)
    z += rng.normal(size=z.shape) * np.where(X < 3, 10 * noise, noise) + marks
    return [Scan(views=(HeightMap(each, ACROSS, ACROSS),)) for each in z]


def bowl(x, y, width, depth):
    return -depth * np.maximum(1 - ((X - x) ** 2 + (Y - y) ** 2) / (width / 2) ** 2, 0)


def hole(x, y, width):
    return np.where(bowl(x, y, width, 1) < 0, np.nan, 0)


def number_before(words, way):
    return float(re.search(rf"([\d.]+) mm {way}", words)[1])


@pytest.fixture(scope="module")
def model():
    fitted = VariationModel(1, "pca", unit="mm").fit(plates(150, 0))
    return VariationModel.from_bytes(fitted.to_bytes())


def test_a_faint_dent_is_found_beside_a_noisier_edge(model):
    validate(model)
    assert model.assess(plates(300, 1)).flag.mean() <= 0.01
    assessed = model.assess(plates(20, 2, bowl(8, 30, 4, 4 * NOISE)))
    assert assessed.flag.mean() >= 0.85
    assert assessed[["spot_x", "spot_y"]].median().tolist() == [8, 30]
    assert assessed.spot_depth.median() == pytest.approx(-4 * NOISE, rel=0.2)


def test_a_wide_dent_that_a_source_follows_has_its_depth_and_size(model):
    assessed = model.assess(plates(3, 1, bowl(20, 20, 12, 0.5)))
    np.testing.assert_allclose(assessed.spot_depth, -0.5, rtol=0.1)
    np.testing.assert_allclose(assessed.spot_size, 12 / 2**0.5, rtol=0.1)
    assert assessed.reason.str.contains(r"a dent \S+ mm deep and \S+ mm wide at x = 20,").all()


def test_a_hole_is_called_one_but_scattered_dropouts_and_more_noise_are_no_defect(model):
    (reason,) = model.assess(plates(1, 1, hole(30, 10, 5))).reason
    assert re.fullmatch(r"a hole \S+ mm wide at x = 30, y = 10, z = \S+", reason)
    assert number_before(reason, "wide") == pytest.approx(5, rel=0.2)
    lost = np.where(np.random.default_rng(0).random((100, *X.shape)) < 0.03, np.nan, 0)
    assert model.assess(plates(100, 2, lost)).flag.mean() < 0.05  # four in a clump are a hole
    noisy = model.assess(plates(20, 3, noise=5 * NOISE))
    assert noisy.reason.str.contains("don't explain").all()
    assert not noisy.reason.str.contains("dent|bump").any()


def test_a_dent_is_found_beside_a_rib_that_shifts_and_good_ribs_are_no_dent():
    def ribbed(count, seed, marks=0.0):
        rng = np.random.default_rng(seed)
        z = 2 * np.exp(-(((X - 20 - rng.normal(0, 0.6, (count, 1, 1))) / 2) ** 4))
        return [Scan(views=(HeightMap(e, ACROSS, ACROSS),)) for e in rng.normal(z + marks, NOISE)]

    fitted = VariationModel(1).fit(ribbed(150, 0))
    assert fitted.assess(ribbed(300, 1)).flag.mean() <= 0.01
    assert fitted.assess(ribbed(20, 2, bowl(27, 30, 4, 5 * NOISE))).flag.mean() >= 0.85


def test_rougher_faces_are_flagged_though_the_noisy_edge_is_as_ever(model):
    roughness = np.random.default_rng(0).normal(0, NOISE, (20, *X.shape))
    assessed = model.assess(plates(20, 1, roughness))
    assert assessed.reason.str.contains("don't explain").all()
    assert assessed.residual.median() == pytest.approx(2**0.5 * NOISE, rel=0.1)


def test_coordinates_alone_are_those_of_an_assessment(model):
    scans = plates(40, 1, hole(30, 10, 5)) + plates(1, 2, np.where(X > 5, np.nan, 0))
    coordinates = model.transform(scans)
    np.testing.assert_array_equal(coordinates[:, 0], model.assess(scans).source_1)
    assert np.isnan(coordinates[:, 0]).tolist() == [False] * 40 + [True]


def test_a_model_of_format_2_keeps_its_own_search(model):
    header, groups = model_file.unpack(model.to_bytes())
    del groups["patches"]
    itself = np.arange(X.size, dtype=np.int32)[:, None]
    groups["spots"] = {"neighbours": itself, "spreads": np.ones((2, X.size))}
    old = VariationModel.from_bytes(model_file.pack(header, groups))
    validate(old)
    (part,) = old.assess(plates(1, 1, bowl(8, 30, 2, 5))).itertuples()
    assert re.search(r"a dent 5 mm deep at x = 8, y = 30", part.reason)
    renewed = old.with_limits(old.take_limits(plates(40, 2)))
    assert renewed.assess(plates(1, 1, hole(30, 10, 5))).spot_hole.all()


@pytest.mark.slow
def test_faults_of_a_part_at_any_turn_are_placed_and_measured():
    part = draw_part(0)
    model = VariationModel(part.n_sources, "pca").fit(part.sample(120, 0).scans)
    for fault in Fault("dent", 10, 3), Fault("cut", 8, 3), Fault("hole", 0, 4):
        faulty = part.sample(8, 1, fault)
        assessed, planted = model.assess(faulty.scans), faulty.faults[0]
        places = moved(np.array([e.place for e in faulty.faults]), to_model_frame(part, model))
        off = np.linalg.norm(assessed[["spot_x", "spot_y"]] - places[:, :2], axis=1)
        found = assessed[assessed.flag & (off < planted.length / 2)]
        assert len(found) > 4  # some fall on flanks, which so few parts and `pca` describe poorly
        assert (found.spot_hole == (fault.kind == "hole")).all()
        assert found.spot_depth.median() == pytest.approx(np.nan_to_num(planted.depth), rel=0.2)


def run_with(marks):
    return plates(30, 1) + plates(len(marks), 2, np.array(marks))


def diagnosis_of(model, marks):
    scans = run_with(marks)
    (alarm,) = find_alarms(model, scans, model.assess(scans), 10**6)
    return alarm.finding.diagnosis


def test_an_alarm_does_not_average_dents_at_different_places(model):
    places = np.random.default_rng(0).uniform(6, 36, (20, 2))
    dents = [bowl(*place, 5, 0.8) for place in places]
    found = diagnosis_of(model, dents)
    assert "The marks of several parts" in render_report(model, run_with(dents))
    assert found.pattern is None
    assert re.search(r": dents at varying places, .* deep, on 20 of 20 parts\.", found.sentence)
    assert number_before(found.sentence, "deep") == pytest.approx(0.8, rel=0.15)


def test_an_alarm_names_the_place_that_most_dents_share(model):
    places = np.random.default_rng(0).normal([10, 30], 0.7, (20, 2))
    places[::5] = [[30, 8], [33, 30], [12, 10], [22, 34]]
    pattern = diagnosis_of(model, [bowl(*place, 4, 0.8) for place in places]).pattern
    assert pattern.at[:2] == pytest.approx([10, 30], abs=1)
    assert pattern.depth == pytest.approx(-0.8, rel=0.15)


def test_an_alarm_calls_a_hole_a_hole(model):
    found = diagnosis_of(model, [hole(30, 10, 5)] * 15)
    assert re.search(r": a hole \S+ mm wide, near \(30, 10\) mm", found.sentence)
    assert found.pattern.extent == pytest.approx(5, rel=0.2)
