import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from varisource.paths import is_path, point_order

UP, TURN = np.linspace(0, 10, 60), np.linspace(0, 2 * np.pi, 72, endpoint=False)
JITTER = np.random.default_rng(0).normal(0, 1, 600)
PATHS = {
    "return stroke": (np.r_[UP, UP[-2::-3]], np.r_[UP**2, UP[-2::-3] ** 2 / 2]),
    "elastic unloading": (np.r_[UP, UP[::-1]], np.r_[UP, UP[::-1]]),
    "cycles": (np.sin(5 * TURN), np.sin(5 * TURN + 0.3)),
    "circle": (np.cos(TURN), np.sin(TURN)),
    "hold": (np.r_[UP, [10] * 20], np.r_[UP, 10 - UP[:20]]),
    "noisy hold": (np.r_[UP, 10 + JITTER[:40] / 500], np.r_[UP, 10 - UP[:40]]),
    "falling, then held": (-np.r_[UP, [10] * 20], np.r_[UP, 10 - UP[:20]]),
    "return in two samples": (np.r_[UP, 4, 0.1], np.r_[UP, 0, 0]),
}
FUNCTIONS = {
    "falling": (UP[::-1], np.sin(UP)),
    "rounded positions": (UP.round(), np.sin(UP)),
    "idle at the start": (np.r_[[0] * 20, UP], np.r_[JITTER[:20] / 100, UP]),
    "jitter": (np.arange(600) + JITTER, np.sin(np.arange(600) / 50)),
    "an angle that wraps": (np.roll(TURN, 20), np.sin(np.roll(TURN, 20))),
}


@pytest.mark.parametrize("name", PATHS)
def test_a_path_keeps_its_order(name):
    x, z = PATHS[name]
    assert is_path(x, z)
    assert point_order(x, z).tolist() == list(range(len(x)))


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_function_of_x_is_sorted(name):
    x, z = FUNCTIONS[name]
    assert not is_path(x, z)
    assert (np.diff(x[point_order(x, z)]) >= 0).all()


@given(st.integers(20, 300), st.integers(0, 2**31))
def test_shuffled_rows_are_no_path(count, seed):
    x = np.random.default_rng(seed).permutation(count) / count
    assert not is_path(x, np.sin(6 * x))
