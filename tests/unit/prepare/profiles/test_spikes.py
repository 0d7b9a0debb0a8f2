"""Despiking masks what the sensor adds: not what parts share, and not so as to hide a defect."""

import re

import numpy as np
import pytest

from tests.unit.test_untidy_parts import X, beads
from varisource import RecipeOptions, Scan, VariationModel, find_alarms, read
from varisource.simulate.kinect import KinectLine
from varisource.validation import validate
from varisource_schemas.views import Cloud, DepthFrame, HeightMap, Intrinsics


def spiky(count, seed):
    """The sensor adds a single reading, 1 to 2 too high, to about a third of the scans."""
    rng = np.random.default_rng(seed + 100)
    hit = rng.random((count, len(X))) < 0.004
    return beads(count, seed) + hit * rng.uniform(1, 2, hit.shape)


def fitted(table, **options):
    model = VariationModel(2, "pca", recipe=RecipeOptions(**options), unit="mm")
    model = VariationModel.from_bytes(model.fit([Scan(z, X) for z in table]).to_bytes())
    validate(model)
    return model


@pytest.fixture(scope="module")
def model():
    return fitted(spiky(400, 0))


@pytest.mark.parametrize(
    ("points", "height", "reason"),
    [
        ([12], 5, "a bump 5 mm high at x = -2.8"),
        ([12], 0.3, r"a bump 0\.(?:3|29|31) mm high at x = -2.8"),
        ([12], -1.5, "a dent 1.5 mm deep at x = -2.8"),
        ([12, 13], 0.5, r"a bump 0\.(?:5|49|51) mm high at x = -2\.[78]"),
        (range(3, 81, 9), 1.5, "a bump 1.5 mm high"),
    ],
)
def test_a_spike_unlike_the_sensors_flags_the_part_and_moves_no_source(
    model, points, height, reason
):
    good = beads(20, 1)
    faulty = good + height * np.isin(np.arange(len(X)), points)
    assert model.assess(faulty).reason.str.contains(reason).all()
    np.testing.assert_allclose(model.transform(faulty), model.transform(good), atol=0.003)


def test_the_sensors_own_spikes_add_no_flags(model):
    assert model.recipe_.options.despike
    clean, stray = (model.assess(parts(3000, 1)).flag.sum() for parts in (beads, spiky))
    assert stray <= clean + 5


def test_a_lasting_pit_raises_an_alarm(model):
    table = spiky(200, 2)
    table[150:, 12] -= 0.2
    scans = [Scan(z, X) for z in table]
    [alarm] = find_alarms(model, scans, model.assess(scans))
    assert (alarm.finding.diagnosis.kind, alarm.finding.diagnosis.first_sequence) == (
        "residual",
        151,
    )


@pytest.mark.parametrize("steps", [{}, {"align": "shape", "level": "line"}, {"reindex": True}])
def test_despiking_that_was_asked_for_hides_no_pit(steps):
    faulty = beads(10, 1) - 0.4 * (np.arange(len(X)) == 40)
    assert fitted(beads(100, 0), despike=True, **steps).assess(faulty).flag.all()


@pytest.mark.parametrize(("wander", "share"), [(0, 1), (0, 0.25), (2.5, 1)])
def test_a_pin_that_parts_share_is_kept_among_stray_spikes(wander, share):
    rng = np.random.default_rng(0)
    pins = np.arange(len(X)) == np.rint(rng.normal(15, wander, (300, 1)))
    pins &= rng.random((300, 1)) < share
    table = spiky(300, 0)
    strays = (table - beads(300, 0) > 0.5) & ~pins
    masked = np.isnan(fitted(table + 0.4 * pins).recipe_.prepare(table + 0.4 * pins).vectors)
    assert masked[pins].mean() < 0.02
    assert masked[strays].mean() > 0.9


def test_the_real_steps_of_a_flow_are_kept(shared_data):
    scans = read(shared_data / "hydraulic/FS1.csv.gz")
    for despike, most_masked in ((None, 0), (True, 0.001)):
        model = VariationModel(2, "pca", recipe=RecipeOptions(despike=despike)).fit(scans[::2])
        assert len(model.recipe_.x) == 60
        assert model.assess(scans[1::2]).missing.mean() <= most_masked


def plates(kind, count, seed, pit=0.0):
    """The sensor puts one reading 2 to 3 too high in about a third of them."""
    rng, across = np.random.default_rng(seed), np.linspace(-8, 8, 32)
    boss = np.exp(-(across[:, None] ** 2 + 2 * across**2) / 16)
    z = rng.normal(2, 0.1, (count, 1, 1)) * boss + rng.normal(0, 0.02, (count, 32, 32))
    z += (rng.random(z.shape) < 0.0004) * rng.uniform(2, 3, z.shape)
    z[:, 10, 12:14] -= pit
    if kind == "depth":
        return [Scan(views=(DepthFrame(500 - n, Intrinsics(1e3, 1e3, 16, 16), 1e-3),)) for n in z]
    return [Scan(views=(Cloud(HeightMap(n, across, across).points(), 1e-3),)) for n in z]


@pytest.mark.parametrize("kind", ["depth", "cloud"])
def test_a_pit_so_deep_that_it_is_dropped_as_stray_readings_flags_a_surface(kind):
    recipe = RecipeOptions(surface={"table": False, "registration": False})
    model = VariationModel(1, "pca", recipe=recipe).fit(plates(kind, 150, 0))
    model = VariationModel.from_bytes(model.to_bytes())
    assert model.assess(plates(kind, 10, 1, pit=12)).reason.str.contains("a dent 12 mm deep").all()
    assert model.assess(plates(kind, 200, 2)).flag.mean() <= 0.02


@pytest.mark.slow
def test_a_lone_flying_pixel_that_the_baseline_never_showed_flags_no_good_frame():
    camera = KinectLine(320, 240)
    model = VariationModel(method="pca").fit(camera.sample(200, seed=0).scans)
    good = camera.sample(500, seed=1).scans
    strays = model.recipe_.prepare(good).strays[:, 0]
    assert not model.assess([good[row] for row in np.flatnonzero(strays)]).flag.any()


def test_a_pit_counts_though_a_spike_beside_a_step_once_looked_like_one():
    def stepped(table):
        return table + 0.5 * (np.arange(len(X)) >= 60)

    baseline = stepped(spiky(400, 0))
    baseline[0, 61] += 1.5
    baseline[1, 58] += 1.5
    baseline[2, 30] -= 0.2
    faulty = stepped(beads(20, 1))
    faulty[:, 12] -= 1.5
    assert fitted(baseline).assess(faulty).flag.all()


def test_a_deep_pit_has_its_own_depth_and_place_wherever_it_lies(model):
    faulty = beads(len(X) - 4, 1) - 3 * np.eye(len(X))[2:-2]
    for x, reason in zip(X[2:-2], model.assess(faulty).reason, strict=True):
        depth, place = re.search(r"dent (\S+) mm deep at x = ([^;\s]+)", reason).groups()
        assert (float(depth), float(place)) == pytest.approx((3, x), abs=0.11)


def test_alarms_are_found_in_a_bare_table_too(model):
    table = spiky(200, 2)
    table[150:, 12] -= 0.2
    assert len(find_alarms(model, table, model.assess(table))) == 1
