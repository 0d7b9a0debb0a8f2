import re
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest

from tests.benchmarks.spc.runs import unrelated_tags
from tests.unit.spc.streams import good
from varisource import Scan, VariationModel
from varisource.spc.causes.drivers import drivers
from varisource.spc.causes.history import Event
from varisource.spc.causes.likeness import ALIKE, likeness
from varisource.spc.episodes import find_alarms

X = np.linspace(0, 10, 80)
PARTS, START = 700, 500
ROWS = np.arange(PARTS)
SINCE = ROWS >= START
MORNING = datetime(2025, 3, 14, 6, 0, tzinfo=UTC)


def beads(sources, rng):
    """A bead's height varies by 0.1 mm, and its place by 0.03 mm."""
    height, place = sources.T[:, :, None]
    clean = (2 + 0.1 * height) * np.exp(-(((X - 5 - 0.03 * place) / 1.5) ** 2))
    return clean + rng.normal(0, 0.02, clean.shape)


@pytest.fixture(scope="module")
def model():
    rng = np.random.default_rng(0)
    scans = [Scan(z, X) for z in beads(rng.normal(size=(1500, 2)), rng)]
    return VariationModel(2, "pca", unit="mm").fit(scans)


@pytest.fixture
def run(model):
    def run(height=0, place=0, scale=1, mark=0, tags=None, events=(), seed=1, every=False):
        rng = np.random.default_rng(seed)
        sources = rng.normal(size=(PARTS, 2))
        sources[:, 0] = sources[:, 0] * scale + height
        sources[:, 1] += place
        scans = [
            Scan(z, X, f"P{row + 1}", MORNING + timedelta(minutes=row), tags[row] if tags else {})
            for row, z in enumerate(beads(sources, rng) + mark)
        ]
        alarms = find_alarms(model, scans, model.assess(scans), 10**6, events)
        if every:
            return [alarm.finding.diagnosis for alarm in alarms]
        (alarm,) = alarms
        return alarm.finding

    return run


def tagged(**columns):
    values = zip(*(np.asarray(column).tolist() for column in columns.values()), strict=True)
    return [dict(zip(columns, of_part, strict=True)) for of_part in values]


def test_a_shift_is_told_in_the_scans_unit(run):
    finding = run(place=5 * SINCE)
    assert finding.diagnosis.sentence.startswith(
        "Source 2 (Peak further right) has moved since part P501, at 14:20 on 14 Mar: "
        "peak 0.15 mm to the right (+"
    )
    centres = [shape @ X / shape.sum() for shape in (finding.before, finding.after)]
    assert np.diff(centres) == pytest.approx(0.15, abs=0.02)


def test_a_shift_on_one_nozzle_is_measured_on_its_parts(run):
    nozzles = ROWS % 4 + 1
    tags = tagged(nozzle=nozzles, spindle=ROWS % 3)
    found = run(height=-3 * SINCE * (nozzles == 3), tags=tags).diagnosis
    assert (found.kind, found.source) == ("shift", 1)
    assert [(each.tag, each.value) for each in found.suspects] == [("nozzle", 3)]
    assert found.moves[0].sigmas == pytest.approx(-3, abs=0.4)
    assert ", on nozzle 3 only: peak 0.3" in found.sentence.replace("0.29", "0.3")
    assert abs(found.first_sequence - 503) <= 4


def test_a_group_is_one_however_its_number_is_spelt(run):
    tags = [{"cavity": [True, 1, 2, 1.0, "1", 3][row % 6]} for row in ROWS]
    found = run(height=3 * SINCE * np.isin(ROWS % 6, [1, 3, 4]), tags=tags).diagnosis
    assert (str(found.suspects[0].value), found.parts) == ("1", pytest.approx(100, abs=3))


def test_a_cavity_that_always_stood_apart_is_not_blamed(run):
    cavities = ROWS % 4
    found = run(height=0.8 * (cavities == 2) - 0.2 + 2 * SINCE, tags=tagged(cavity=cavities))
    assert found.diagnosis.suspects == []


def test_a_drift_is_dated_from_where_it_left_the_baseline(run):
    found = run(height=((ROWS - 400) / 75).clip(0)).diagnosis
    assert found.kind == "drift"
    assert abs(found.first_sequence - 400) < 30
    assert found.moves[0].sigmas == pytest.approx(4, abs=0.5)


def test_growing_scatter_is_no_shift(run):
    found = run(scale=1 + 1.5 * SINCE).diagnosis
    assert (found.kind, found.source) == ("scatter", 1)
    assert found.moves[0].scatter == pytest.approx(2.5, abs=0.4)


def test_a_change_that_is_over_has_an_end(run):
    found = run(height=4 * ((ROWS >= 300) & (ROWS < 360))).diagnosis
    assert (found.first_sequence, found.last_sequence) == (301, 360)
    assert "was off from part P301, at 11:00 on 14 Mar, to part P360:" in found.sentence
    assert found.moves[0].sigmas == pytest.approx(4, abs=0.4)


