import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError

from tests.unit.spc.test_features import X, bead, fitted, without
from varisource import Channel, Scan, VariationModel, VarisourceError
from varisource.spc.features import as_subject, envelope_of
from varisource.spc.specifications import parse_specification, rules_of
from varisource.spc.verdicts import in_words, judge
from varisource_schemas.capability import Specification
from varisource_schemas.rules import Rules

GOOD = Scan(bead(), X)


@pytest.fixture(scope="module")
def model():
    return fitted(despike=False)


def judged(model, scan, *texts, **more):
    rules = Rules(specifications=more) if more else rules_of(texts)
    return judge(model, rules, [scan], model.assessment([scan]))[0]


def told(judgement):
    return judgement.verdict, in_words(judgement.verdict_reasons)


def changed(at, by):
    return Scan(bead() + by * np.isclose(X, at), X)


def test_a_part_out_of_specification_fails_though_it_is_not_flagged(model):
    high = Scan(bead(2.15, 5), X)
    assert not model.assessment([high]).flags[0]
    found = judged(model, high, "peak_height=..2.1", "area=1..")
    assert told(found) == ("fail", "The peak height is 2.15 mm, above the limit of 2.1 mm.")
    assert found.quantities == pytest.approx({"peak_height": 2.15, "area": 5.389}, abs=1e-3)
    assert told(judged(model, high, "peak_height=..2.15")) == ("pass", "")
    assert (
        "2.15 mm, below the limit of 2.150001"
        in told(judged(model, high, "peak_height=2.150001.."))[1]
    )


def test_what_cannot_be_judged_never_passes_but_a_sure_failure_fails(model):
    assert judged(model, GOOD).verdict == "none"
    assert judged(model, without(4.8, 5.2), "peak_height=..3", "length=1..").verdict == "none"
    both = judged(model, without(4.8, 5.2), "peak_height=..3", "length=11..")
    assert [(each.rule, each.verdict) for each in both.verdict_reasons] == [
        ("length", "fail"),
        ("peak_height", "none"),
    ]
    verdict, why = told(judged(model, without(0.5, 10), "height_at(0.2)=..1"))
    assert verdict == "none" and why.startswith("It was not scored")
    for absurd in np.inf, 1e308, np.nan:
        assert judged(model, Scan(np.full(101, absurd), X), "area=0..").verdict != "pass"


def test_the_flag_counts_only_where_the_rules_say_so(model):
    dented = changed(3, -0.2)
    assessed = model.assessment([dented, GOOD])
    for fail_flagged, verdict in (False, "pass"), (True, "fail"):
        rules = rules_of(["peak_height=..3"], fail_flagged=fail_flagged)
        found = judge(model, rules, [dented, GOOD], assessed)
        assert [each.verdict for each in found] == [verdict, "pass"]
    assert assessed.reasons[0] in found[0].verdict_reasons[0].message


def test_a_window_holds_every_reading_in_its_span_and_names_the_worst(model):
    window = "window(0..1.5)=-0.1..0.3"
    assert judged(model, changed(1.6, 1), window).verdict == "pass"
    assert told(judged(model, changed(0.2, -0.25), window)) == (
        "fail",
        "The curve leaves the window from x = 0 to 1.5: at x = 0.2 mm it is -0.25 mm, "
        "below the limit of -0.1 mm.",
    )
    assert judged(model, without(0.4, 1), window).verdict == "none"
    assert judged(model, without(0.7, 0.75), window).verdict == "pass"
    assert judged(model, without(2, 3), window).verdict == "pass"
    assert judged(model, Scan(bead()[:90], X[:90]), "window(8..10)=..1").verdict == "none"
    with pytest.raises(VarisourceError, match="the profiles run from x = 0 to 10"):
        judged(model, GOOD, "window(8..12)=..1")


@given(st.floats(-9, 9), st.floats(1e-3, 9), st.booleans())
def test_a_reading_on_a_limit_is_within_it(model, low, width, on_top):
    window = Specification(quantity="window", span=(1, 2), low=low, high=low + width)
    flat = np.full(101, window.high if on_top else window.low)
    for nudge, rules in (0, []), (1e-9 if on_top else -1e-9, ["w"]):
        reasons = judged(model, Scan(flat + nudge, X), w=window).verdict_reasons
        assert [each.rule for each in reasons if each.rule] == rules


