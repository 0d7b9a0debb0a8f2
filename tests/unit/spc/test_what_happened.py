"""An alarm's words against what the generator did."""

import re
from dataclasses import replace

import numpy as np
import pytest

from tests.benchmarks.spc.runs import history_of, signals
from varisource import Scan, VariationModel, find_alarms
from varisource.spc.capability import capability
from varisource.spc.causes.diagnosis import diagnose
from varisource.spc.features import values_of
from varisource.spc.watch.monitor import Monitor
from varisource.units import quantity
from varisource_schemas.capability import Specification
from varisource_schemas.views import HeightMap

X = np.linspace(0, 10, 51).round(1)
SINCE = np.arange(200) >= 100
NO_FIT = "the model no longer fits"


def as_scans(table, tags=None):
    tags = tags or [{}] * len(table)
    return [Scan(z, X, f"P{row + 1:04d}", tags=tags[row]) for row, z in enumerate(table)]


def beads(count, seed, higher=0, right=0, wider=0):
    """As in the tutorial."""
    rng = np.random.default_rng(seed)
    height, place = rng.normal(2, 0.05, count) + higher, rng.normal(5, 0.1, count) + right
    along = (X[:, None] - place) / (1.5 + wider)
    return (height * np.exp(-(along**2))).T + rng.normal(0, 0.01, (count, len(X)))


def found_in(model, scans):
    return [each.finding for each in find_alarms(model, scans, model.assess(scans), 10**6)]


def size_of(words, way):
    return float(re.search(rf"([\d.]+) m[ms] {way}", words)[1])


@pytest.fixture(scope="module")
def tutorial():
    rng, n = np.random.default_rng(1), np.arange(800)
    height = rng.normal(2, 0.05, (800, 1))
    place = rng.normal(5, 0.1, (800, 1)) + 0.4 * ((n >= 650) & (n % 4 == 2))[:, None]
    z = height * np.exp(-(((X - place) / 1.5) ** 2)) + rng.normal(0, 0.01, (800, 51))
    return as_scans(z.round(3), [{"cavity": row % 4 + 1} for row in n.tolist()]), place[:, 0] - 5


@pytest.fixture(scope="module")
def model(tutorial):
    return VariationModel(unit="mm").fit(tutorial[0][:500])


@pytest.fixture(scope="module")
def straight(tutorial):
    """It can't follow a move that is beyond first order."""
    return VariationModel(2, "pca", unit="mm").fit(tutorial[0][:500])


def test_the_part_the_chart_and_the_alarm_give_a_move_one_size(tutorial, model):
    scans, places = tutorial
    part = model.assess(scans[702:703]).iloc[0]
    assert (scans[702].part_id, places[702]) == ("P0703", pytest.approx(0.62, abs=0.01))
    assert part.flag
    assert not re.search("dent|bump", part.reason)
    assert part.source_1 == pytest.approx(0.62, abs=0.02)
    assert size_of(model.describe_move(1, part.source_1), "to the right") == pytest.approx(
        0.62, abs=0.02
    )

    found = found_in(model, scans[500:])[0].diagnosis
    (move,), true = found.moves, places[650::4].mean()
    assert f"on cavity 3 only: {move.words} (" in found.sentence
    assert [size_of(move.words, "to the right"), move.after - move.before] == pytest.approx(
        [true] * 2, abs=0.02
    )
    assert NO_FIT not in found.sentence


def test_a_tolerance_on_a_source_is_as_capable_as_on_the_feature(tutorial, model):
    scans = tutorial[0][:500]
    limits = [
        Specification(quantity="source_1", low=-0.3, high=0.3),
        Specification(quantity="peak_position", low=4.7, high=5.3),
    ]
    on_source, on_peak = map(
        capability, values_of(model, limits, scans, model.assess(scans)), limits
    )
    assert [on_source.indices.pp.value, on_peak.indices.pp.value] == pytest.approx([1, 1], abs=0.1)


def test_a_rise_is_told_at_its_size_before_and_after_new_limits(model):
    (first,) = found_in(model, as_scans(beads(200, 2, higher=0.22 * SINCE)))
    assert size_of(first.diagnosis.sentence, "higher") == pytest.approx(0.22, abs=0.015)
    assert (first.after - first.before).max() == pytest.approx(0.22, abs=0.015)
    raised = model.rebaseline(as_scans(beads(200, 3, higher=0.22)))
    (second,) = found_in(raised, as_scans(beads(200, 4, higher=0.22 + 0.1 * SINCE)))
    assert size_of(second.diagnosis.moves[0].words, "higher") == pytest.approx(0.1, abs=0.015)


