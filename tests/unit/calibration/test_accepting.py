"""Healthy lines stay quiet, and what really changes on them still shows."""

import re
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.benchmarks.spc.runs import signals, unrelated_tags
from varisource import VariationModel, find_alarms
from varisource.calibration.accepting import accept
from varisource.errors import FitError
from varisource.scoring.readings import Readings
from varisource.simulate.family import DrawnShape, Feature
from varisource.simulate.habits import HABITS, HealthyLine
from varisource.sources.numbering import Label, relabelled
from varisource.spc.watch.monitor import Monitor, MonitorState
from varisource.validation import validate

BASELINE, LATER = 2000, 6000
CAUSES = {(0, "size"): 0.05}, {(None, "tilt"): 0.01}
SHAPE = DrawnShape(40, (0, 0), (Feature("bead", 0.5, 1, 0.15),), CAUSES, noise=0.002)
AT = np.arange(BASELINE + LATER)


def line_with(offsets, tag, values):
    return HealthyLine(SHAPE, np.column_stack([offsets, 0 * AT]), tag, values, 0)


def fit(scans, **options):
    return VariationModel(2, "pca", unit="mm", **options).fit(scans)


@cache
def healthy(habit):
    line = line_with(*HABITS[habit](len(AT), 1, np.random.default_rng(0)))
    return line, fit(line.scans(range(BASELINE)))


def later(line, count, moves=0):
    moves = np.column_stack([np.broadcast_to(moves, count), np.zeros(count)])
    return line.scans(range(BASELINE, BASELINE + count), moves=moves)


def untagged(scans):
    return [replace(scan, tags={}) for scan in scans]


def raised(model, scans):
    monitor = Monitor(model.limits_, model.source_numbers_)
    return signals(monitor, Readings.of(model.assessment(scans), scans))


@pytest.mark.parametrize("habit", HABITS)
def test_a_healthy_line_is_stable_and_quiet_and_the_model_says_what_it_accepted(habit):
    line, model = healthy(habit)
    model = VariationModel.from_bytes(model.to_bytes())
    validate(model)
    (sentence,) = model.accepted_
    assert line.tag in sentence
    assert "on source 1" in sentence
    assert "source 2" not in sentence
    assert model.summary_.notes == [sentence]
    assert not model.summary_.provisional
    scans = later(line, LATER)
    assert model.assess(scans).flag.mean() < 0.006
    assert len(raised(model, scans)) <= 2  # 0.6 are due


@pytest.mark.parametrize("habit", HABITS)
def test_a_step_on_a_healthy_line_alarms_at_once(habit):
    line, model = healthy(habit)
    first = raised(model, later(line, 200, 3.0 * (AT[:200] >= 150)))[0]
    assert (first.source, 150 < first.raised < 165) == (1, True)


@pytest.mark.parametrize("habit", ["wear", "cavities"])
def test_a_user_can_overrule_what_was_accepted(habit):
    line = healthy(habit)[0]
    model = fit(line.scans(range(BASELINE)), adjust_for=[])
    assert model.accepted_ == []
    assert "adjusted_1" not in model.assess(later(line, 1))


def test_a_user_can_name_a_tag_that_would_not_be_chosen():
    pressures = np.random.default_rng(0).normal(size=len(AT))
    baseline = line_with(2 * pressures, "pressure", pressures).scans(range(500))
    assert fit(baseline).accepted_ == []
    assert "parts follow pressure" in fit(baseline, adjust_for=["pressure"]).accepted_[0]
    with pytest.raises(FitError, match=r"'presure': no part .* Its tags are: pressure"):
        fit(baseline, adjust_for=["presure"])


def test_a_verdict_among_the_tags_does_not_make_bad_parts_normal():
    bad = np.random.default_rng(0).random(len(AT)) < 0.08
    assert fit(line_with(3 * bad, "ok", ~bad).scans(range(1000))).accepted_ == []


