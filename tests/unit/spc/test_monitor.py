from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.unit.spc.streams import good, monitor_of, raised
from varisource import VarisourceError
from varisource.calibration.in_control import InControl
from varisource.spc.watch.monitor import GRACE_PARTS, MonitorState

# Rare false alarms keep out of the way of the planted changes.
MONITOR = monitor_of(good(3000, 0), budget=1_000_000)


def as_is(values):
    return values


def by_cavity(values):
    return values + np.resize([-3, 0, 1, 4], len(values))[:, None]


@pytest.mark.parametrize(
    ("parts", "autocorrelation", "distort"),
    [
        (3000, 0, as_is),
        (200, 0, as_is),
        (200, 0.5, as_is),
        (1000, 0.8, as_is),
        (1000, 0, np.exp),
        (1000, 0, np.tanh),
        (1000, 0, by_cavity),
    ],
)
def test_false_alarms_keep_near_the_budget(parts, autocorrelation, distort):
    def draw(count, seed):
        readings = good(count, seed, autocorrelation)
        readings.coordinates[:] = distort(readings.coordinates)
        return readings

    counts = [
        len(raised(monitor_of(draw(parts, seed), 2000), draw(10_000, 100 + seed)))
        for seed in range(12)
    ]
    # A small baseline also allows for a model's misfit, which these statistics lack.
    assert (0.25 if parts >= 1000 else 0) < np.mean(counts) / 5 < 2


def test_a_shift_of_one_sigma_alarms_within_30_parts():
    monitor, delays = monitor_of(good(3000, 0)), []
    for seed in range(1, 22):
        readings = good(200, seed)
        readings.coordinates[:, 1] -= 1
        delays.append(raised(monitor, readings)[0].raised)
    assert np.median(delays) <= 30


def shift(readings):
    readings.coordinates[300:, 1] += 2


def shift_with_side_effects(readings):
    readings.coordinates[300:] += [0.4, 6]
    readings.residual[300:] *= 1.05


def drift_with_side_effects(readings):
    ramp = np.linspace(0, 1, len(readings) - 300)
    readings.coordinates[300:] += ramp[:, None] * [1, 6]
    readings.residual[300:] *= 1 + ramp**3


def scatter(readings):
    readings.coordinates[300:, 0] *= 2


def residual(readings):
    readings.residual[300:] *= 1.15


def small_mark(readings):
    readings.local[300:] *= 1.5


def mark_on_some(readings):
    readings.local[300::8] *= 10


def unscored(readings):
    readings.coordinates[300:] = np.nan


def dropouts(readings):
    readings.missing[300::2] = 0.3


@pytest.mark.parametrize(
    ("change", "kinds", "source"),
    [
        (shift, ["shift"], 2),
        (shift_with_side_effects, ["shift"], 2),
        (drift_with_side_effects, ["shift"], 2),
        (scatter, ["scatter", "shift"], 1),
        (residual, ["residual"], None),
        (small_mark, ["residual"], None),
        (mark_on_some, ["residual"], None),
        (unscored, ["unscored"], None),
        (dropouts, ["dropouts"], None),
    ],
)
@pytest.mark.parametrize("seed", [1, 2, 3])
def test_one_event_is_one_alarm(change, kinds, source, seed):
    change(readings := good(2500, seed))
    (signal,) = raised(MONITOR, readings)
    assert signal.kind in kinds
    assert signal.source == source
    assert 300 < signal.raised < 750


def test_a_gross_fault_alarms_soon_even_with_a_tiny_baseline():
    readings = good(100, 1)
    readings.residual[50:] *= 15
    assert [50 < signal.raised <= 58 for signal in raised(monitor_of(good(30, 0)), readings)] == [
        True
    ]


def test_a_wild_part_is_no_alarm():
    readings = good(1000, 1)
    readings.coordinates[[100, 500]], readings.residual[[100, 500]] = 1e6, 1e6
    readings.coordinates[700] = np.nan
    assert raised(MONITOR, readings) == []


def test_an_unmended_fault_hides_no_other():
    readings = good(2000, 1)
    readings.coordinates[100:, 0] += 2
    readings.coordinates[700:, 1] -= 2
    readings.coordinates[1500:] = np.nan
    first, second, third = raised(MONITOR, readings)
    assert (first.source, second.source, third.kind) == (1, 2, "unscored")
    assert 700 < second.raised < 730
    assert second.aside == [0]


@pytest.mark.parametrize(("leap", "alarms"), [(-6, 2), (4, 2), (-3, 1), (0.7, 1)])
def test_a_source_that_is_off_alarms_again_if_it_leaps_but_not_if_it_returns(leap, alarms):
    readings = good(800, 1)
    readings.coordinates[100:, 0] += 3
    readings.coordinates[300:, 0] += leap
    signals = raised(MONITOR, readings)
    assert len(signals) == alarms
    assert all(300 < each.raised < 315 and each.on_top for each in signals[1:])


def test_a_mark_alarms_though_a_shift_had_already_raised_the_residual():
    readings = good(800, 1)
    readings.coordinates[100:, 0] += 3
    readings.residual[100:] *= 1.1
    readings.local[300:] *= 4
    assert [signal.kind for signal in raised(MONITOR, readings)] == ["shift", "residual"]


