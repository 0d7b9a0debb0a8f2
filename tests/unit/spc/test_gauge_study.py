from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.integration import housings, presses
from tests.repeats import PARTS, repeats
from varisource import Scan, VariationModel
from varisource.errors import VarisourceError
from varisource.report.gauge_study import noise_figure
from varisource.simulate.kinect import KinectLine
from varisource.simulate.shapes import SHAPES
from varisource.spc.gauge_study.crossed import crossed
from varisource.spc.gauge_study.design import Design
from varisource.spc.gauge_study.rating import Measured, rate
from varisource.spc.gauge_study.study import gauge_study
from varisource.spc.gauge_study.type_1 import type_1
from varisource.spc.specifications import rules_of
from varisource_schemas.channels import Channel
from varisource_schemas.gauge_studies import GaugeOptions, GaugeStudy

shapes = st.tuples(st.integers(2, 6), st.integers(1, 4), st.integers(2, 4))
seeds = st.integers(0, 2**32 - 1)


@pytest.fixture(scope="module")
def model():
    baseline = SHAPES["gasket"].sample(200, distribution="normal").scans
    return VariationModel(2, "pca", unit="mm").fit(baseline)


def study(model, scans, *specifications, **options):
    named = rules_of(specifications).specifications
    return gauge_study(model, scans, named, GaugeOptions(**options))


def rated(values, **more):
    parts, operators, _ = values.shape
    design = Design([*map(str, range(parts))], [*"ABCD"[:operators]], np.zeros(values.shape, int))
    return rate(Measured("gap", "gap", "mm", values, **more), design)


def with_sums_of_squares(shape, *sums):
    """Values whose parts, operators, interaction and repeats have these."""
    rng, values = np.random.default_rng(0), np.zeros(shape)
    for squares, axes, centred in zip(
        sums, [[0], [1], [0, 1], [0, 1, 2]], [[0], [1], [0, 1], [2]], strict=True
    ):
        effect = rng.normal(size=[size if axis in axes else 1 for axis, size in enumerate(shape)])
        for axis in centred:
            effect -= effect.mean(axis, keepdims=True)
        values += effect * np.sqrt(squares / values.size / np.mean(effect**2))
    return values


def with_moments(count, mean, sigma):
    values = np.random.default_rng(1).normal(size=count)
    return mean + sigma * (values - values.mean()) / values.std(ddof=1)


def test_the_worked_example_of_the_aiag_manual_is_reproduced():
    """AIAG, Measurement Systems Analysis, 4th edition, with the results that Minitab gives."""
    found = crossed(with_sums_of_squares((10, 3, 3), 88.3619, 3.1673, 0.3590, 2.7589))
    assert [row.df for row in found.anova] == [9, 2, 18, 60]
    assert [row.f for row in found.anova[:3]] == pytest.approx([492.291, 79.406, 0.434], rel=1e-3)
    assert (round(found.anova[2].p, 3), found.pooled[-1].df, found.ndc) == (0.974, 78, 4)
    own = [found.components[n] for n in ("grr", "repeatability", "reproducibility", "part")]
    assert [round(each.sigma**2, 5) for each in own[:3]] == [0.09143, 0.03997, 0.05146]
    assert [round(100 * each.of_variance, 2) for each in own] == [7.76, 3.39, 4.37, 92.24]
    assert [round(100 * each.of_study, 2) for each in own] == [27.86, 18.42, 20.90, 96.04]


def test_the_type_1_example_of_minitabs_manual_is_reproduced():
    """Its electrode shaft: 50 measurements, with a bias of −0.00231 and a t of 4.506892."""
    values = with_moments(50, 12.305 - 0.00231, 0.00231 * 50**0.5 / 4.506892)
    found = type_1(values, 0.05, 12.305)
    assert (round(found.cg.value, 2), round(found.cgk, 2)) == (0.46, 0.25)
    assert found.cg.low < found.cg.value < found.cg.high and found.bias_p < 0.0005


@given(shapes, seeds)
def test_the_sums_of_squares_are_those_of_least_squares_in_any_unit(shape, seed):
    values = np.random.default_rng(seed).normal(size=shape)
    part, operator, _ = np.indices(shape).reshape(3, -1)
    columns, left = np.ones((values.size, 1)), [values.size * values.var()]
    for factor in [part, operator, part * 10 + operator][: 3 if shape[1] > 1 else 1]:
        columns = np.hstack([columns, factor[:, None] == np.unique(factor)])
        fitted = columns @ np.linalg.lstsq(columns, values.ravel())[0]
        left.append(((values.ravel() - fitted) ** 2).sum())
    found, moved = crossed(values, 2), crossed(1e-3 * values[::-1] + 1e3, 2e-3)
    expected = [*-np.diff(left), left[-1]]
    assert [row.sum_of_squares for row in found.anova] == pytest.approx(expected, abs=1e-9)
    for name in "of_study", "of_tolerance":
        one, other = (getattr(each.components["grr"], name) for each in (found, moved))
        assert one == pytest.approx(other, rel=1e-6)


