import numpy as np
import pytest

from varisource.sources.readouts import describe, measure, name
from varisource.units import Units

X = np.linspace(0, 20, 400)
STEPS = np.linspace(0, 1, 17)[:, None]
MM = Units("mm", "mm")
HALF_HEIGHT_WIDTH = 4 * np.sqrt(np.log(2))


def bead(centre=10, height=1, width=2):
    return height * np.exp(-(((X - centre) / width) ** 2))


@pytest.mark.parametrize(
    ("path", "words"),
    [
        (bead(centre=10 + 0.14 * STEPS), "peak 0.14 mm to the right"),
        (bead(centre=10 - 3 * STEPS), "peak 3 mm to the left"),
        (5 + bead(height=1 - 0.2 * STEPS), "peak 0.2 mm lower"),
        (bead(width=2 + 0.6 / HALF_HEIGHT_WIDTH * STEPS), "peak 0.3 mm wider"),
        (bead() + 0.05 * STEPS * (X / 20 - 0.5), "right end 0.05 mm up against the left"),
        (np.tanh(X - 10 - 0.2 * STEPS), "peak 0.2 mm to the right"),
        (
            bead(centre=5.9 + 0.2 * STEPS, height=1.5) - bead(15, 0.8, 1.4),
            "near x = 6 mm: 0.2 mm to the right",
        ),
        (bead() + 0.3 * STEPS, "raised by 0.3 mm"),
        (
            np.sin(2 * X) + bead(centre=13.5 + STEPS, height=0.4, width=0.8),
            "near x = 14 mm: 1 mm to the right",
        ),
    ],
)
def test_a_plain_move_is_told_in_plain_words(path, words):
    assert describe(measure(X, path, np.full(17, 20.0)), MM) == words


def test_a_longer_curve_is_named_for_its_length():
    found = measure(X, bead(centre=10 + 2 * STEPS), 15 + 2 * STEPS[:, 0])
    assert name(found, MM) == "Length and shift"


def test_a_travelling_feature_is_a_shift_though_the_fit_ripples():
    ripple = 0.02 * STEPS**2 * np.sin(7 * X)
    path = np.sin(2 * X) + bead(centre=13.5 + 0.5 * STEPS, height=0.4, width=0.8) + ripple
    (found,) = measure(X, path, np.full(17, 20.0))
    assert (found.kind, found.amount) == ("shift", pytest.approx(0.5, rel=0.1))