def test_a_new_mark_is_placed_and_retraining_is_suggested(run):
    dent = -0.1 * np.exp(-(((X - 3) / 0.3) ** 2))
    finding = run(mark=SINCE[:, None] * dent)
    found = finding.diagnosis
    assert (found.kind, found.source) == ("residual", None)
    assert found.pattern.at == pytest.approx([3], abs=0.15)
    assert found.pattern.depth == pytest.approx(-0.1, abs=0.02)
    assert found.pattern.extent == pytest.approx(0.5, abs=0.15)
    assert np.corrcoef(finding.pattern, dent)[0, 1] > 0.9
    assert "a dent" in found.sentence
    assert "retrain" in found.advice


def test_a_mark_on_one_part_in_ten_is_counted(run):
    dent = -0.2 * np.exp(-(((X - 3) / 0.3) ** 2))
    found = run(mark=(SINCE & (ROWS % 10 == 0))[:, None] * dent).diagnosis
    assert found.share == pytest.approx(0.1, abs=0.02)
    assert found.pattern.at == pytest.approx([3], abs=0.15)
    assert " parts have had a shape that no source explains since part P" in found.sentence


def test_dents_at_different_places_are_not_averaged(run):
    places = np.random.default_rng(0).choice(X[3:-3], (PARTS, 1))
    dents = -0.3 * np.exp(-(((X - places) / 0.2) ** 2))
    found = run(mark=(SINCE & (ROWS % 2 == 0))[:, None] * dents).diagnosis
    told = re.search(
        r"dents at varying places, typically (\S+).* on (\d+) of (\d+) ", found.sentence
    )
    depth, marked, parts = map(float, told.groups())
    assert found.pattern is None
    assert (depth, marked / parts) == pytest.approx((0.3, 0.5), rel=0.1)


def test_more_noise_is_no_pattern(run):
    noise = np.random.default_rng(5).normal(0, 0.02, (PARTS, len(X)))
    found = run(mark=SINCE[:, None] * noise).diagnosis
    assert (found.kind, found.pattern) == ("residual", None)
    assert "in no one place" in found.sentence
    assert found.residual_ratio == pytest.approx(1.41, abs=0.08)


def test_parts_that_cant_be_scored_are_counted_and_traced(run):
    lost = SINCE & (ROWS % 2 == 0)
    found = run(mark=np.where(lost, np.nan, 0)[:, None], tags=tagged(lane=ROWS % 2)).diagnosis
    assert (found.kind, found.first_part_id) == ("unscored", "P501")
    assert found.sentence.startswith("All 100 parts could not be scored since part P501")
    assert "on lane 0 only" in found.sentence


def test_a_new_lot_and_a_tool_change_are_suspects(run):
    tags = tagged(lot=[f"L{row // 250}" for row in ROWS])
    events = [Event(MORNING + timedelta(minutes=at), "tool_change") for at in (100, 499.5)]
    found = run(height=3 * SINCE, tags=tags, events=events).diagnosis
    named = {(each.tag, each.value) for each in found.suspects}
    assert named == {("lot", "L2"), ("event", "tool_change")}
    assert found.sentence.endswith("; lot changed to L2 just as it began.")


def test_an_event_after_the_start_is_no_suspect(run):
    events = [Event(MORNING + timedelta(minutes=510), "maintenance")]
    assert run(height=4 * SINCE, events=events).diagnosis.suspects == []


@pytest.mark.parametrize("noise", [0.02, 0.5])
def test_a_temperature_that_tracks_it_is_a_suspect_and_a_counter_is_not(run, noise):
    warmth = ((ROWS - 450) / 80).clip(0) + np.random.default_rng(3).normal(0, noise, PARTS)
    tags = tagged(oven=180 + 4 * warmth, counter=ROWS)
    found = run(height=warmth, scale=np.sqrt(1 - noise**2), tags=tags).diagnosis
    assert [(each.kind, each.tag) for each in found.suspects] == [("tracks", "oven")]


@pytest.mark.parametrize("stations", [6, 31, 62])
def test_a_number_that_goes_round_tracks_nothing(run, stations):
    assert run(height=2 * SINCE, tags=tagged(station=ROWS % stations)).diagnosis.suspects == []


def test_a_lull_is_not_the_end_of_a_change_in_some_parts(run):
    cavities = np.where((ROWS > 510) & (ROWS < 535), 1, ROWS % 4)
    found = run(height=4 * SINCE * (cavities == 0), tags=tagged(cavity=cavities)).diagnosis
    assert "has moved since part P501" in found.sentence