@given(st.integers(0, 100), st.floats(-0.6, 0.6), st.integers(0, 100), st.integers(0, 12))
def test_an_envelope_agrees_with_plain_arithmetic_and_a_gap_never_makes_a_failure(
    model, at, by, gap_from, gap
):
    corners = X[::5]
    lower, upper = (tuple(zip(corners, bead(x=corners) + d, strict=True)) for d in (-0.3, 0.3))
    envelope = Specification(quantity="envelope", lower=lower, upper=upper)
    scan = changed(X[at], by)
    outside = np.abs(scan.z - np.interp(X, corners, bead(x=corners))) - 0.3
    found = judged(model, scan, e=envelope)
    assert found.quantities["e"] == pytest.approx(outside.max(), abs=1e-9)
    assert found.verdict == ("fail" if found.quantities["e"] > 0 else "pass")

    scan.z[gap_from : gap_from + gap] = np.nan
    seen_out = np.nanmax(np.where(np.isnan(scan.z), np.nan, outside)) > 1e-9
    verdict = judged(model, scan, e=envelope).verdict
    assert (verdict == "fail") == seen_out or abs(outside.max()) < 1e-9
    assert verdict != "pass" or np.isnan(scan.z).sum() <= 3


def test_an_envelope_drawn_around_good_parts_passes_them_and_fails_one_beyond_its_margin(model):
    rng, fine = np.random.default_rng(1), np.linspace(0, 10, 731)
    good = [
        Scan(rng.normal(bead(h, c, fine), 0.002), fine) for h, c in rng.normal((2, 5), 0.1, (30, 2))
    ]
    envelope = envelope_of(model, good, 0.05)
    values = [judged(model, each, e=envelope).quantities["e"] for each in good]
    assert max(values) == pytest.approx(-0.05, abs=0.001)
    assert judged(model, changed(9, 0.07), e=envelope).verdict == "fail"


def test_a_channel_is_judged_in_its_own_unit_and_a_missing_one_lets_nothing_pass():
    def stroke(force, travel):
        channels = {"force": Channel(bead(force), X, "kN", "s")}
        return Scan(
            channels=channels | ({"travel": Channel(travel * X, X, "mm", "s")} if travel else {})
        )

    good = [stroke(*each) for each in np.random.default_rng(0).normal((2, 1), 0.05, (40, 2))]
    model = VariationModel(2, "pca").fit(good)
    assert told(judged(model, stroke(2, 1), "Travel:window(9..10)=..9.5")) == (
        "fail",
        "The curve leaves the window from x = 9 to 10 in channel Travel: at 10 s it is 10 mm, "
        "above the limit of 9.5 mm.",
    )
    envelope = envelope_of(model, good, 0.1, "travel")
    assert [judged(model, stroke(2, t), e=envelope).verdict for t in (1, 2, 0)] == [
        "pass",
        "fail",
        "none",
    ]
    with pytest.raises(VarisourceError, match="one channel: force, travel"):
        envelope_of(model, good, 0.1)


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"quantity": "window", "high": 1}, "needs a span"),
        ({"quantity": "window", "span": (2, 1), "high": 1}, "lower to a higher"),
        ({"quantity": "window", "span": (1, 2)}, "give a low limit"),
        ({"quantity": "envelope"}, "needs lower, upper or both"),
        ({"quantity": "envelope", "upper": [(0, 1), (0, 2)]}, "rise in x"),
        ({"quantity": "envelope", "upper": [(0, 1), (1, 2)], "high": 1}, "leave low and high out"),
        ({"quantity": "envelope", "upper": [(0, 1), (2, 1)], "lower": [(0, 0), (1, 2)]}, "x = 1"),
    ],
)
def test_an_unsound_window_or_envelope_is_refused(fields, cause):
    with pytest.raises(ValidationError, match=cause):
        Specification(**fields)


def test_a_file_of_rules_joins_those_in_text_and_a_misspelt_one_is_refused(tmp_path):
    file, own = tmp_path / "rules.json", {"area": {"quantity": "area", "low": 1}}
    file.write_text(json.dumps({"specifications": own}))
    assert list(rules_of(["area=..9", "window(1..2)=0.."], file).specifications) == [
        "area",
        "area_2",
        "window_1..2",
    ]
    file.write_text(json.dumps({"specifications": own, "fail_flaged": True}))
    with pytest.raises(VarisourceError, match="fail_flaged"):
        rules_of([], file)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("source_2", "Source 2"),
        ("force:peak_position", "The position of the peak in channel force"),
        ("height_at(0.4,-2)", "The height at x = 0.4, y = -2"),
        ("width_at(0)", "The width at level 0"),
        ("deviation(1,2,3)", "The deviation from the nominal mesh within 3 of (1, 2)"),
        ("deviation(0..2,3..4)", "The deviation from the nominal mesh from x = 0 to 2, y = 3 to 4"),
    ],
)
def test_a_quantity_is_named_in_plain_words(text, words):
    assert as_subject(parse_specification(f"{text}=0..1")) == words