def test_a_fall_that_the_model_shares_among_two_sources_is_told_as_one():
    def drawn(count, seed, higher=0):
        wider, flow = np.random.default_rng(100 + seed).normal(0, 0.04, (2, count))
        rng = np.random.default_rng(seed)
        outline = np.exp(-(((X[:, None] - 5) / (1.5 + wider + flow)) ** 2))
        return ((2 + flow + higher) * outline).T + rng.normal(0, 0.005, (count, len(X)))

    mixed = VariationModel(2, "pca", unit="mm").fit(as_scans(drawn(500, 0)))
    (finding,) = found_in(mixed, as_scans(drawn(200, 1, -0.15 * SINCE)))
    found = finding.diagnosis
    assert len(found.moves) == 2
    assert size_of(found.sentence, "lower") == pytest.approx(0.15, abs=0.02)
    for words in (found.change, *(move.words for move in found.moves)):
        assert not re.search("narrower|wider|higher", words)


@pytest.mark.parametrize("right", [1.2, -2.5])
def test_where_the_model_cant_follow_a_move_the_scans_win(straight, right):
    (finding,) = found_in(straight, as_scans(beads(200, 5, right=right * SINCE)))
    found, way = finding.diagnosis, "to the right" if right > 0 else "to the left"
    assert size_of(found.sentence, way) == pytest.approx(abs(right), rel=0.1)
    assert (found.kind, found.pattern, found.misfit) == ("shift", None, True)
    assert NO_FIT in found.sentence
    assert X[finding.after.argmax()] - X[finding.before.argmax()] == pytest.approx(right, abs=0.15)


def test_a_move_that_no_source_knows_is_no_dent():
    rng = np.random.default_rng(0)

    def drawn(count, right=0):
        bead = np.exp(-(((X[:, None] - 5 - right) / 1.5) ** 2)) * rng.normal(2, 0.05, count)
        return as_scans(bead.T + rng.normal(0, 0.01, (count, len(X))))

    heights_only = VariationModel(1, "pca", unit="mm").fit(drawn(300))
    (finding,) = found_in(heights_only, drawn(200, 0.3 * SINCE))
    assert finding.diagnosis.kind == "residual"
    assert finding.diagnosis.sentence.endswith(": peak 0.3 mm to the right.")


@pytest.mark.parametrize("seed", range(6))
def test_as_it_is_raised_a_far_larger_source_stays_out_of_the_words(model, seed):
    history, scans = history_of(model, beads(200, seed, higher=0.2 * SINCE), x=X)
    signal = signals(Monitor(model.limits_, [1, 2], 10**6), history.readings)[0]
    found = diagnose(model, signal, history[: signal.raised], lambda n: [scans[k - 1] for k in n])
    assert signal.raised < 110
    assert re.fullmatch(r"peak [\d.]+ mm higher", found.diagnosis.change)


def test_with_no_scans_before_or_none_at_all_the_models_shape_stands_in(model):
    history, scans = history_of(model, beads(60, 1, right=0.5), x=X)
    (signal,) = signals(Monitor(model.limits_, [1, 2], 10**6), history.readings)
    for load in (lambda numbers: [scans[n - 1] for n in numbers], lambda _: []):
        words = diagnose(model, signal, history, load).diagnosis.moves[0].words
        assert size_of(words, "to the right") == pytest.approx(0.5, abs=0.04)


def welds(seed, *spells):
    """Resistance curves. A spell is its parts, and how much longer, higher and later they are."""
    rng, scans = np.random.default_rng(seed), []
    for count, longer, higher, later in spells:
        for end, height, top in rng.normal([1200, 100, 200], [12, 2, 6], (count, 3)):
            t = np.arange(0, end + longer, 10.0)
            hump = 0.5 * np.exp(-(((t - top - later) / 90) ** 2))
            z = (height + higher) * (1 + hump - t / 4000) + rng.normal(0, 0.3, len(t))
            scans.append(Scan(z, t))
    return scans


def test_each_of_four_faults_in_a_row_has_an_alarm_that_the_later_ones_leave_alone():
    model = VariationModel(3, "pca", unit="µΩ", x_unit="ms").fit(welds(0, (400, 0, 0, 0)))
    faults = [(40, -455, 0, 0), (60, 300, 0, 0), (35, 0, 25, 0), (50, 0, 25, 80)]
    scans = welds(1, (80, 0, 0, 0), *faults)
    found = [each.diagnosis for each in found_in(model, scans)]
    assert [each.first_sequence for each in found] == [81, 121, 181, 216]
    assert [each.parts for each in found] == [40, 60, 35, 50]
    assert found[0] == found_in(model, scans[:120])[0].diagnosis
    assert size_of(found[0].sentence, "shorter") == pytest.approx(455, abs=15)
    assert size_of(found[1].change, "longer") == pytest.approx(755, abs=15)
    assert size_of(found[1].moves[0].words, "longer") == pytest.approx(300, abs=15)
    assert size_of(found[3].change.partition(":")[2], "later") == pytest.approx(80, rel=0.2)