def test_a_fault_that_returns_is_a_new_alarm():
    readings = good(2000, 1)
    readings.coordinates[np.r_[100:200, 1200:1300], 0] += 3
    changes = MONITOR.advance(MonitorState(), readings)[1]
    assert [change.kind for change in changes] == ["raised", "ended"] * 2
    assert changes[1].signal == changes[0].signal


@pytest.mark.parametrize("mended", [True, False])
@pytest.mark.parametrize("beside_another", [True, False])
def test_a_closed_alarm_fires_again_only_if_the_process_stays_off(mended, beside_another):
    readings = good(1500, 1)
    readings.coordinates[100:, 1] += 2 * beside_another
    readings.coordinates[400 : 640 if mended else None, 0] += 3
    state, changes = MONITOR.advance(MonitorState(), readings[:600])
    assert changes[-1].signal.source == 1
    changes = MONITOR.advance(MONITOR.rearm(state, changes[-1].number), readings[600:])[1]
    assert [(c.kind, c.signal.source) for c in changes] == [("raised", 1)] * (not mended)
    assert all(0 < change.number - 600 - GRACE_PARTS < 60 for change in changes)


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.integers(0, 1000), st.lists(st.integers(0, 1500), max_size=30))
def test_any_batches_equal_one_pass(seed, cuts):
    rng, readings = np.random.default_rng(seed), good(1500, seed, 0.5)
    for start in rng.integers(1500, size=5):
        rows = slice(start, start + rng.integers(300))
        readings.coordinates[rows, rng.integers(2)] += rng.choice([-3, 1, 2, np.nan])
    state, changes = MonitorState(), []
    for start, end in pairwise(sorted([0, *cuts, 1500])):
        stored = MonitorState.model_validate_json(state.model_dump_json())
        state, more = LAGGED.advance(stored, readings[start:end])
        changes += more
    assert (state, changes) == LAGGED.advance(MonitorState(), readings)


LAGGED = monitor_of(good(500, 0, 0.5))


def test_a_residual_that_never_varied_can_be_watched():
    baseline, readings = good(100, 0), good(500, 1)
    baseline.residual[:], readings.residual[:] = 1e-6, 1e-6
    assert InControl.fit(baseline).fault(2) is None
    readings.residual[400:] = 1e-3
    assert [signal.kind for signal in raised(monitor_of(baseline), readings)] == ["residual"]


def test_a_source_that_is_turned_round_keeps_its_scores():
    baseline = good(500, 0)
    baseline.coordinates[:] = np.exp(baseline.coordinates)
    reference, values = InControl.fit(baseline), np.linspace(-1, 20, 30)
    turned = reference.rearranged(np.array([1, 0]), np.array([-1.0, 1.0]))
    assert turned.sources[0] == reference.sources[1]
    assert turned.sources[1].scores(-values) == pytest.approx(-reference.sources[0].scores(values))


def test_a_budget_out_of_range_is_refused():
    with pytest.raises(VarisourceError, match="one in 100 to"):
        monitor_of(good(100, 0), budget=5)


@pytest.mark.parametrize("levels", [(12, 25, 15, -20), (4, 0, 4, 9)])
def test_each_step_under_an_open_alarm_is_an_alarm_unless_it_leads_back(levels):
    readings = good(260, 1)
    readings.coordinates[100:, 0] += np.repeat(levels, 40)
    changes = MONITOR.advance(MonitorState(), readings)[1]
    starts = [101 + 40 * turn for turn, level in enumerate(levels) if level]
    assert [change.signal.began for change in changes] == pytest.approx(starts, abs=1)
    assert {change.kind for change in changes} == {"raised"}


def test_an_alarm_that_another_has_taken_over_ends_only_once_the_process_is_back():
    readings = good(1200, 1)
    readings.coordinates[100:600, 0] += np.repeat([3, 9], [100, 400])
    changes = MONITOR.advance(MonitorState(), readings)[1]
    assert [change.kind for change in changes] == ["raised"] * 2 + ["ended"] * 2
    assert changes[2].number > 600


@pytest.mark.parametrize("parts", [20, 60, 300])
@pytest.mark.parametrize("seed", [1, 2, 3])
def test_a_warm_up_is_one_alarm_and_hides_no_sudden_fault(parts, seed):
    readings = good(900, seed)
    warmth = -np.expm1(-np.arange(800) / parts)
    readings.coordinates[100:, 0] += 15 * warmth
    readings.residual[100:] *= 1 + 2 * warmth**4
    readings.coordinates[700:, 1] += 4
    first, second = raised(MONITOR, readings)
    assert (first.source, second.source, second.began) == (1, 2, pytest.approx(701, abs=3))


def test_an_open_alarm_of_release_0_1_0_is_followed_on():
    readings = good(600, 1)
    readings.coordinates[100:, 0] += np.repeat([3, 9], [300, 200])
    stored = MONITOR.advance(MonitorState(), readings[:300])[0].model_dump(
        include={"parts", "earlier", "sums", "zero_at", "episodes"}
    )
    del stored["episodes"][0]["lost"]
    stored["episodes"][0]["channels"] = stored["episodes"][0].pop("statistics")
    stored["episodes"][0] |= {"totals": [1] * 6, "drifted_at": None}
    stored["follow_up"] = {
        "settled_at": 154,
        "totals": [1] * 6,
        "squares": [1] * 6,
        "sums": [0] * 8,
    }
    (change,) = MONITOR.advance(MonitorState.model_validate(stored), readings[300:])[1]
    assert (change.kind, change.signal.began) == ("raised", 401)
