import copy
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from varisource import VariationModel, VarisourceError
from varisource.report.options import ReportOptions
from varisource.report.page import render_report
from varisource.simulate.surface_family import Cause, DrawnPart, Feature, Sensor
from varisource.simulate.surface_family.bodies import flat_body
from varisource.spc import features
from varisource.spc.capability import capability
from varisource.spc.specifications import parse_specification, rules_of
from varisource.spc.tolerances import Tally
from varisource.spc.verdicts import judge
from varisource_schemas.views import Cloud

BOSS = Feature("boss", (-10.0, 4.0), 7, 3, 4)
BODY = flat_body("plate", (48, 32, 5), (BOSS, Feature("rib", (12.0, -3.0), 3, 3, 4, 6)), 1.0)
SENSOR = Sensor("cloud", 1.0, 0.02, (84, 84), (4.0, 0.0))
PART = DrawnPart(BODY, (Cause("height", 0.1, BOSS),), SENSOR)
# The drawing has its origin elsewhere, and y up. The boss's top is then at (90, 58, 16).
DRAWN = Rotation.from_euler("x", -90, degrees=True).apply(BODY.vertices) + np.array([100, 50, 20])
ON_BOSS, BESIDE = "deviation(90,58,16,3)", "deviation(101..106,54..56,10..30)"


def sheet():
    """With a back face 0.5 mm under the plate's top."""
    back = np.array([[x, 54.5, z] for x in (76, 124) for z in (4, 36)], float)
    faces = np.array([[0, 2, 1], [1, 2, 3]]) + len(DRAWN)
    return Cloud(np.vstack([DRAWN, back]), faces=np.vstack([BODY.faces, faces]))


@cache
def model_file():
    return VariationModel(1, "pca", nominal=sheet()).fit(PART.sample(30).scans).to_bytes()


@pytest.fixture(scope="module")
def model():
    return VariationModel.from_bytes(model_file())


def taller(*rises, change=None):
    """`change` takes the cloud's depths, and the x and y of each, to other depths."""
    rng = np.random.default_rng(0)
    scans = PART.measure(np.array(rises)[:, None] / 0.1, np.zeros((len(rises), 3)), rng).scans
    for xyz in (scan.views[0].xyz for scan in scans if change):
        x, y, _ = np.moveaxis(xyz @ SENSOR.camera[:3, :3].T + SENSOR.camera[:3, 3], 2, 0)
        xyz *= (change(xyz[..., 2], x, y) / xyz[..., 2])[..., None]
    return scans


def measured(model, scans, *texts, tally=None):
    return features.measure(model, [*map(parse_specification, texts)], scans, tally)


def test_a_zone_is_in_the_nominals_own_frame_and_a_value_is_the_worst_in_it(model):
    texts = "deviation=-1..1", f"{ON_BOSS}=..1", f"{ON_BOSS}=0..1", f"{BESIDE}=-1..1"
    found = measured(model, taller(0.4, -0.3), *texts)
    np.testing.assert_allclose(found, [[0.4, 0.4, 0.1, 0], [0.3, -0.3, 0.8, 0]], atol=0.06)
    assert measured(copy.deepcopy(model), taller(0.4), texts[0]) == found[0, 0]


def test_single_wild_readings_fail_no_part_but_a_dent_through_thin_sheet_does(model):
    def spikes(depths, x, y):
        return depths + 0.8 * (np.indices(depths.shape) % 5 == 0).all(axis=0)

    def dent(depths, x, y):
        return depths + 0.6 * (np.hypot(x - 3, y + 6) < 2.5)

    clean, spiked = measured(model, taller(0) + taller(0, change=spikes), "deviation=-1..1")
    assert spiked == pytest.approx(clean, abs=0.08)  # a tenth of a spike
    assert measured(model, taller(0, change=dent), "deviation=-1..") == pytest.approx(-0.6, abs=0.1)


def test_a_zone_with_no_readings_gives_no_value(model):
    hidden = taller(0, change=lambda z, x, y: np.where(np.hypot(x + 10, y - 4) < 5, np.nan, z))
    (found,) = measured(model, hidden, f"{ON_BOSS}=-1..1", f"{BESIDE}=-1..1")
    assert np.isnan(found).tolist() == [True, False]


def test_capability_and_the_map_agree_on_what_is_out(model):
    tolerance, tally = parse_specification("deviation=-0.2..0.6"), Tally()
    values = features.measure(model, [tolerance], taller(0, 0.4, -0.4, 0.8), tally)[:, 0]
    found = capability(values, tolerance)
    assert (found.parts, found.below + found.above) == (4, 2)
    places = model.recipe_.nominal.in_own_frame(model.recipe_.samples)
    shares, apart = tally.shares_out(tolerance), np.hypot(*(places[:, ::2] - [90, 16]).T)
    assert (set(shares[apart < 4]), np.nanmax(shares[apart > 10])) == ({0.5}, 0)


def test_the_report_maps_the_parts_that_are_out(model):
    scans = [replace(s, part_id=f"p{n}") for n, s in enumerate(taller(0, 0.5, 0.1))]
    options = ReportOptions(specifications=[parse_specification("deviation=-0.3..0.3")])
    page = render_report(model, scans, options=options)
    assert "1 of 3 parts are out of specification." in page
    assert 'p1 <small class="flagged">out of tolerance' in page
    assert (page.count('"toleranceMap"'), page.count('"sharesOutMap"')) == (1, 1)


def test_a_zone_off_the_part_or_a_model_with_no_mesh_is_refused(model):
    with pytest.raises(VarisourceError, match=r"holds none of .* y = 5"):
        features.check(model, parse_specification("deviation(0,0,5)=..1"))
    plain = copy.copy(model)
    plain.recipe_ = replace(model.recipe_, from_nominal=False, nominal=None)
    with pytest.raises(VarisourceError, match="has no nominal mesh"):
        features.check(plain, parse_specification("deviation=..1"))


@pytest.mark.parametrize("label", ["deviation", ON_BOSS, BESIDE, "deviation(-3..-1.5,0..2)"])
def test_a_zone_reads_back_as_written(label):
    assert parse_specification(f"{label}=-1..1").label == label


@pytest.mark.parametrize(
    "label",
    [
        "deviation(1,2)",
        "deviation(1,2,0)",
        "deviation(2..1,0..1)",
        "deviation(0..1,2)",
        "area(1,2,3)",
    ],
)
def test_an_unsound_zone_is_refused(label):
    with pytest.raises(VarisourceError, match="The specification"):
        parse_specification(f"{label}=-1..1")


def test_a_surface_out_of_tolerance_fails_with_its_worst_place(model):
    scans = taller(0, 0.4)
    good, tall = judge(model, rules_of([f"{ON_BOSS}=-0.2..0.2"]), scans, model.assessment(scans))
    assert (good.verdict, tall.verdict) == ("pass", "fail")
    assert "outside the nominal, at (" in tall.verdict_reasons[0].message
