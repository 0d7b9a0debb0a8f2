"""One model over several channels."""

from dataclasses import replace

import numpy as np
import pytest

from tests.benchmarks.machines import etcher, one_to_one, rig
from tests.benchmarks.measures import pair_sources
from varisource import Channel, Scan, VariationModel, VarisourceError
from varisource.models.auto.template_autoencoder import TemplateAutoencoder
from varisource.sources.matching import match_sources

SECONDS, MM = np.linspace(0, 2, 60), np.linspace(0, 10, 40)


def made(count, seed, shift=0.0):
    """Force and travel share a clock and a delay. The gap has an x of its own. The third cause
    is a million times smaller than the first, in the numbers that the channels are written in."""
    rng = np.random.default_rng(seed)
    causes = rng.normal([shift, 0, 0], size=(count, 3))
    delay, size, level = causes.T[:, :, None]
    late = SECONDS - 1 - 0.04 * delay
    force = (5000 + 200 * size) * np.exp(-((late / 0.15) ** 2)) + rng.normal(0, 20, late.shape)
    travel = 10 * np.tanh(late / 0.2) + rng.normal(0, 0.05, late.shape)
    gap = 0.001 * np.sin(MM) + 0.0002 * level + rng.normal(0, 0.00005, (count, len(MM)))
    scans = [
        Scan(
            channels={
                "force": Channel(force[n], SECONDS, "N", "s"),
                "travel": Channel(travel[n], SECONDS, "mm", "s"),
                "gap": Channel(gap[n], MM, "mm"),
            }
        )
        for n in range(count)
    ]
    return scans, causes


def changed(scans, name, **changes):
    """Each of `changes` makes a field of the channel from the channel."""
    return [
        replace(
            s,
            channels={**s.channels, name: replace(own, **{k: f(own) for k, f in changes.items()})},
        )
        for s in scans
        for own in [s.channels[name]]
    ]


def without(scans, *names):
    return [
        replace(s, channels={n: c for n, c in s.channels.items() if n not in names}) for s in scans
    ]


BASELINE, _ = made(300, seed=0)
NEW, CAUSES = made(200, seed=1)


@pytest.fixture(scope="module")
def model():
    return VariationModel().fit(BASELINE)


def test_each_cause_is_found_and_named_with_its_channel_and_unit(model):
    pairs, matches = pair_sources(model.transform(NEW), CAUSES)
    assert model.n_sources_ == 3 and matches.min() > 0.98
    assert isinstance(model.autoencoder_, TemplateAutoencoder)
    delay, size, level = (model.sources_[n] for n in pairs)
    assert {each.channel for each in delay.readouts if each.kind == "shift"} == {"force", "travel"}
    assert (size.name, level.name) == (
        "Peak higher in channel force",
        "Whole profile raised in channel gap",
    )
    units = [model.source_units_[each.number] for each in (delay, size, level)]
    assert units == ["s", "N", "mm"]
    assert [delay.sigma, size.sigma, level.sigma] == pytest.approx([0.04, 200, 0.0002], rel=0.12)
    assert model.describe_move(size.number, 400) == "peak 400 N higher in channel force"


def test_a_shared_delay_reads_right_far_beyond_the_baseline(model):
    column = pair_sources(model.transform(NEW), CAUSES)[0][0]
    moved = model.transform(made(200, seed=1, shift=6)[0]) - model.transform(NEW)
    assert np.median(moved[:, column]) == pytest.approx(0.24, rel=0.05)


def test_units_change_nothing():
    def severities(scaled):
        baseline, new = (changed(s, "gap", z=lambda c: scaled(c.z)) for s in (BASELINE, NEW))
        return VariationModel(3, "pca").fit(baseline).assess(new).severity

    assert severities(lambda z: 1e6 * z - 273).tolist() == pytest.approx(severities(lambda z: z))


def test_a_dent_is_placed_in_its_channel_and_sized_in_its_unit(model):
    dent = 0.0006 * np.exp(-(((MM - MM[20]) / 0.4) ** 2))
    reasons = model.assess(changed(NEW[:20], "gap", z=lambda c: c.z - dent)).reason
    found = reasons.str.extract(r"a dent ([\d.]+) mm deep at x = ([\d.]+) in channel gap")
    assert found.astype(float).median().tolist() == pytest.approx([0.0006, MM[20]], rel=0.15)
    assert model.assess(NEW).flag.mean() < 0.02


def test_a_whole_channel_that_is_off_is_not_called_a_bump(model):
    reasons = model.assess(changed(NEW[:20], "travel", z=lambda c: c.z + 0.5)).reason
    found = reasons.str.extract(r"readings ([\d.]+) mm too high in channel travel")[0]
    assert found.astype(float).tolist() == pytest.approx([0.5] * 20, rel=0.15)


