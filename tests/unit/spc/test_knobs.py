"""The advice of alarms on steered sources, held against what was done to the line."""

import re
from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from varisource import Scan, VariationModel
from varisource.simulate.press_line import HUMIDITY, PRESSURE, SPEED, PressLine
from varisource.sources.steering_words import with_setting
from varisource.spc.episodes import find_alarms
from varisource.units import name_and_unit

X = np.linspace(0, 1, 40)
BUMPS = np.exp(-(((X - np.array([[0.3], [0.7]])) / 0.1) ** 2))


@cache
def press():
    return VariationModel().fit(PressLine(300, 1).make(300))


def diagnosed(model, scans):
    alarms = find_alarms(model, scans, model.assessment(scans).columns)
    return alarms[0].finding.diagnosis


def pressed(turn=0, seed=1, **fault):
    line = PressLine(100, 1, seed=seed, **fault)
    scans = line.make(100)
    line.settings[PRESSURE] += turn
    return line, scans + line.make(60)


def retagged(scans, change):
    return [replace(scan, tags=change(row, scan.tags)) for row, scan in enumerate(scans)]


def parts(heights, tags, seed=0, spread=1.0):
    """The first bump has these heights, and the second varies by itself."""
    rng = np.random.default_rng(seed)
    own = np.c_[heights, np.zeros(len(heights))] + rng.normal(0, [0.1, spread], (len(heights), 2))
    z = (10 + own) @ BUMPS + rng.normal(0, 0.02, (len(heights), len(X)))
    return [Scan(row, X, tags=of_part) for row, of_part in zip(z, tags, strict=True)]


def steered(scans, tags, **options):
    return VariationModel(2, "pca", causes=tags, **options).fit(scans)


def test_a_source_tells_its_tag_and_its_scale():
    (source,) = [each for each in press().sources_ if each.name == PRESSURE]
    words = press().describe_steering(source.number)
    assert re.match(r"It follows holding_pressure, with a correlation of 0\.9[89]", words)
    assert float(re.search(r"were ([\d.]+) bar higher", words)[1]) == pytest.approx(6, abs=0.5)
    told = with_setting("Higher", source, 2 * source.sigma)
    assert re.fullmatch(r"Higher, as if holding_pressure were at 19[123] bar", told)
    assert "well below" in with_setting("Lower", source, -40 * source.sigma)
    assert {each.steering.tag for each in press().sources_ if each.steering} == {PRESSURE, SPEED}


@pytest.mark.parametrize(("turn", "direction"), [(-2, "lower"), (-22, "raise")])
def test_following_the_advice_brings_the_press_back_and_ends_the_advice(turn, direction):
    line, scans = pressed(turn)
    found = diagnosed(press(), scans)
    (knob,) = found.knobs
    assert (knob.tag, knob.log, knob.direction) == (PRESSURE, "agrees", direction)
    assert abs(knob.amount - 10) <= knob.margin < 3
    assert re.search(rf"{direction} holding_pressure by [\d.]+ ± [\d.]+ bar\.", found.advice)
    assert "association" in found.advice
    line.settings[PRESSURE] += knob.amount * (1 if direction == "raise" else -1)
    over = diagnosed(press(), scans + line.make(100))
    assert over.last_sequence and not over.knobs and "bring" not in over.advice


def test_after_a_small_turn_the_advice_is_for_what_is_left():
    line, scans = pressed(-33)
    line.settings[PRESSURE] += 10
    (knob,) = diagnosed(press(), scans + line.make(60)).knobs
    assert knob.amount == pytest.approx(11, abs=2.5)


def test_beyond_the_baselines_range_there_is_only_a_direction():
    found = diagnosed(press(), pressed(18)[1])
    assert [(each.direction, each.amount) for each in found.knobs] == [("lower", None)]
    assert "no amount" in found.advice and "±" not in found.advice


def test_scans_that_move_without_their_log_point_to_the_actuator():
    found = diagnosed(press(), pressed(valve_fails=True)[1])
    (knob,) = found.knobs
    assert (knob.log, knob.direction, knob.amount) == ("unmoved", None, None)
    assert (knob.logged, knob.as_if) == pytest.approx((180, 192), abs=2.5)
    assert "actuator" in found.advice and "new limits" not in found.advice


def test_a_log_that_shows_a_part_of_the_move_says_so():
    _, scans = pressed(-24)
    halved = retagged(scans, lambda row, tags: {PRESSURE: tags[PRESSURE] + 7 * (row >= 100)})
    found = diagnosed(press(), halved)
    assert found.knobs[0].log == "partly" and "actuator" in found.advice
    assert found.knobs[0].amount == pytest.approx(12, abs=2.5)


