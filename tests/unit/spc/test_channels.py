"""Alarms and specifications on several channels, against what the generator did."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from varisource import Channel, Scan, VariationModel, find_alarms
from varisource.errors import VarisourceError
from varisource.measures import mean_squared_tvcs, reflected_tvcs
from varisource.simulate.press_line import PressLine
from varisource.spc import features
from varisource.spc.causes.likeness import likeness
from varisource.spc.specifications import parse_specification
from varisource.units import is_same_unit

SECONDS, SLOWLY = np.linspace(0, 10, 101), np.linspace(0, 600, 13)
SINCE = (np.arange(200) >= 100)[:, None]
UNITS = {"force": "kN", "travel": "mm", "oil": "°C"}


def strokes(count, seed, later=0, newtons=False, **added):
    """The force's peak and the travel's rise share a clock. The oil has one of its own."""
    rng = np.random.default_rng(seed)
    time = SECONDS - rng.normal(5, 0.04, (count, 1)) - later
    curves = {
        "force": rng.normal(rng.normal(20, 0.5, (count, 1)) * np.exp(-(time**2) / 2), 0.05),
        "travel": rng.normal(4 * np.tanh(time), 0.01),
        "oil": rng.normal(50 - 30 * np.cos(SLOWLY / 100), 3, (count, len(SLOWLY))),
    }
    curves = {name: z + added.get(name, 0) for name, z in curves.items()}
    curves["force"] *= 1000 if newtons else 1
    units = UNITS | ({"force": "N"} if newtons else {})
    return [
        Scan(
            channels={
                name: Channel(z[row], SLOWLY if name == "oil" else SECONDS, units[name], "s")
                for name, z in curves.items()
            }
        )
        for row in range(count)
    ]


@cache
def fitted(newtons=False):
    return VariationModel(2, "pca").fit(strokes(300, 0, newtons=newtons))


@cache
def press_model():
    return VariationModel().fit(PressLine(1000, 1).make(300))


def without(scans, *names):
    kept = ({n: c for n, c in scan.channels.items() if n not in names} for scan in scans)
    return [replace(scan, channels=each) for scan, each in zip(scans, kept, strict=True)]


def only_finding(model, scans):
    (alarm,) = find_alarms(model, scans, model.assess(scans), 10**6)
    return alarm.finding


def finding(newtons=False, **change):
    since = {name: SINCE * each for name, each in change.items()}
    return only_finding(fitted(newtons), strokes(200, 1, newtons=newtons, **since))


def dent(depth):
    return -depth * np.exp(-(((SECONDS - 8) / 0.3) ** 2))


@pytest.mark.parametrize(("channel", "depth"), [("travel", 0.1), ("force", 0.5)])
def test_a_dent_is_told_in_its_own_channel_and_unit(channel, depth):
    """The oil's noise is far larger than either, as a number."""
    found = finding(**{channel: dent(depth)}).diagnosis
    pattern = found.pattern
    assert (found.kind, pattern.channel, pattern.at) == ("residual", channel, [8])
    assert (pattern.depth, pattern.extent) == pytest.approx((-depth, 0.5), rel=0.1)
    assert f"{UNITS[channel]} deep and 0.5 s long, near 8 s in channel {channel}" in found.sentence


def test_dents_in_two_channels_are_not_alike():
    travel, force = (
        finding(**each).diagnosis for each in ({"travel": dent(0.1)}, {"force": dent(1)})
    )
    assert (likeness(travel, travel), likeness(travel, force)) == (1, 0)


def test_a_shift_on_one_clock_is_told_in_both_channels():
    found = finding(later=0.15)
    shifts = {each.channel: each.amount for each in found.readouts if each.kind == "shift"}
    assert shifts == pytest.approx({"force": 0.15, "travel": 0.15}, rel=0.1)
    assert found.diagnosis.kind == "shift"
    for channel in shifts:
        assert f" s later in channel {channel}" in found.diagnosis.sentence


@pytest.mark.parametrize(("channel", "level"), [("travel", 0.05), ("oil", 9)])
def test_a_new_level_of_one_channel_is_no_dent(channel, level):
    found = finding(**{channel: level})
    first = found.readouts[0]
    assert (first.kind, first.channel) == ("level", channel)
    assert first.amount == pytest.approx(level, rel=0.1)
    assert f"{UNITS[channel]} in channel {channel}" in found.diagnosis.sentence


@pytest.mark.parametrize(("channel", "level"), [("travel", 0.1), ("force", 0.2)])
def test_a_level_that_a_source_partly_follows_is_told_whole(channel, level):
    scans, model = PressLine(1000, 1, seed=1).make(200), press_model()
    for scan in scans[100:]:
        scan.channels[channel].z[:] += level
    (only,) = only_finding(model, scans).readouts
    assert (only.kind, only.channel) == ("level", channel)
    assert only.amount == pytest.approx(level, rel=0.1)


