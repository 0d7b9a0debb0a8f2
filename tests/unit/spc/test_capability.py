from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import signal

from tests.benchmarks.spc import published
from varisource.errors import VarisourceError
from varisource.spc.capability import capability
from varisource.spc.specifications import parse_specification

NOISE = np.random.default_rng(0).normal(size=400)


def study(values, limits="-6..4"):
    return capability(values, parse_specification(f"area={limits}"))


def kinds(found):
    return {warning.kind for warning in found.warnings}


def test_cp_uses_the_within_sigma_and_pp_the_overall_one():
    values = np.tile([0, 1, 2, 1], 25)
    indices, within = study(values).indices, np.sqrt(np.pi) / 2
    assert (indices.cp.value, indices.cpk.value) == pytest.approx((10 / 6 / within, 1 / within))
    assert indices.ppk.value == pytest.approx(1 / values.std(ddof=1))


def test_a_one_sided_specification_uses_that_side_alone():
    far, near = study(NOISE, "-6..").indices, study(NOISE, "..1")
    assert (far.cp, far.pp) == (None, None)
    assert far.cpk.value == pytest.approx((far.mean + 6) / 3 / far.within)
    assert (near.below, near.above) == (0, (NOISE > 1).sum())
    assert near.indices.expected_overall == pytest.approx(near.observed, abs=0.02)
    outside = study(NOISE, "2..").indices.cpk
    assert outside.low < outside.value < outside.high < 0


def test_the_intervals_cover_and_good_parts_get_no_warning():
    *covered, warned = published.coverage(60, 300, np.random.default_rng(0))
    assert covered == pytest.approx([0.95] * 4, abs=0.035)
    assert warned < 0.02


@pytest.mark.parametrize(
    ("values", "kind"),
    [
        (np.exp(NOISE / 2), "not_normal"),
        (signal.lfilter([1], [1, -0.5], NOISE), "autocorrelated"),
        (NOISE + (np.arange(400) > 200), "unstable"),
        (np.append(NOISE, 9), "unstable"),
        (np.where(np.arange(400) % 10, NOISE, np.nan), "missing"),
        (NOISE[:20], "few_parts"),
    ],
)
def test_a_warning_says_where_the_indices_mislead(values, kind):
    found = study(values)
    assert found.indices and kind in kinds(found)


@pytest.mark.parametrize(
    ("values", "kind"), [([5.1] * 60, "constant"), (NOISE[:9], "few_parts"), ([], "few_parts")]
)
def test_values_that_give_no_sigma_are_still_counted(values, kind):
    found = study(values)
    assert (found.indices, kinds(found), found.above) == (
        None,
        {kind},
        (np.array(values) > 4).sum(),
    )


@pytest.mark.parametrize(
    ("values", "limits", "kind", "cause"),
    [
        (NOISE, "-6..6", "capable", "clearly above"),
        (np.exp(NOISE / 2), "..20", "capable", "clearly above"),
        (NOISE, "-4..3.3", "not_capable", "Ppk is clearly below"),
        (NOISE + 4 * (np.arange(400) % 2), "-8..12", "undecided", "cavities in turn"),
        (NOISE[:40], "-4..4", "undecided", "interval"),
        (np.append(NOISE, [8.1] * 4), "-8..8", "not_capable", "4 of 404 parts are out"),
        (np.append(np.tile(NOISE, 5), 8.1), "-8..8", "undecided", "1 of 2,001 parts is out"),
        (NOISE + 6 * (np.arange(400) % 32 == 0), "..8", "undecided", "outermost values"),
        (NOISE + np.maximum(np.arange(400) - 385, 0) / 2, "..8", "undecided", "outermost values"),
        (np.where(np.arange(400) % 10, NOISE, np.nan), "-6..6", "undecided", "gave no value"),
        (NOISE[:5], "-6..6", "undecided", "no indices"),
    ],
    ids=[
        "good",
        "skewed",
        "wide",
        "turns",
        "few",
        "strays",
        "one",
        "cavity",
        "drift",
        "missing",
        "none",
    ],
)
def test_capable_needs_high_indices_and_parts_that_bear_them_out(values, limits, kind, cause):
    conclusion = study(values, limits).conclusion
    assert conclusion.kind == kind and cause in conclusion.message


def test_a_skewed_process_with_one_percent_out_is_not_called_capable_on_its_indices():
    studies = [
        study(np.exp(row), "..10.24") for row in np.random.default_rng(1).normal(size=(40, 150))
    ]
    assert sum(min(each.indices.cpk.low, each.indices.ppk.low) > 1.33 for each in studies) > 10
    assert all(each.conclusion.kind != "capable" for each in studies)


@given(st.lists(st.floats(), min_size=10, max_size=40))
def test_no_values_give_an_index_that_is_not_a_number(values):
    found = study(values)
    assert "nan" not in repr(found) and "inf" not in repr(found)


@pytest.mark.parametrize(
    ("text", "fields"),
    [
        ("source_1=-0.1..0.1", {"quantity": "source_1", "low": -0.1, "high": 0.1}),
        ("peak_height=0.7..", {"quantity": "peak_height", "low": 0.7}),
        ("height_at(0.4)=..0.9", {"quantity": "height_at", "x": 0.4, "high": 0.9}),
        (" height_at(0, -2) = 0 ..", {"quantity": "height_at", "x": 0, "y": -2, "low": 0}),
        ("width_at(.5)=1e-3..2", {"quantity": "width_at", "level": 0.5, "low": 0.001, "high": 2}),
    ],
)
def test_a_specification_is_read_from_text(text, fields):
    assert parse_specification(text).model_dump(exclude_none=True) == fields


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("area=0...5", "can't be read"),
        ("area=0,5..1", "decimal points"),
        ("peak=0..1", "Choose from source_1"),
        ("area=..", "give a low limit"),
        ("area=2..1", "must lie below"),
        ("area=1e999..", "finite"),
        ("area(1)=0..", "only for height_at"),
        ("width_at=0..", "needs a level"),
    ],
)
def test_an_unsound_specification_is_refused_with_its_cause(text, cause):
    with pytest.raises(VarisourceError, match=cause):
        parse_specification(text)


@given(st.floats(-1e30, 1e30), st.text("0123456789.-e(),= ", max_size=12))
def test_any_number_is_read_back_and_any_text_is_read_or_refused(number, text):
    found = parse_specification(f"height_at({number})={number}..")
    assert found.x == found.low == number
    with suppress(VarisourceError):
        assert parse_specification(f"height_at{text}").x is not None