@pytest.mark.parametrize("logged", [{}, {PRESSURE: -9999}, {PRESSURE: "n/a"}])
def test_the_scans_alone_give_the_amount(logged):
    scans = retagged(pressed(-2)[1], lambda row, tags: tags if row < 50 else logged)
    (knob,) = diagnosed(press(), scans).knobs
    assert knob.log == "missing" and abs(knob.amount - 10) <= knob.margin


def test_scatter_gets_no_amount():
    rng = np.random.default_rng(0)
    values = rng.normal(size=500) * np.repeat([1, 3], [400, 100])
    scans = parts(values, [{"valve": value} for value in values])
    found = diagnosed(steered(scans[:300], ["valve"]), scans[300:])
    assert (found.kind, found.knobs) == ("scatter", [])


def test_tags_that_moved_together_and_one_that_does_the_same_are_named():
    valve, heat, noise = np.random.default_rng(0).normal(size=(3, 800))
    heat[740:] += 3
    tags = [
        {"valve": a, "flow": a + 0.4 * c, "heat": b}
        for a, b, c in zip(valve, heat, noise, strict=True)
    ]
    scans = parts(valve + 0.7 * heat, tags)
    model = steered(scans[:600], ["valve", "flow", "heat"])
    found = diagnosed(model, scans[600:])
    assert (found.knobs[0].log, found.knobs[0].also_moved) == ("unmoved", ["heat"])
    assert "valve and flow moved together" in found.advice and "actuator" not in found.advice
    assert "can't tell it from valve" in " ".join(model.summary_.notes)


def test_a_named_tag_that_steers_nothing_is_noted_and_stays_so():
    model = VariationModel(3, "pca", causes=[HUMIDITY]).fit(PressLine(99, 1).make(99))
    again = VariationModel.from_bytes(model.to_bytes()).with_limits(model.limits_)
    assert any(HUMIDITY in note and "steers no source" in note for note in again.summary_.notes)


@pytest.mark.parametrize(("accepted", "step"), [([], 10), (None, -10)])
def test_a_designed_baseline_gives_the_logged_step_and_no_caveat(accepted, step):
    levels = np.random.default_rng(0).choice([70, 75, 80, 85, 90], 300)
    levels = np.r_[levels, np.repeat([80, 80 + step], [100, 60])]
    scans = parts(levels / 5, [{"valve [%]": level} for level in levels.tolist()])
    found = diagnosed(steered(scans[:300], ["valve [%]"], adjust_for=accepted), scans[300:])
    assert found.knobs[0].amount == pytest.approx(abs(step), abs=0.1)
    assert f"{'lower' if step > 0 else 'raise'} valve by {abs(step)}" in found.advice
    assert "association" not in found.advice


@pytest.mark.parametrize(("true", "logged", "log"), [(0.9, 0, "unmoved"), (4, 4, "agrees")])
def test_a_setting_that_the_limits_accept_alarms_only_off_its_log_or_its_range(true, logged, log):
    warmth = np.r_[np.sin(np.arange(600) / 20), np.zeros(160)]
    late = np.arange(760) >= 700
    scans = parts(warmth + true * late, [{"oven": value} for value in warmth + logged * late])
    model = steered(scans[:600], ["oven"], adjust_for=["oven"])
    (knob,) = diagnosed(model, scans[600:]).knobs
    assert (knob.log, knob.amount, knob.logged) == (log, None, pytest.approx(logged, abs=0.05))
    assert knob.direction == ("lower" if logged else None)
    assert logged or knob.as_if == pytest.approx(true, abs=0.1)


@pytest.mark.parametrize(
    ("accepted", "logged", "told"),
    [(["resin"], "A", "but are logged as A"), ([], "C", "and are logged so")],
)
def test_parts_are_told_to_look_like_another_group(accepted, logged, told):
    in_runs, mixed = np.arange(360) // 30 % 3, np.random.default_rng(0).integers(3, size=460)
    resins = np.r_[np.r_[in_runs, [0] * 100] if accepted else mixed, [2] * 60]
    names = [*np.array(list("ABC"))[resins[:460]], *logged * 60]
    scans = parts(np.array([0, -1, 1.5])[resins], [{"resin": str(name)} for name in names])
    found = diagnosed(steered(scans[:360], ["resin"], adjust_for=accepted), scans[360:])
    assert f"look like those of resin C, {told}" in found.advice


@pytest.mark.parametrize(
    ("tag", "split"),
    [
        ("holding pressure [bar]", ("holding pressure", "bar")),
        ("speed (mm/s)", ("speed", "mm/s")),
        ("Pressure_MPA", ("Pressure", "MPa")),
        ("oven_temp_c", ("oven_temp", "°C")),
        ("valve_pct", ("valve", "%")),
        *((tag, (tag, "")) for tag in ("zone_c", "pressure (left)", "heater[2]", "[bar]", "_")),
    ],
)
def test_a_tags_name_may_state_its_unit(tag, split):
    assert name_and_unit(tag) == split