@pytest.mark.parametrize("values", [AT, AT // 200, AT > 900], ids=["counter", "lots", "two lots"])
def test_a_drift_through_the_baseline_is_not_accepted(values):
    model = fit(line_with(AT / 700, "tag", values).scans(range(BASELINE)))
    assert model.accepted_ == []
    assert [span.kind for span in model.summary_.review.spans] == ["drift"]


@pytest.mark.parametrize("moves", [AT / 300, 8.0 * (AT // 200 == 4)], ids=["drift", "odd lot"])
def test_lots_hide_neither_a_drift_nor_an_odd_lot_of_the_baseline(moves):
    levels = np.random.default_rng(0).normal(size=len(AT))[AT // 200]
    model = fit(line_with(levels + moves, "lot", AT // 200).scans(range(BASELINE)))
    assert not model.summary_.review.stable


@pytest.mark.parametrize("seed", range(8))
def test_unrelated_tags_are_not_accepted_on_a_process_that_wanders(seed):
    rng = np.random.default_rng(seed)
    coordinates = rng.normal(size=(1500, 2)) + 0.03 * rng.normal(size=(1500, 2)).cumsum(axis=0)
    assert accept(coordinates, unrelated_tags(1500, rng), None).tags == []


def test_several_habits_are_told_apart():
    rng = np.random.default_rng(0)
    found = [HABITS[name](BASELINE, 1, rng) for name in ("lots", "wear", "cavities")]
    tags = [{tag: values[n].item() for _, tag, values in found} for n in range(BASELINE)]
    coordinates = sum(each[0] for each in found) + rng.normal(size=(BASELINE, 1))
    accepted = accept(coordinates, tags, None)
    assert sorted(accepted.tags) == ["cavity", "lot", "tool_age"]
    assert accepted.lots.within == pytest.approx([1], rel=0.05)


def test_wear_beyond_the_baselines_range_alarms():
    ages = np.where(AT < BASELINE, AT % 250, AT - BASELINE)
    line = line_with(3 * ages / 250, "tool_age", ages)
    first = raised(fit(line.scans(range(BASELINE))), later(line, 600))[0]
    assert (first.source, 250 < first.raised < 420) == (1, True)


@pytest.mark.parametrize(("move", "within"), [(8, 40), (4, 1000)], ids=["one", "several"])
def test_lots_that_lie_far_out_alarm(move, within):
    line, model = healthy("lots")
    start = np.flatnonzero(line.values[BASELINE:] != line.values[BASELINE])[0]
    first = raised(model, later(line, 1500, move * (AT[:1500] >= start)))[0]
    assert start < first.raised < start + within


def test_one_cavity_is_judged_by_its_own_sigma():
    line, model = healthy("cavities")
    own = line.values[BASELINE:][:600] == 3
    assessed = model.assess(later(line, 600, 10.0 * own))
    assert assessed.flag[own].all()
    sigmas = assessed.reason[own].str.extract(r"source 1 \((.*?)σ")[0].astype(float)
    assert sigmas.mean() == pytest.approx(10, rel=0.1)
    first = raised(model, later(line, 600, 3.0 * own))[0]
    assert first.group == ("cavity", "3")
    assert own[: first.raised].sum() <= 8


def test_parts_of_another_number_are_named_as_looking_like_it():
    made = np.array(["A", "B"])[AT // 200 % 2]
    line = line_with(9.0 * (made == "B"), "part", made)
    model, scans = fit(line.scans(range(BASELINE))), later(line, 100, 9.0)
    assert model.assess(scans).reason.str.contains("looks like part B").mean() > 0.97
    assert raised(model, scans)[0].raised < 10


@pytest.mark.parametrize("habit", ["cavities", "wear"])
def test_a_part_without_its_tag_is_judged_by_the_likeliest_value(habit):
    line, model = healthy(habit)
    assert model.assess(untagged(later(line, 2000))).flag.mean() < 0.006
    assert model.assess(untagged(later(line, 50, 20.0))).flag.all()


@cache
def cycling():
    line = line_with(np.array([-4.0, 1, 4, -1, 0, 3])[AT % 6], "cavity", AT % 6)
    return line, fit(untagged(line.scans(range(BASELINE))))


def test_a_repeating_pattern_is_followed_without_a_tag_and_over_lost_parts():
    line, model = cycling()
    assert "repeats every 6 parts" in model.accepted_[0]
    assert raised(model, [s for n, s in enumerate(untagged(later(line, 3000))) if n % 400]) == []
    own = (line.values[BASELINE:][:600] == 4) & (AT[:600] > 300)
    scans = untagged(later(line, 600, -3.0 * own))
    (alarm,) = find_alarms(model, scans, model.assess(scans))
    found = alarm.finding.diagnosis
    assert 300 < alarm.raised < 360
    assert own[found.first_sequence - 1]
    told = re.search(r"on cycle position 5 only: peak (\S+) mm lower", found.sentence)
    assert float(told[1]) == pytest.approx(0.15, rel=0.15)
    assert found.moves[0].sigmas == pytest.approx(-3, rel=0.15)


def diagnoses(model, scans):
    return [each.finding.diagnosis for each in find_alarms(model, scans, model.assess(scans))]


def test_a_step_of_all_cavities_leaves_a_cycle_in_step():
    line, model = cycling()
    (found,) = diagnoses(model, untagged(later(line, 500, 4.0 * (AT[:500] >= 300))))
    assert (found.kind, found.suspects) == ("shift", [])
    assert found.first_sequence == pytest.approx(301, abs=3)
    assert found.moves[0].sigmas == pytest.approx(4, rel=0.1)


def test_ordinary_lots_take_no_blame_for_another_sources_fault():
    line, model = healthy("lots")
    for start in (250, 400, 550):
        moves = np.outer(AT[:1000] >= start, [0, 3])
        (found,) = diagnoses(model, line.scans(range(BASELINE, BASELINE + 1000), moves=moves))
        assert (found.source, found.last_sequence, len(found.moves)) == (2, None, 1)
        assert found.first_sequence == pytest.approx(start + 1, abs=2)


def test_two_cavities_are_both_named_and_a_step_of_all_is_a_second_alarm():
    line, model = healthy("cavities")
    cavities, at = line.values[BASELINE:][:900], AT[:900]
    (both,) = diagnoses(model, later(line, 900, 4.0 * (np.isin(cavities, (2, 3)) & (at >= 300))))
    assert {each.value for each in both.suspects} == {2, 3}
    assert re.search("most on cavity .*; cavity . has changed too", both.sentence)
    moves = 4.0 * ((cavities == 3) & (at >= 300)) + 4.0 * (at >= 600)
    first, second = diagnoses(model, later(line, 900, moves))
    assert "on cavity 3 only" in first.sentence
    assert (second.first_sequence, second.suspects) == (pytest.approx(601, abs=5), [])


def test_a_tag_may_be_spelt_another_way_and_one_that_is_lost_raises_an_alarm():
    line, model = healthy("cavities")
    scans = later(line, 100)
    respelt = [replace(scan, tags={"Cavity": f" {scan.tags['cavity']:02d}"}) for scan in scans]
    assert model.assess(respelt).equals(model.assess(scans))
    (found,) = diagnoses(model, scans[:60] + untagged(scans[60:]))
    assert found.kind == "untagged"
    assert found.sentence.startswith(
        "All 40 parts have had no known value of cavity since part P2061"
    )


def test_wear_keeps_its_size_where_some_parts_lack_the_tag_and_is_no_suspect():
    line, whole = healthy("wear")
    baseline = line.scans(range(BASELINE))
    baseline[::3] = untagged(baseline[::3])
    model = fit(baseline)
    spans = [np.ptp(each.limits_.accepted[0].offsets, axis=0)[0] for each in (model, whole)]
    assert spans[0] == pytest.approx(spans[1], rel=0.1)
    assert model.summary_.review.stable
    for start in (500, 620, 740):
        scans = later(line, start + 60, 3.0 * (AT[: start + 60] >= start))
        assert diagnoses(whole, scans)[-1].suspects == []


def test_one_cavity_of_many_is_named():
    line = line_with(np.sin(AT % 16) * 4, "cavity", AT % 16)
    model = fit(line.scans(range(BASELINE)))
    for cavity in range(0, 16, 3):
        own = (line.values[BASELINE:][:700] == cavity) & (AT[:700] > 300)
        scans = later(line, 700, 3.0 * own)
        found = find_alarms(model, scans, model.assess(scans))[-1].finding.diagnosis
        assert f"on cavity {cavity} only" in found.sentence


@pytest.mark.parametrize(("habit", "parts"), [("wear", 200), ("cavities", 50)])
def test_new_limits_from_a_short_run_keep_what_a_long_one_showed(habit, parts):
    line, model = healthy(habit)
    moved = model.rebaseline(later(line, parts, 5.0))
    assert moved.accepted_ == model.accepted_
    assert len(raised(moved, later(line, 3000, 5.0))) <= 1


@pytest.mark.parametrize("habit", ["lots", "cavities"])
def test_renumbered_sources_judge_alike(habit):
    line, model = healthy(habit)
    other = relabelled(model, [Label(7, "a", -2), Label(3, "b", 0.5)])
    scans = later(line, 300, 3.0 * (AT[:300] > 150))
    np.testing.assert_allclose(other.assess(scans).severity, model.assess(scans).severity)
    assert raised(other, scans)[0].raised == raised(model, scans)[0].raised
    assert "on source 7" in other.summary_.notes[0]


@settings(max_examples=12, deadline=None, derandomize=True)
@given(st.sampled_from(["lots", "cavities", "cycle"]), st.integers(1, 90))
def test_alarms_do_not_depend_on_how_parts_are_batched(habit, size):
    line, model = cycling() if habit == "cycle" else healthy(habit)
    scans = later(line, 400, 2.0 * (AT[:400] > 300))
    readings = Readings.of(model.assessment(scans), scans)
    monitor, state = Monitor(model.limits_, model.source_numbers_), MonitorState()
    for start in range(0, 400, size):
        stored = MonitorState.model_validate_json(state.model_dump_json())
        state = monitor.advance(stored, readings[start : start + size])[0]
    assert state == monitor.advance(MonitorState(), readings)[0]
    assert state.episodes


def rescanned(scan, times):
    rng = np.random.default_rng(0)
    return [replace(scan, z=scan.z + rng.normal(0, 0.001, len(scan.z))) for _ in range(times)]


def test_rescans_of_one_part_count_once():
    line = line_with(0.0 * AT, "line", 0 * AT)
    baseline = line.scans(range(300))
    model = fit([again for scan in baseline for again in rescanned(scan, 2)])
    assert model.summary_.baseline_parts == 300
    assert {part.reason for part in model.summary_.left_out} == {"a rescan of an earlier part"}
    (odd,) = later(line, 1, 5.0)
    assert raised(model, rescanned(odd, 25)) == []
    assert raised(model, [replace(scan, part_id=None) for scan in rescanned(odd, 25)])
    assert raised(model, rescanned(odd, 100)), "an id that has stuck blinds no chart"


def test_the_ids_of_pallets_make_no_rescans():
    line = line_with(0.0 * AT, "line", 0 * AT)

    def on_pallets(scans):
        return [replace(scan, part_id=str(n % 5)) for n, scan in enumerate(scans)]

    model = fit(on_pallets(line.scans(range(300))))
    assert model.summary_.baseline_parts == 300
    assert raised(model, on_pallets(later(line, 50, 3.0 * (AT[:50] > 20))))