def test_planted_variances_are_found_on_average_with_an_interaction():
    rng, sigmas = np.random.default_rng(0), {"part": 3, "operator": 1, "interaction": 1.5}
    sizes = (10, 1, 1), (1, 3, 1), (10, 3, 1)
    found = []
    for _ in range(400):
        effects = sum(
            rng.normal(0, s, size) for s, size in zip(sigmas.values(), sizes, strict=True)
        )
        own = crossed(effects + rng.normal(0, 0.5, (10, 3, 3))).components
        found.append([own[name].sigma ** 2 for name in (*sigmas, "repeatability")])
    assert np.mean(found, axis=0) == pytest.approx([9, 1, 2.25, 0.25], rel=0.12)


@pytest.mark.parametrize(
    ("tolerance", "rating", "words"),
    [
        (20, "acceptable", "takes 9.07% of the tolerance (under 10%)."),
        (10, "marginal", "(10% to 30%). Most of the error lies between operators."),
        (6, "not_acceptable", "takes 30.24% of the tolerance (over 30%)."),
        (None, "not_acceptable", "27.86% of the study's variation (10% to 30%). The ndc is 4,"),
    ],
)
def test_a_gauge_r_and_r_is_rated_against_the_tolerance_or_else_the_parts(tolerance, rating, words):
    values = with_sums_of_squares((10, 3, 3), 88.3619, 3.1673, 0.3590, 2.7589)
    found = rated(values, tolerance=tolerance)
    assert found.rating == rating and words in found.message


@pytest.mark.parametrize(
    ("given", "rating", "words"),
    [
        ({"tolerance": 60, "reference": 5}, "acceptable", "Cg is 2.00 and Cgk is 2.00"),
        ({"tolerance": 60, "reference": 8}, "not_acceptable", "Cgk is 1.00. The bias"),
        ({"tolerance": 39.89, "reference": 5}, "not_acceptable", "Cg is 1.32 and"),
        ({"tolerance": 60}, "undecided", "bias and Cgk are unknown"),
        ({"process": 10}, "acceptable", "six sigmas of the baseline, Cg is 2.00"),
        ({"reference": 5}, "undecided", "Cg needs a tolerance"),
    ],
)
def test_a_type_1_study_passes_a_limit_only_with_a_known_bias(given, rating, words):
    found = rated(with_moments(50, 5, 1)[None, None], **given)
    assert found.rating == rating and words in found.message


def test_a_coarse_gauge_a_stray_a_drift_and_unlike_parts_are_pointed_out():
    values = with_sums_of_squares((10, 3, 3), 88, 0.01, 0.01, 0.06)
    assert rated(values, process=1).warnings == []
    assert "look better" in rated(values, process=0.2).warnings[0]
    coarse = rated(values[..., :1].repeat(3, axis=2), tolerance=1)
    assert (coarse.rating, coarse.crossed) == ("undecided", None)
    values[4, 1, 2] += 0.5
    assert "repeats: trial 3 of part 4 by B. " in rated(values).warnings[0]
    drifting = with_moments(50, 5, 0.01) + np.linspace(0, 0.5, 50)
    assert rated(drifting[None, None]).warnings[0].startswith("The values drift by 0.5 mm")


def test_a_study_finds_the_scanners_noise_and_where_it_is_and_leaves_the_model_alone(model):
    noise = np.full(PARTS.shape[1], 0.002)
    noise[20] = 0.01
    scans, before = repeats(noise=noise), model.to_bytes()
    found = study(model, scans, "height_at(20)=0..0.1", "height_at(30)=0..1")
    assert found.parts == [f"P{n}" for n in range(1, 11)]
    assert (found.kind, found.operators, found.trials) == ("crossed", [*"ABC"], 3)
    first, _, noisy, quiet = found.quantities
    assert first.values[1][2] == pytest.approx(model.transform(scans[21::30])[:, 0].tolist())
    assert (noisy.rating, quiet.rating) == ("not_acceptable", "acceptable")
    assert noisy.crossed.components["grr"].of_tolerance == pytest.approx(0.6, rel=0.25)
    assert found.noise_map == pytest.approx(noise, rel=0.35)
    assert found.noise[0].endswith("at sample 20.")
    assert study(model, repeats()).noise[0].endswith("0.002 mm, and no place stands out.")
    assert model.to_bytes() == before


def test_ids_or_tags_may_name_the_parts_and_the_operators(model):
    scans = repeats(3, 2, 2)
    ids = ["{}_x_{operator}_{trial}".format(each.part_id, **each.tags) for each in scans]
    by_id = [Scan(each.z, part_id=name) for each, name in zip(scans, ids, strict=True)]
    by_tag = [
        Scan(each.z, tags={"Piece": each.part_id, "who": each.tags["operator"].lower()})
        for each in scans
    ]
    by_tag[0].tags["who"] = " A"
    expected = study(model, scans).quantities
    assert study(model, by_id, id_pattern="{part}_{operator}_{trial}").quantities == expected
    assert study(model, by_tag, part_tag="piece", operator_tag="who").quantities == expected