def test_a_part_without_some_channels_is_scored_on_the_rest_and_flagged(model):
    column = pair_sources(model.transform(NEW), CAUSES)[0][0]
    assessed = model.assess(without(NEW, "force", "gap"))
    assert abs(np.corrcoef(assessed.iloc[:, column], CAUSES[:, 0])[0, 1]) > 0.99
    assert model.assess(without(NEW, "gap")).reason.str.contains("channel gap is missing").all()


def test_a_channel_that_the_baseline_often_lacks_may_be_missing():
    model = VariationModel(3, "pca").fit(BASELINE[:150] + without(BASELINE[150:], "gap"))
    assert list(model.recipe_.channels) == ["force", "travel", "gap"]
    assert model.assess(without(NEW, "gap")).flag.mean() < 0.03


def test_parts_that_lack_a_channel_do_not_shrink_the_scale_of_what_only_it_shows():
    scans, causes = made(300, seed=3)
    scans = [replace(s, tags={"shim": own}) for s, own in zip(scans, causes[:, 2], strict=True)]
    scans[::3] = without(scans[::3], "gap")
    model = VariationModel(3, "pca", causes=["shim"]).fit(scans)
    (source,) = [each for each in model.sources_ if each.steering]
    assert source.steering.follows > 0.99
    assert source.sigma / source.steering.setting.per_sigma == pytest.approx(0.0002, rel=0.05)


def test_neither_the_order_nor_the_case_of_names_nor_a_further_channel_matters(model):
    extra = {"oil": Channel(np.ones(5))}
    other = [
        Scan(channels=extra | {n.upper(): s.channels[n] for n in sorted(s.channels)}) for s in NEW
    ]
    assert np.array_equal(model.transform(other), model.transform(NEW))


@pytest.mark.parametrize(
    ("scan", "cause"),
    [
        (Scan(np.zeros(60)), "none of the model's channels, which are force, travel, gap"),
        (changed(NEW, "force", unit=lambda _: "kN")[0], "force in kN, but the model has it in N"),
        (changed(NEW, "gap", x=lambda c: c.x[1:])[0], "39 positions for 40 heights"),
    ],
)
def test_a_scan_of_another_layout_is_refused(model, scan, cause):
    with pytest.raises(VarisourceError, match=cause):
        model.assess([scan])


def test_a_constant_or_coarsely_rounded_channel_spoils_nothing_and_is_still_watched():
    rng = np.random.default_rng(2)

    def with_dull(scans, valve):
        dull = [
            {"valve": Channel(np.full(30, valve)), "blips": Channel(1.0 * (rng.random(80) < 0.02))}
            for _ in scans
        ]
        return [Scan(channels=s.channels | own) for s, own in zip(scans, dull, strict=True)]

    model = VariationModel(3, "pca").fit(with_dull(BASELINE, 0.0))
    assert not model.recipe_.channels["blips"].options.despike
    assert model.assess(with_dull(NEW, 0.0)).flag.mean() < 0.03
    assert model.assess(with_dull(NEW[:5], 1.0)).reason.str.contains("in channel valve").all()


def test_channels_that_end_at_different_places_name_an_odd_length():
    def cut(scans, ends):
        return [
            Scan(channels=s.channels | {"travel": Channel(s.channels["travel"].z[:n], SECONDS[:n])})
            for s, n in zip(scans, ends, strict=False)
        ]

    baseline = cut(BASELINE, np.resize(range(52, 61), 250)) + without(BASELINE[250:], "travel")
    model = VariationModel.from_bytes(VariationModel(4, "pca").fit(baseline).to_bytes())
    assert "a length of 1.492 in channel travel" in model.assess(cut(NEW, [45])).reason[0]


def test_it_is_saved_whole_and_its_sources_carry_over(model):
    loaded = VariationModel.from_bytes(model.to_bytes())
    assert loaded.assess(NEW).equals(model.assess(NEW)) and loaded.sources_ == model.sources_
    assert model.rebaseline(NEW).assess(BASELINE).flag.mean() < 0.03
    newer = VariationModel().fit(without(NEW, "gap"))
    matches = match_sources(newer, model, [NEW])
    assert [m.source.readouts[0].kind for m in matches] == [s.movement for s in newer.sources_]


@pytest.mark.slow
def test_each_of_the_hydraulic_rigs_causes_gets_a_source_that_is_read_without_tags(shared_data):
    seen, unseen, causes = rig(split=1)
    model = VariationModel().fit(seen)
    assert sum(bool(source.steering) for source in model.sources_) == 4
    assert one_to_one(model.transform(unseen), causes).min() > 0.9


@pytest.mark.slow
def test_the_etcher_needs_no_scaling(shared_data):
    good, faulty = etcher()
    assessed = VariationModel(flag_rate=0.04).fit(good).assess(faulty)
    assert assessed.flag.sum() >= 18
    assert assessed.reason[assessed.flag].str.contains("channel").all()


def test_readings_outside_the_baselines_x_name_their_channel(model):
    (reason,) = model.assess(changed(NEW[:1], "gap", x=lambda c: c.x + 5)).reason
    assert "48% of its readings in channel gap lie outside the baseline's range of x" in reason
