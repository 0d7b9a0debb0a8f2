from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.benchmarks.spc import published
from varisource import VariationModel
from varisource.errors import FitError, VarisourceError
from varisource.simulate.shapes import SHAPES
from varisource.spc.charts import (
    ChartOptions,
    Cusum,
    Ewma,
    Hotelling,
    Individuals,
    JointProcess,
    Mewma,
    MovingRange,
    Process,
    State,
    XbarR,
    XbarS,
    draw,
)
from varisource.spc.charts.constants import c4, d2, d3

NAN = np.nan
STANDARD = Process.known(0, 1)
JOINT = JointProcess.fit(np.random.default_rng(0).normal(size=(30, 2)))
EVERY_RULE = ["western_electric", "nelson"]
CHARTS = [
    Individuals(STANDARD, EVERY_RULE),
    MovingRange(STANDARD),
    XbarR(STANDARD, 2, EVERY_RULE),
    XbarS(STANDARD, 4),
    Ewma(STANDARD),
    Ewma(STANDARD, 3, upper_only=True),
    Cusum(STANDARD),
    Hotelling(JOINT),
    Hotelling(JOINT, 3),
    Mewma(JOINT, 2),
]


def at(marks):
    return np.flatnonzero(marks).tolist()


def broken_at(rule, values, **options):
    return at(Individuals(STANDARD, [rule], **options).run(values)[0].broken[rule])


def as_table(trace):
    return np.array([trace.values, trace.centre, trace.low, trace.high, *trace.broken.values()])


def test_every_published_worked_example_is_reproduced(shared_data):
    values = published.worked_examples()
    assert len(values) > 40
    assert [value for value in values if not value.agrees] == []


def test_simulated_run_lengths_agree_with_the_published_tables(shared_data):
    rng = np.random.default_rng(0)
    cells = [cell for cell in published.cells() if cell.shift == 1]
    errors = [published.simulate(cell, 300, rng)[1] for cell in cells]
    assert len(errors) > 12 and np.abs(errors).max() < published.AGREEMENT


def test_limits_for_a_run_length_agree_with_the_published_ones(shared_data):
    _, theirs, ours = zip(*published.computed_limits(), strict=True)
    np.testing.assert_allclose(ours, theirs, atol=0.0051)


def test_the_constants_are_exact():
    pi = np.pi
    exact = [2 / pi**0.5, 3 / pi**0.5, (2 - 4 / pi) ** 0.5, (2 / pi) ** 0.5]
    np.testing.assert_allclose([d2(2), d2(3), d3(2), c4(2)], exact, rtol=1e-9)
    np.testing.assert_allclose([d2(25), d3(25), c4(25)], [3.931, 0.708, 0.9896], atol=5e-4)


@given(
    st.sampled_from(CHARTS),
    st.integers(0, 1000),
    st.lists(st.integers(0, 120), max_size=30).map(sorted),
)
def test_streaming_in_any_batches_equals_one_pass(chart, seed, cuts):
    rng = np.random.default_rng(seed)
    values = rng.normal(rng.uniform(-1, 1), rng.uniform(0.3, 2), (120, 2))
    values[rng.random(values.shape) < rng.uniform(0, 0.3)] = NAN
    values = values if chart.process is JOINT else values[:, 0]
    state, pieces = State(), []
    for batch in np.split(values, cuts):
        state, traces = chart.advance(state, batch)
        pieces.append(traces)
    for whole, some in zip(chart.run(values), zip(*pieces, strict=True), strict=True):
        joined = np.concatenate([as_table(trace) for trace in some], axis=1)
        np.testing.assert_allclose(joined, as_table(whole), rtol=1e-12)


def test_limits_use_the_within_sigma_and_stay_where_they_were():
    rng = np.random.default_rng(0)
    process = Process.fit(rng.normal(np.linspace(-3, 3, 2000)))
    assert (process.within, process.overall) == pytest.approx((1, 2), rel=0.05)
    assert process.estimator == "mean moving range / d2"
    (trace,) = Individuals(process).run(rng.normal(50, 10, 500))
    assert set(trace.high) == {process.centre + 3 * process.within}


def test_a_missing_reading_has_no_moving_ranges():
    values = [1, 3, NAN, 10, 12, np.inf, 0]
    assert Process.fit(values).within == pytest.approx(2 / d2(2))
    (ranges,) = MovingRange(STANDARD).run(values)
    np.testing.assert_array_equal(ranges.values, [NAN, 2, NAN, NAN, 2, NAN, NAN])


def test_a_missing_reading_makes_its_subgroup_smaller_and_moves_no_other():
    means, ranges = XbarR(STANDARD, 3).run([1, 2, 3, 4, NAN, 8, NAN, 5, NAN, *[NAN] * 3, 9])
    np.testing.assert_array_equal([means.values, ranges.values], [[2, 6, 5, NAN], [2, 4, NAN, NAN]])
    np.testing.assert_allclose(means.high[:3], 3 / np.sqrt([3, 2, 1]))
    np.testing.assert_allclose(ranges.centre[:2], [d2(3), d2(2)])


@pytest.mark.parametrize("chart", [Ewma(STANDARD), Cusum(STANDARD)])
def test_a_missing_reading_leaves_a_chart_s_memory_alone(chart):
    with_gap, without = chart.run([2, NAN, 1, 3])[0], chart.run([2, 1, 3])[0]
    np.testing.assert_array_equal(np.delete(as_table(with_gap), 1, axis=1), as_table(without))


