from datetime import UTC, datetime, timedelta

import numpy as np
import pytest
from scipy import signal

from varisource import Scan, VariationModel
from varisource.calibration.stability import find_spans
from varisource.simulate.shapes import SHAPES
from varisource.sources.numbering import Label, relabelled
from varisource.spc.review import review

PARTS = 400
AT = np.arange(PARTS)
X = SHAPES["gasket"].x
START = datetime(2025, 3, 14, tzinfo=UTC)


def steady(rng, autocorrelation=0.0, series=3):
    white = rng.normal(size=(series, PARTS))
    return signal.lfilter([np.sqrt(1 - autocorrelation**2)], [1, -autocorrelation], white)


def line(change=0.0, autocorrelation=0.0, dent=0.0):
    """Scans in time order, with `change` on the height in its standard deviations."""
    rng = np.random.default_rng(0)
    height, tilt = steady(rng, autocorrelation, 2)[:, :, None]
    table = (1 + 0.1 * (height + np.reshape(change, (-1, 1)))) * np.sin(np.pi * X)
    table += 0.05 * tilt * (X - 0.5) + rng.normal(0, 0.01, table.shape)
    table[:, 10] -= dent
    return [Scan(z, X, f"P{n}", START + timedelta(minutes=n)) for n, z in enumerate(table)]


def fit(scans):
    return VariationModel(2, "pca").fit(scans)


@pytest.mark.parametrize(
    "dress",
    [np.exp, lambda series: series + np.resize(2.0 * np.arange(16), PARTS)],
    ids=["skewed", "sixteen cavities"],
)
def test_steady_autocorrelated_series_are_seldom_called_unstable(dress):
    rng = np.random.default_rng(0)
    assert sum(bool(find_spans(dress(steady(rng, 0.5)), AT)) for _ in range(60)) <= 2


@pytest.mark.parametrize(
    ("change", "kind", "start", "stop", "separable"),
    [
        (2.0 * (AT >= 300), "step", 300, 400, True),
        (2.0 * (AT >= 80), "step", 0, 80, True),
        (4.0 * ((AT >= 200) & (AT < 215)), "burst", 200, 215, True),
        (3 * AT / PARTS, "drift", 0, 400, False),
    ],
)
def test_a_change_is_found_once_with_its_kind_and_span(change, kind, start, stop, separable):
    series = steady(np.random.default_rng(1)) + np.resize([0, 3, -2, 5], PARTS)
    series[1] += change
    (span,) = find_spans(series, AT)
    assert (span.kind, span.series, span.separable) == (kind, 1, separable)
    assert (span.start, span.stop) == pytest.approx((start, stop), abs=4)


@pytest.mark.parametrize(("first", "last"), [(0, 20), (20, 0), (12, 12), (20, 20), (0, 5)])
def test_a_change_in_only_the_first_or_last_few_parts_is_found(first, last):
    at = np.arange(1000)
    changed = (at < first) | (at >= 1000 - last)
    for seed in range(5):
        series = np.random.default_rng(seed).normal(size=(2, 1000)) + [[6], [0]] * changed
        found = np.zeros(1000, bool)
        for span in find_spans(series, at):
            found[span.start : span.stop] = True
        assert (found != changed).sum() <= 2


def test_a_steady_baseline_is_stable_and_not_provisional():
    summary = fit(line(autocorrelation=0.5)).summary_
    assert (summary.review.stable, summary.review.wild, summary.provisional) == (True, [], False)


def test_the_baseline_is_taken_in_the_order_of_its_times():
    scans = line(autocorrelation=0.6)
    shuffled = [scans[row] for row in np.random.default_rng(0).permutation(PARTS)]
    assert fit(shuffled).limits_.reference.sources[0].lags[0] == pytest.approx(0.6, abs=0.12)
    untimed = fit([Scan(scan.z) for scan in shuffled])
    assert abs(untimed.limits_.reference.sources[0].lags[0]) < 0.15
    assert not untimed.summary_.review.by_time


@pytest.fixture(scope="module")
def troubled():
    """Given newest first: a step from P300 on, a wild part, a dented one and an empty one."""
    scans = line(3.0 * (AT >= 300) + 7.0 * (AT == 50), dent=0.12 * (AT == 70))
    scans[10] = Scan(X * np.nan, X, "P10", scans[10].measured_at)
    return scans[::-1], fit(scans[::-1])


def test_an_unstable_baseline_gets_proposals_and_a_provisional_model(troubled):
    scans, model = troubled
    summary = VariationModel.from_bytes(model.to_bytes()).summary_
    (span,) = summary.review.spans
    assert (span.first.part_id, span.last.part_id, span.proposed) == ("P300", "P399", True)
    assert (span.first.row, span.first.measured_at) == (99, scans[99].measured_at)
    assert span.sigmas == pytest.approx(3, abs=0.4)
    wild = {part.part_id: part.reason for part in summary.review.wild}
    assert wild.keys() == {"P50", "P70"}
    assert "source 1" in wild["P50"]
    assert "a dip" in wild["P70"]
    assert [(p.part_id, p.reason) for p in summary.review.left_out] == [("P10", "no readings")]
    assert summary.baseline_parts == PARTS - 1
    assert summary.provisional
    assert any(span.reason in note for note in summary.notes)


def test_a_review_follows_the_sources_new_numbers_and_signs(troubled):
    scans, model = troubled
    other = relabelled(model, [Label(7, "height", -1), Label(2, "tilt")])
    kept, afresh = other.summary_.review, review(other, scans)
    assert "source 7 is" in kept.spans[0].reason
    assert "lower" in kept.spans[0].reason
    assert [s.reason for s in kept.spans + kept.wild] == [
        s.reason for s in afresh.spans + afresh.wild
    ]
    assert any("source 7" in note for note in other.summary_.notes)


def test_a_burst_of_a_new_shape_is_found_in_the_residual():
    (span,) = review(fit(line()), line(dent=0.08 * ((AT >= 100) & (AT < 140)))).spans
    assert (span.kind, span.source) == ("burst", None)
    assert span.parts == pytest.approx(40, abs=3)