def test_one_cavity_is_compared_with_itself_and_a_second_one_is_a_second_alarm():
    def moulded(count, seed, right=0):
        cavities = np.arange(count) % 4
        rng = np.random.default_rng(seed)
        levels, sigmas = np.array([[4.85, 4.95, 5.05, 5.15], [0.02, 0.04, 0.02, 0.03]])[:, cavities]
        place = rng.normal(levels, sigmas) + right
        z = rng.normal(2, 0.05, count) * np.exp(-(((X[:, None] - place) / 1.5) ** 2))
        tags = [{"cavity": each + 1} for each in cavities.tolist()]
        return as_scans(z.T + rng.normal(0, 0.01, z.T.shape), tags)

    model, rows = VariationModel(2, "pca", unit="mm").fit(moulded(600, 0)), np.arange(900)
    moved = (rows >= 100) & (rows % 4 == 0)
    scans = moulded(900, 1, 0.2 * moved - 0.1 * ((rows >= 700) & (rows % 4 == 2)))
    first, second = (each.diagnosis for each in found_in(model, scans))
    assert first.moves[0].sigmas == pytest.approx(10, rel=0.15)
    assert ", on cavity 1 only: peak 0.2 mm to the right" in first.sentence
    assert model.assess(scans).flag[moved].mean() > 0.95
    assert second.suspects[0].value == 3
    assert size_of(second.sentence, "to the left") == pytest.approx(0.1, abs=0.015)


ACROSS = np.linspace(-12, 12, 32)


def plates(count, seed, right=0, dent=0):
    rng = np.random.default_rng(seed)
    x, y = ACROSS[None, :, None], ACROSS[:, None, None]
    height, place = rng.normal(3, 0.2, count), rng.normal(0, 0.1, count) + right
    z = height * np.exp(-((x - place) ** 2 + y**2) / 16) + rng.normal(0, 0.02, (32, 32, count))
    z -= dent * np.exp(-((x - ACROSS[16]) ** 2 + (y - ACROSS[17]) ** 2) / 5)
    return [Scan(views=(HeightMap(each, ACROSS, ACROSS),)) for each in z.transpose(2, 0, 1)]


@pytest.fixture(scope="module")
def of_plates():
    return VariationModel(2, "pca", unit="mm").fit(plates(150, 0))


def test_a_dent_that_a_surfaces_sources_follow_part_of_the_way_has_its_depth(of_plates):
    (finding,) = found_in(of_plates, plates(60, 1, dent=0.8 * (np.arange(60) >= 40)))
    assert finding.diagnosis.pattern.depth == pytest.approx(-0.8, rel=0.1)
    assert size_of(finding.diagnosis.sentence, "deep") == pytest.approx(0.8, rel=0.1)
    assert np.nanmin(finding.after - finding.before) == pytest.approx(-0.8, rel=0.1)


@pytest.mark.parametrize("right", [0.8, 4])
def test_a_surfaces_move_is_told_at_its_size(of_plates, right):
    (finding,) = found_in(of_plates, plates(60, 1, right=right * (np.arange(60) >= 40)))
    assert size_of(finding.diagnosis.sentence, r"towards \+x") == pytest.approx(right, rel=0.15)


def test_rescans_of_one_part_dont_outweigh_the_others(model):
    scans = as_scans(beads(140, 1, higher=0.2 * SINCE[:140]))
    scans += [replace(scans[-1], z=z) for z in beads(3, 2, higher=1)]
    assert found_in(model, scans)[0].diagnosis.parts == 40


def test_parts_that_look_like_another_part_number_are_named_as_that(model):
    scans = as_scans(beads(140, 1, higher=0.6 * SINCE[:140]))
    assessed = model.assess(scans)
    assessed.loc[110:, "reason"] += "; looks like part_number B"
    found = find_alarms(model, scans, assessed, 10**6)[0].finding.diagnosis
    assert found.sentence.endswith("; 30 of the 40 parts look like part_number B.")
    assert found.advice == "Check the tag that the line sends."


@pytest.mark.parametrize(
    ("value", "written"),
    [(200.4, "200"), (454.6, "455"), (999.7, "1000"), (1234567, "1200000"), (-2.04e-5, "-0.00002")],
)
def test_numbers_read_as_people_write_them(value, written):
    assert quantity(value, "ms") == f"{written} ms"


def test_a_real_move_beside_a_dent_is_told_too(model):
    dent = 0.6 * np.exp(-(((X - 8.6) / 0.3) ** 2))
    (finding,) = found_in(model, as_scans(beads(200, 1, 0.15 * SINCE) - SINCE[:, None] * dent))
    assert size_of(finding.diagnosis.sentence, "deep") == pytest.approx(0.6, abs=0.03)
    assert size_of(finding.diagnosis.sentence, "higher") == pytest.approx(0.15, abs=0.02)
    assert (finding.after - finding.before).max() == pytest.approx(0.15, abs=0.02)
