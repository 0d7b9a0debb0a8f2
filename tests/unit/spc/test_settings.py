"""Settings that are held in runs, accepted or not, and what follows the turning of a knob."""

import numpy as np
import pytest

from tests.benchmarks.spc.runs import signals
from tests.unit.spc.test_knobs import parts, steered
from varisource import VariationModel, find_alarms
from varisource.calibration.settings import hold_of, is_quantity
from varisource.scoring.readings import Readings
from varisource.sources.matching import match_sources
from varisource.spc.causes.drivers import drivers
from varisource.spc.watch.monitor import Monitor
from varisource.tags import tag_columns
from varisource.validation import validate


def made(true, logged=None, seed=0, tag="force_kN"):
    logged = np.asarray(true if logged is None else logged)
    return parts(true, [{tag: value} for value in logged.tolist()], seed)


def in_runs(runs, length, seed=0):
    return np.random.default_rng(seed).normal(size=runs).round(2).repeat(length)


def turned(*levels, parts=80):
    return np.repeat([0.0, *levels], parts)


def alarms(model, scans):
    return find_alarms(model, scans, model.assess(scans))


def told(model, scans):
    return [each.finding.diagnosis for each in alarms(model, scans)]


@pytest.mark.parametrize("length", [20, 150])
def test_a_line_that_goes_on_resetting_its_knob_is_stable_and_quiet(length):
    model = steered(made(in_runs(15, length)), ["force"])
    model = VariationModel.from_bytes(model.to_bytes())
    validate(model)
    (note,) = model.summary_.notes
    assert f"force_kN is a setting, which the baseline held for about {length} parts" in note
    assert not model.limits_.accepted
    scans = made(in_runs(6000 // length, length, 1), seed=1)
    assessed, monitor = model.assessment(scans), Monitor(model.limits_, model.source_numbers_)
    assert assessed.flags.mean() < 0.01
    assert len(signals(monitor, Readings.of(assessed, scans))) <= 2  # 0.6 are due


def test_a_knob_that_is_turned_further_than_its_runs_went_alarms_with_advice():
    (found,) = told(steered(made(in_runs(15, 20)), ["force"]), made(turned(3.6), seed=1))
    assert (found.first_sequence, found.knobs[0].direction) == (81, "lower")
    assert found.knobs[0].as_if == pytest.approx(3.6, abs=0.1)


def test_a_knobs_ordinary_level_takes_no_blame_for_another_sources_fault():
    model, scans = steered(made(in_runs(15, 20)), ["force"]), made(turned(1.8), seed=1)
    for scan in scans[90:]:
        scan.z[20:] *= 1.3
    (other,) = (each.number for each in model.sources_ if not each.steering)
    assert told(model, scans)[0].source == other


@pytest.mark.parametrize(
    ("tag", "values", "means", "expected"),
    [
        ("speed", [70, 75, 80], [0, 1, 2], True),
        ("gap", [8.7, 9.0, 9.3], [0, 1, 4], True),
        ("item", [1, 2, 3], [0, 1, 2], False),
        ("item", [4711, 4713, 5020], [0, 0.2, 3], False),
        ("item", [4711, 4712, 4713], [0, 3, 1], False),
        ("item", [4711, 5020], [0, 3], False),
        ("part_number", [100, 200, 300], [0, 1, 2], False),
    ],
)
def test_part_numbers_are_no_settings(tag, values, means, expected):
    runs = np.arange(360) // 30 % len(values)
    scans = made(np.array(means, float)[runs], np.array(values)[runs], tag=tag)
    model = steered(scans, [tag])
    assert is_quantity(tag_columns([s.tags for s in scans])[0], model.transform(scans)) == expected
    assert bool(model.limits_.accepted) != expected


def test_a_wandering_number_that_is_read_hourly_is_not_held():
    hourly = np.sin(np.arange(40) / 4).round(2).repeat(30)
    assert hold_of(tag_columns([{"hall": value} for value in hourly.tolist()])[0]) == 0


@pytest.fixture(scope="module")
def accepting():
    levels = np.random.default_rng(0).choice([-1.5, 0, 1.5], 30).repeat(10)
    return steered(made(levels), ["force"], adjust_for=["force"])


def test_an_accepted_number_is_known_between_its_levels(accepting):
    assert told(accepting, made(turned(1.0), seed=1)) == []


@pytest.mark.parametrize("level", [3.6, 6])
def test_an_accepted_number_far_beyond_its_range_alarms_with_its_whole_size(accepting, level):
    (alarm,) = alarms(accepting, made(turned(level), seed=1))
    assert alarm.raised < 100
    assert np.max(alarm.finding.after - alarm.finding.before) == pytest.approx(level, rel=0.05)
    assert alarm.finding.diagnosis.knobs[0].as_if == pytest.approx(level, rel=0.05)


def test_a_log_that_moves_without_the_parts_is_told_so(accepting):
    (found,) = told(accepting, made(turned(0), turned(1.5), seed=1))
    assert "has not followed its log" in found.sentence
    assert "from 0.0 kN to 1.5 kN, and the scans have not moved with it" in found.advice


@pytest.fixture(scope="module")
def varying():
    return steered(made(np.random.default_rng(5).normal(size=400)), ["force"])


def scattered(levels):
    return made(levels + np.random.default_rng(2).normal(size=len(levels)), seed=1)


def test_an_alarm_ends_soon_after_the_knob_is_turned_back(varying):
    (alarm,) = alarms(varying, scattered(turned(2, 0, 0)))
    assert alarm.ended < 160 + 100
    assert alarm.finding.diagnosis.last_sequence == pytest.approx(160, abs=3)


def test_after_an_overshoot_only_the_later_alarm_advises(varying):
    first, second = told(varying, scattered(turned(2, -2)))
    assert (first.knobs, second.knobs[0].direction) == ([], "raise")
    assert "next alarm" in first.advice


def test_a_loose_log_is_told_with_a_caveat():
    true, noise = np.random.default_rng(5).normal(size=(2, 760))
    scans = made(true + 2 * (np.arange(760) >= 680), true + noise)
    (found,) = told(steered(scans[:600], ["force"]), scans[600:])
    assert found.knobs[0].at_least == pytest.approx(2, abs=0.4)
    assert "if its log is just noisy" in found.advice and "only loosely" in found.advice


def test_a_counter_drives_no_step():
    values = turned(3) + np.random.default_rng(0).normal(size=160)
    assert drivers(values, [{"counter": n} for n in range(160)]) == []


def test_sources_that_follow_the_same_tag_match(varying):
    values = np.random.default_rng(1).normal(size=300)
    scans = made(values, seed=3)
    for scan, value in zip(scans, values, strict=True):
        scan.z[:] += value * np.linspace(-1, 1, len(scan.z))
    new = steered(scans, ["force"])
    matches = zip(new.sources_, match_sources(new, varying, [scans]), strict=True)
    (match,) = (match for source, match in matches if source.steering)
    assert match.source.steering.tag == "force_kN"