@pytest.mark.parametrize(
    ("lost", "words"),
    [
        (["oil"], "channel oil is missing"),
        (["force"], "channel force is missing"),
        (["travel", "oil"], "channels travel and oil are missing"),
    ],
)
def test_a_channel_that_stops_arriving_raises_an_alarm_that_names_it(lost, words):
    scans = strokes(200, 1)
    found = only_finding(fitted(), scans[:100] + without(scans[100:], *lost)).diagnosis
    assert found.sentence == f"All 100 parts have lacked readings since part 101: {words}."


@pytest.mark.parametrize("change", [{"travel": dent(0.1)}, {"force": dent(0.5)}, {"later": 0.15}])
def test_a_diagnosis_is_the_same_in_another_unit(change):
    usual, scaled = finding(**change), finding(newtons=True, **change)
    factors = np.where(fitted().x_[:, 1] == 0, 1000, 1)
    np.testing.assert_allclose(scaled.after / factors, usual.after, atol=1e-6)
    for name in ("kind", "source", "first_sequence", "misfit"):
        assert getattr(scaled.diagnosis, name) == getattr(usual.diagnosis, name)
    kinds = [[(e.kind, e.channel) for e in each.readouts] for each in (usual, scaled)]
    assert kinds[0] == kinds[1]
    if pattern := usual.diagnosis.pattern:
        other = scaled.diagnosis.pattern
        assert (other.channel, other.at, other.extent) == (
            pattern.channel,
            pattern.at,
            pattern.extent,
        )
        assert other.share == pytest.approx(pattern.share)


@pytest.mark.parametrize("measure", [mean_squared_tvcs, reflected_tvcs])
def test_how_distinct_sources_are_is_the_same_in_another_unit(measure):
    usual, scaled = (measure(fitted(n), strokes(20, 1, newtons=n)) for n in (False, True))
    assert scaled == pytest.approx(usual, abs=1e-6)


def test_a_specification_is_measured_on_its_channel_if_the_part_has_it():
    model, scans = fitted(), strokes(2, 1)
    wanted = [
        parse_specification(f"{each}=0..") for each in ("Force:peak_height", "oil:height_at(50)")
    ]
    values = features.measure(model, wanted, [scans[0], *without(scans[1:], "force")])
    oil = [scan.channels["oil"].z[1] for scan in scans]
    np.testing.assert_allclose(
        values, [[scans[0].channels["force"].z.max(), oil[0]], [np.nan, oil[1]]]
    )
    assert [features.unit_of(model, each) for each in wanted] == ["kN", "°C"]
    assert parse_specification("a: b (1..2):area=0..").label == "a: b (1..2):area"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("peak_height=0..", "names no channel; choose from force, travel, oil"),
        ("flow:area=0..", "no such channel; choose from force, travel, oil"),
        ("force:height_at(50)=0..", "run from x = 0 to 10"),
        ("force:source_1=0..", "leave the channel out"),
    ],
)
def test_a_specification_with_no_fitting_channel_is_refused(text, cause):
    with pytest.raises(VarisourceError, match=cause):
        features.check(fitted(), parse_specification(text))


def test_single_curves_have_no_channel_to_specify():
    model = VariationModel(1, "pca").fit([scan.channels["force"].z for scan in strokes(40, 0)])
    with pytest.raises(VarisourceError, match="have no channels"):
        features.check(model, parse_specification("force:area=0.."))


def with_warm_oil(count, seed, lacking):
    """The third source shows only in the oil, which this share of the parts lack."""
    rng = np.random.default_rng(seed + 10)
    scans = strokes(count, seed, oil=rng.normal(0, 10, (count, 1)))
    return [without([s], "oil")[0] if rng.random() < lacking else s for s in scans]


def test_a_source_that_only_a_missing_channel_shows_is_left_off_its_charts():
    model = VariationModel(3, "pca").fit(with_warm_oil(300, 0, 0.3))
    (oil,) = (each.number for each in model.sources_ if each.channel == "oil")
    assert model.summary_.review.stable
    behaviour = model.limits_.reference.sources[oil - 1]
    assert behaviour.overall == pytest.approx(10, rel=0.15)
    for lacking in (0, 0.3):
        scans = with_warm_oil(400, 1, lacking)
        assessed = model.assess(scans)
        blank = assessed.filter(like="adjusted").isna()
        assert blank.pop(f"adjusted_{oil}").tolist() == ["oil" not in s.channels for s in scans]
        assert not blank.any(axis=None)
        assert find_alarms(model, scans, assessed) == []


def test_a_part_that_is_left_out_for_a_missing_channel_names_it():
    scans = strokes(60, 0)
    model = VariationModel(2, "pca").fit(without(scans[:1], "travel") + scans[1:])
    assert [each.reason for each in model.summary_.left_out] == ["channel travel is missing"]


def test_micro_may_be_written_in_any_way():
    assert all(is_same_unit("um", each) for each in ("\u00b5m", "\u03bcm"))
    assert not is_same_unit("mV", "MV")