def test_a_cusum_is_exact_after_a_wild_reading():
    assert Cusum(STANDARD).run([1e25, -2, -2])[1].values.tolist() == [0, 1.5, 3]


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: Process.fit([0.1] * 30), "constant"),
        (lambda: Process.fit([0.1] * 5 + [0.7] * 5, 5, "deviation"), "constant"),
        (lambda: Process.fit([1, NAN, 2]), "no two readings in a row"),
        (lambda: Process.fit([]), "no two readings"),
        (lambda: Process.known(0, 0), "sigma above 0"),
        (lambda: JointProcess.fit(np.eye(4)), "4 parts can't support 4 variables"),
        (lambda: JointProcess.fit([[n, 0.1] for n in range(9)]), "Variable 2 is constant"),
        (lambda: JointProcess.fit([[n, 2 * n] for n in range(9)]), "follows from the others"),
    ],
)
def test_a_baseline_that_gives_no_limits_is_refused(make, cause):
    with pytest.raises(FitError, match=cause):
        make()


def test_two_of_three_needs_one_side_and_counts_a_point_past_the_limit():
    assert broken_at("2_of_3", [2.5, -2.5, 0]) == []
    assert broken_at("2_of_3", [3.5, 0, 2.5, 0, 0, 2.5]) == [2]
    assert broken_at("2_of_3", [-2.5, NAN, 0, -2.5]) == [3]
    assert broken_at("2_of_3", [-2.5, -2.5], upper_only=True) == []


@pytest.mark.parametrize(
    ("rule", "pattern"),
    [
        ("4_of_5", [1.1, 1.1, -2, 1.1, 1.1]),
        ("8_on_one_side", [-0.1] * 8),
        ("9_on_one_side", [0.1] * 9),
        ("6_in_a_trend", [0.3, 0.2, 0.1, 0, -0.1, -0.2]),
        ("14_alternating", [0.5, 0.1] * 7),
        ("15_near_centre", [0.9, -0.9, 0] * 5),
        ("8_away_from_centre", [1.5, 1.5, -1.5, 1.5] * 2),
    ],
)
def test_a_rule_marks_the_point_that_completes_its_pattern(rule, pattern):
    assert broken_at(rule, pattern) == [len(pattern) - 1]


def test_ties_and_one_sided_runs_are_no_patterns():
    assert broken_at("6_in_a_trend", [1, 2, 3, 3, 4, 5, 6]) == []
    assert broken_at("8_on_one_side", [1] * 4 + [0] + [1] * 4) == []
    assert broken_at("8_away_from_centre", [1.5] * 9) == []


def test_only_the_limit_rule_applies_to_a_range_chart():
    means, ranges = XbarR(STANDARD, 2, EVERY_RULE).run([0, 3] * 20 + [0, 9])
    assert means.broken["9_on_one_side"].any()
    assert (list(ranges.broken), at(ranges.signals)) == (["beyond_limit"], [20])


@pytest.mark.parametrize("size", [1, 3])
def test_t2_limits_hold_their_rate_for_a_small_baseline_and_for_new_parts(size):
    rng, old, new = np.random.default_rng(0), [], []
    for baseline, later in rng.normal(size=(300, 2, 12, 3)):
        chart = Hotelling(JointProcess.fit(baseline, size), size, rate=0.1)
        old += replace(chart, of_baseline=True).run(baseline)[0].signals.tolist()
        new += chart.run(later)[0].signals.tolist()
    assert [np.mean(old), np.mean(new)] == pytest.approx([0.1, 0.1], abs=0.025)


@pytest.fixture(scope="module")
def line():
    scans = SHAPES["gasket"].sample(5000, distribution="normal").scans
    model = VariationModel(3, "pca").fit(scans[:1000])
    return model.limits_, model.assess(scans[1000:])


@pytest.mark.parametrize("statistic", ["t2", "residual", "local"])
def test_a_skewed_statistic_signals_rarely_and_only_when_high(line, statistic):
    limits, assessed = line
    drawn = draw(limits, assessed, statistic)
    assert drawn.scale != "linear" and "skewed" in drawn.notes[0]
    assert drawn.traces[0].signals.mean() < 0.01
    for factor, signals in ((1e-6, False), (1e6, True)):
        (trace,) = draw(
            limits,
            assessed[[*assessed][:3]].assign(**{statistic: assessed[statistic].median() * factor}),
            statistic,
        ).traces
        assert set(trace.signals) == {signals}


@pytest.mark.parametrize(
    "kind", ["individuals", "xbar_r", "xbar_s", "ewma", "cusum", "t2", "mewma"]
)
def test_each_type_sees_a_shift_of_a_model_s_source(line, kind):
    limits, assessed = line
    shifted = assessed[:103].copy()
    shifted.loc[50:, "source_2"] += 5 * assessed.source_2.std()
    statistic = "t2" if kind in ("t2", "mewma") else "source_2"
    drawn = draw(limits, shifted, statistic, ChartOptions(type=kind))
    signals = drawn.traces[0].signals
    assert signals[drawn.last_rows < 50].mean() < 0.15 < 0.8 < signals[drawn.last_rows > 55].mean()


def test_a_chart_that_can_t_be_drawn_is_refused_with_the_way_out(line):
    with pytest.raises(VarisourceError, match="Choose from source_1, source_2, source_3, t2"):
        draw(*line, "source_4")
    with pytest.raises(VarisourceError, match="on the statistic t2"):
        draw(*line, "residual", ChartOptions(type="mewma"))
    with pytest.raises(VarisourceError, match="Unknown rule 'we'"):
        Individuals(STANDARD, ["we"])
