import numpy as np
import pytest

from tests.benchmarks.names import judge_names
from varisource import Scan, VariationModel
from varisource.sources.profile_readouts import measure
from varisource.sources.readouts import Readout, describe, name
from varisource.units import Units, percent
from varisource.validation import validate

X = np.linspace(0, 20, 400)
STEPS = np.linspace(0, 1, 17)[:, None]
MM = Units("mm", "mm")
HALF_HEIGHT_WIDTH = 4 * np.sqrt(np.log(2))


def bead(centre=10, height=1, width=2):
    return height * np.exp(-(((X - centre) / width) ** 2))


def step(at):
    return np.tanh(4 * (X - at)) / 2


def gap(width):
    return step(15 + width / 2) - step(15 - width / 2)


def read(path):
    return measure(X, path, np.full(17, 20.0))


@pytest.mark.parametrize(
    ("path", "words"),
    [
        (bead(centre=10 + 0.14 * STEPS), "peak 0.14 mm to the right"),
        (bead(centre=10 - 3 * STEPS), "peak 3 mm to the left"),
        (5 + bead(height=1 - 0.2 * STEPS), "peak 0.2 mm lower"),
        (bead(width=2 + 0.6 / HALF_HEIGHT_WIDTH * STEPS), "peak 0.3 mm wider"),
        (bead() + 0.05 * STEPS * (X / 20 - 0.5), "right end 0.05 mm up against the left"),
        (np.tanh(X - 10 - 0.2 * STEPS), "whole profile 0.2 mm to the right"),
        (
            bead(centre=5.9 + 0.2 * STEPS, height=1.5) - bead(15, 0.8, 1.4),
            "peak at x = 6 mm: 0.2 mm to the right",
        ),
        (bead() + 0.3 * STEPS, "whole profile raised by 0.3 mm"),
        (
            np.sin(2 * X) + bead(centre=13.5 + STEPS, height=0.4, width=0.8),
            "peak at x = 14 mm: 1 mm to the right",
        ),
    ],
)
def test_a_plain_move_is_told_in_plain_words(path, words):
    assert describe(read(path), MM) == words


def test_a_longer_curve_is_named_for_its_length():
    found = measure(X, bead(centre=10 + 2 * STEPS), 15 + 2 * STEPS[:, 0])
    assert name(found, MM) == "Whole profile longer, peak further right"


def test_a_travelling_feature_is_a_shift_though_the_fit_ripples():
    ripple = 0.02 * STEPS**2 * np.sin(7 * X)
    path = np.sin(2 * X) + bead(centre=13.5 + 0.5 * STEPS, height=0.4, width=0.8) + ripple
    (found,) = read(path)
    assert (found.kind, found.amount) == ("shift", pytest.approx(0.5, rel=0.1))


@pytest.mark.parametrize(
    ("path", "of_a_part", "of_a_signal", "amount"),
    [
        (step(4) + gap(3 + 0.2 * STEPS), "Gap at x = 15 mm wider", "Dip at 15 s longer", 0.2),
        (
            step(4) * (1 + 0.1 * STEPS) + gap(3),
            "Step up at x = 4 mm higher",
            "Rise at 4 s higher",
            0.1,
        ),
        (
            gap(3) - step(2.95 + 0.3 * STEPS),
            "Step down at x = 3.1 mm further right",
            "Fall at 3.1 s later",
            0.3,
        ),
        (
            gap(3) + bead(6, 1 - 0.1 * STEPS, 1 + 0.2 * STEPS),
            "Peak at x = 6 mm wider and lower",
            "Peak at 6 s longer and lower",
            0.1 * HALF_HEIGHT_WIDTH,
        ),
        (
            gap(3) + bead(6) + 0.2 * STEPS * (1 / 3 - (X / 10 - 1) ** 2),
            "Middle up against the ends",
            "Middle up against the ends",
            0.2,
        ),
        (
            bead(3, width=1) + np.logaddexp(0, 20 * (X - 9)) / 220 * (1 + 0.1 * STEPS),
            "Bend at x = 9 mm sharper",
            "Bend at 9 s sharper",
            0.1,
        ),
        (
            gap(3) + 0.4 * (STEPS - 0.5) * (abs(X - 6) < 2),
            "Section from x = 4 mm to x = 8 mm raised",
            "Section from 4 s to 8 s raised",
            0.4,
        ),
        (
            bead() + 0.1 * STEPS * np.cos(9 * (X - 4)) * bead(4),
            "Change of shape, most at x = 4 mm",
            "Change of shape, most at 4 s",
            0.1,
        ),
    ],
)
def test_a_name_has_the_feature_its_place_and_its_movement(path, of_a_part, of_a_signal, amount):
    found = read(path)
    assert (name(found, MM), name(found, Units("s", "bar"))) == (of_a_part, of_a_signal)
    assert found[0].amount == pytest.approx(amount, rel=0.05)


def test_read_outs_of_format_2_keep_their_words():
    flatter = [Readout(kind="width", amount=0.07), Readout(kind="height", amount=-0.12)]
    assert describe(flatter, MM) == "peak 0.07 mm wider, 0.12 mm lower"
    local = Readout(kind="shift", amount=0.2, at=5.9987)
    assert describe([local], MM) == "near x = 6 mm: 0.2 mm to the right"


def test_most_causes_of_drawn_shapes_are_named_rightly():
    found = judge_names(range(200, 225))
    assert found["kind"] >= 0.8 and found["place"] >= 0.8 and found["size"] >= 0.6


@pytest.mark.parametrize(("per_second", "x_unit"), [(1, "s"), (1e9, "ns"), (1e-9, None)])
def test_each_coordinate_is_in_the_unit_of_its_own_movement(per_second, x_unit):
    def scans(heights, *causes):
        return [Scan(z, per_second * X[::4]) for z in heights(*causes)[:, ::4]]

    rng = np.random.default_rng(0)
    place, height = rng.normal([[[10]], [[50]]], [[[0.15]], [[1]]], (2, 200, 1))
    baseline = scans(lambda *causes: rng.normal(bead(*causes), 0.02), place, height)
    model = VariationModel(2, "pca", unit="Nm", x_unit=x_unit).fit(baseline)
    validate(model)
    assert model.source_units_ == {1: x_unit or "", 2: "Nm"}
    assert model.assess(baseline).flag.mean() < 0.03

    moved = model.transform(scans(bead, np.c_[[10, 10.3, 10]], np.c_[[50, 50, 52]]))
    np.testing.assert_allclose(np.diag(moved[1:] - moved[0]), [0.3 * per_second, 2], rtol=0.05)
    assert model.describe_move(2, -2) == "peak 2 Nm lower"
    marked = scans(lambda: bead(height=50)[None] - bead(3, 5, 0.3))
    assert "a dip" in model.assess(marked).reason[0]


def test_a_share_is_never_rounded_up_to_the_whole():
    assert [percent(share) for share in (0.9994, 0.99996, 1)] == ["99.9%", "over 99.9%", "100.0%"]