@pytest.mark.parametrize(
    ("scans", "options", "words"),
    [
        (repeats()[1:], {}, "by each operator: here 3. But part P1 by A has 2 scans. Add"),
        (repeats(3, 2, 2) + repeats(4, 1, 2)[3::4], {}, "part P4 by B has 0 scans"),
        (repeats(trials=1), {}, "No part is scanned twice by one operator"),
        (repeats(1, 1, 9), {}, "at least 10 scans of it, and better 50. There are only 9"),
        (repeats(1, 2, 10), {}, "has one operator, not 2"),
        ([], {}, "needs repeats"),
        (repeats(1, 1, 1) * 1001, {}, "at most 1,000 profiles"),
        ([Scan(PARTS[0])], {}, "Every scan must name its part"),
        ([Scan(PARTS[:2].ravel())], {}, "Scan 1 doesn't suit the model"),
        (repeats(2), {"operator_tag": "shift"}, "Their tags are: operator, trial"),
        (repeats(2), {"id_pattern": "{part}{trial}"}, "something between them"),
        (repeats(2), {"id_pattern": "{part}_{trial}"}, "'P1' doesn't fit"),
        (repeats(2), {"reference": ["source_1=0"]}, "is for a Type 1 study"),
        (repeats(2), {"tolerance": ["source_1=0"]}, "NAME=NUMBER, above 0"),
        (repeats(2), {"tolerance": ["source_1=nan"]}, "NAME=NUMBER"),
        (repeats(2), {"tolerance": ["gap=1"]}, "Choose from source_1, source_2"),
    ],
)
def test_a_study_that_cannot_be_worked_out_is_refused_with_the_cause(model, scans, options, words):
    with pytest.raises(VarisourceError) as refusal:
        study(model, scans, **options)
    assert words in str(refusal.value)


@given(st.sampled_from([np.nan, np.inf, 0, 1e300, 1e-300]), st.integers(0, 7), st.integers(1, 8))
def test_spoilt_scans_give_a_study_that_can_be_stored(model, reading, first, count):
    scans = repeats(2, 2, 2)
    for scan in scans[first : first + count]:
        scan.z[:] = reading
    found = study(model, scans, "peak_height=0..1")
    assert GaugeStudy.model_validate_json(found.model_dump_json()) == found
    assert "acceptable" not in {each.rating for each in found.quantities}


def test_a_scan_with_no_value_and_a_copy_are_named(model):
    scans = repeats(2, 1, 2)
    scans[0].z[18:24] = np.nan
    scans[3] = replace(scans[3], z=scans[1].z)
    found = study(model, scans, "height_at(20)=0..1")
    assert found.quantities[-1].message.startswith("1 scan gave no value: trial 1 of part P1 by A.")
    assert "better than it is: trial 2 of part P2 by A." in found.warnings[2]


def test_a_part_that_the_model_flags_is_named(model):
    scans = repeats(2, 1, 2)
    for scan in scans[1::2]:
        scan.z[10:30:2] += 1
    assert "The model flags 2 scans, of P2. " in study(model, scans).warnings[-1]


def test_each_channel_has_its_noise_in_its_own_unit():
    rng, noises = np.random.default_rng(0), {"force": 0.5, "travel": 0.02}

    def stroke(number):
        channels = {
            name: Channel(c.z + rng.normal(0, noises[name], len(c.z)), c.x, c.unit, c.x_unit)
            for name, c in presses.channels(number).items()
        }
        return Scan(part_id=str(number), channels=channels)

    fitted = VariationModel(2, "pca").fit([*map(stroke, range(60))])
    found = study(fitted, [stroke(0) for _ in range(50)], "force:peak_height=0..90")
    force, travel = (each.split(" is typically ")[1].split() for each in found.noise)
    assert (float(force[0]), force[1]) == (pytest.approx(0.5, rel=0.1), "kN,")
    assert (float(travel[0]), travel[1]) == (pytest.approx(0.02, rel=0.1), "mm,")
    assert (found.kind, found.quantities[-1].unit) == ("type_1", "kN")


@pytest.mark.slow
def test_a_surface_is_put_down_anew_for_each_repeat_and_gets_a_map():
    model, line, rng = housings.fitted(), KinectLine(200, 150), np.random.default_rng(1)
    scans = [
        replace(line.scan(np.array([size, 0, 0]), rng), part_id=f"h{size}")
        for size in (-0.8, 0, 0.8) * 2
    ]
    found = study(model, scans)
    own = found.quantities[0].crossed.components
    assert own["part"].sigma > 3 * own["repeatability"].sigma > 0
    assert len(found.noise_map) == len(model.x_) and " mm at (" in found.noise[0]
    assert noise_figure(model, found)["kind"] == "surfaceMap"


def test_a_part_in_the_middle_of_a_window_shows_its_whole_scatter(model):
    scans, middle = repeats(1, 1, 50), PARTS[0][25]
    x, limits = model.x_[25], f"={middle - 0.1}..{middle + 0.1}"
    rules = rules_of([f"height_at({x}){limits}", f"window({x - 1e-6}..{x + 1e-6}){limits}"])
    height, window = gauge_study(model, scans, rules.specifications).quantities[-2:]
    assert window.type_1.cg.value == pytest.approx(height.type_1.cg.value, rel=0.01)