def test_unrelated_tags_are_seldom_named(run):
    rng = np.random.default_rng(0)
    named = [
        bool(run(height=2 * SINCE, tags=unrelated_tags(PARTS, rng), seed=seed).diagnosis.suspects)
        for seed in range(30)
    ]
    assert sum(named) <= 5


def test_two_faults_get_a_diagnosis_each(run):
    first, second = run(place=2 * (ROWS >= 200), height=3 * SINCE, every=True)
    assert [move.source for move in first.moves] == [2]
    assert [move.source for move in second.moves] == [1]


def test_an_overcorrection_is_a_second_shift_and_no_drift(run):
    found = run(height=3 * (ROWS >= 300) - 6 * SINCE, every=True)
    assert [(each.kind, each.first_part_id) for each in found] == [
        ("shift", "P301"),
        ("shift", "P501"),
    ]
    assert [each.moves[0].sigmas for each in found] == pytest.approx([3, -3], abs=0.3)


def test_a_second_source_that_moves_with_the_first_is_in_the_sentence(run):
    found = run(height=3 * SINCE, place=-4 * (ROWS >= START + 15)).diagnosis
    assert ", with source 2 off by -4." in found.sentence.replace("-3.9", "-4.0")


@pytest.mark.parametrize("seed", range(1, 5))
def test_with_no_earlier_parts_only_a_cavity_beyond_the_baselines_spread_is_blamed(run, seed):
    tags, standing = tagged(cavity=ROWS % 4), np.resize([-1.1, -0.3, 0.3, 1.1], PARTS)
    every = run(height=standing + 2, scale=0.6, tags=tags, seed=seed).diagnosis
    one = run(height=3 * (ROWS % 4 == 1), tags=tags, seed=seed).diagnosis
    assert (every.suspects, one.suspects[0].value) == ([], 1)


def test_parts_that_arrive_newest_first_are_told_in_time_order(model):
    rng = np.random.default_rng(1)
    table = beads(rng.normal(size=(PARTS, 2)) + np.outer(SINCE, [4, 0]), rng)
    scans = [Scan(z, X, f"P{n + 1}", MORNING + timedelta(minutes=n)) for n, z in enumerate(table)]
    scans[400:] = scans[400:][::-1]
    (alarm,) = find_alarms(model, scans, model.assess(scans), 10**6)
    assert "has moved since part P501, at 14:20" in alarm.finding.diagnosis.sentence


def test_a_signal_that_later_parts_dont_bear_out_says_so(model):
    rng = np.random.default_rng(2)
    scans = [Scan(z, X) for z in beads(rng.normal(size=(3000, 2)), rng)]
    found = [a.finding.diagnosis for a in find_alarms(model, scans, model.assess(scans), 100)]
    lasting = [e for e in found if not (e.last_sequence or "are as usual" in e.sentence)]
    assert len(lasting) < len(found) / 3
    assert any("false alarms that the budget allows" in each.advice for each in found)


def test_alarms_are_alike_if_the_same_source_moved_the_same_way(run):
    up, further_up, down, sideways = (
        run(**{source: size * SINCE}).diagnosis
        for source, size in (("height", 2), ("height", 3), ("height", -2), ("place", 2))
    )
    assert likeness(up, up) == pytest.approx(1)
    assert likeness(up, further_up) > ALIKE > max(likeness(up, down), likeness(up, sideways))


def test_a_tags_share_is_what_it_explains():
    rng = np.random.default_rng(0)
    cavity, oven = rng.integers(2, size=3000), rng.normal(size=3000)
    values = 2 * cavity + oven**2 / np.sqrt(2) + rng.normal(0, np.sqrt(2), 3000)
    tags = tagged(cavity=cavity, oven=oven, box=rng.integers(300, size=3000).astype(str) + "b")
    found = {each.tag: each for each in drivers(values, tags)}
    assert [found[tag].share for tag in ("cavity", "oven", "box")] == pytest.approx(
        [0.25, 0.25, 0], abs=0.04
    )
    assert [tag for tag in found if found[tag].clear] in (["cavity", "oven"], ["oven", "cavity"])
    assert [level.mean for level in found["cavity"].levels] == pytest.approx([0.7, 2.7], abs=0.15)


def test_lots_dont_drive_a_source_that_is_merely_autocorrelated():
    tags = tagged(lot=[f"L{row // 100}" for row in range(2000)])
    found = [drivers(good(2000, seed, 0.7).coordinates[:, 0], tags)[0] for seed in range(20)]
    assert sum(each.clear for each in found) <= 2


def test_lots_drive_a_source_only_if_it_steps_with_them():
    rng, rows = np.random.default_rng(0), np.arange(2000)
    noise, tags = rng.normal(size=2000), tagged(lot=[f"L{row // 200}" for row in rows])
    changes = rng.normal(0, 0.6, 10)[rows // 200], rows / 500, 3.0 * (rows >= 1100)
    assert [drivers(noise + each, tags)[0].clear for each in changes] == [True, False, False]
