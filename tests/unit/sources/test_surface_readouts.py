import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from varisource.models.surface_movements import Sheet
from varisource.sources.readouts import Readout, describe, name
from varisource.sources.surface_readouts import measure_sheet
from varisource.units import Units

MM = Units("mm", "mm")
X, Y = (axis.ravel() for axis in np.meshgrid(np.linspace(-60, 60, 61), np.linspace(-40, 40, 41)))
GRID = Sheet.of(np.column_stack([X, Y, 0 * X]), np.tile([0.0, 0, 1], (len(X), 1)))


def bump(x, y, width=7.0):
    return np.exp(-((X - x) ** 2 + (Y - y) ** 2) / (2 * width**2))


def part(dx=0.0, dy=0.0):
    return 10 * bump(-30 + dx, 15 + dy) + 8 * bump(30 + dx, -15 + dy) + 9 * bump(35 + dx, 20 + dy)


def read(shape, sheet=GRID, registered=True):
    path = np.array([shape(t) for t in np.linspace(0, 1, 17)])
    return measure_sheet(sheet, path, registered=registered)


@pytest.mark.parametrize(
    ("shape", "kind", "amount"),
    [
        (lambda t: part(dx=2 * t), "move_x", 2),
        (lambda t: part(dy=-3 * t), "move_y", -3),
        (lambda t: part() + 0.5 * t, "move_z", 0.5),
        (lambda t: part() + t * X / 120, "tilt_x", 1),
        (lambda t: part() * (1 + 0.1 * t), "size_z", 1),
        (lambda t: part() + 2 * t * (1 / 3 - (Y / 40) ** 2), "bow_y", 2),
        (lambda t: part() - t * X * Y / 2400, "twist", -2),
    ],
)
def test_a_change_of_the_whole_part_is_named_and_measured(shape, kind, amount):
    (found,) = read(shape, registered=False)
    assert (found.kind, found.at) == (kind, None)
    assert found.amount == pytest.approx(amount, rel=0.1)


def test_one_feature_that_moves_further_than_its_width_is_followed():
    found = read(lambda t: part() + 6 * bump(-25 + 9 * (t - 0.5), -18 - 6 * (t - 0.5), 5))
    assert [item.kind for item in found] == ["move_x", "move_y"]
    assert [item.amount for item in found] == pytest.approx([9, -6], rel=0.15)
    assert found[0].at == pytest.approx((-25, -18), abs=2)
    assert name(found, MM).startswith("Shift along x and y near (-25")


@pytest.mark.parametrize(("taller", "kind"), [(0, "size"), (1.2, "region"), (2, "region")])
def test_a_boss_that_grows_is_called_higher_unless_it_only_widens(taller, kind):
    found = read(lambda t: part() + (13 + taller * t) * bump(-20, -18, 7 + 0.4 * t))
    assert found[0].kind.startswith(kind)


def test_what_registration_adds_to_a_raised_region_is_not_reported():
    (found,) = read(lambda t: part() + t * (1.5 * bump(30, -15) - 0.2 - X / 300))
    assert (found.kind, found.at) == ("region", pytest.approx((30, -15), abs=2))
    assert found.amount == pytest.approx(1.5, rel=0.15)


@pytest.mark.parametrize("lift", [0, 0.3])
def test_a_rib_that_is_most_of_the_slope_shifts_and_is_not_taken_for_the_pose(lift):
    def shape(t):
        return 3 * bump(-40, 20) + 8 * np.exp(-((X - 20 - 2 * t) ** 2) / 50) + lift * t

    (found,) = read(shape)
    assert (found.kind, found.amount) == ("move_x", pytest.approx(2, rel=0.1))
    assert found.at == pytest.approx((21, 0), abs=2)


def test_a_wall_that_bulges_is_told_from_a_wider_part():
    around, up = (a.ravel() for a in np.meshgrid(np.radians(np.arange(0, 360, 4)), np.arange(30.0)))
    normals = np.column_stack([np.cos(around), np.sin(around), 0 * up])
    can = Sheet.of(20 * normals + np.outer(up, [0, 0, 1]), normals)
    (wider,) = read(lambda t: 0.5 * t * normals[:, 0] ** 2, can)
    assert (wider.kind, wider.amount) == ("size_x", pytest.approx(1, rel=0.05))
    dent = np.exp(-((can.samples - (0, 20, 15)) ** 2).sum(axis=1) / 50)
    (dented,) = read(lambda t: -t * dent, can)
    assert (dented.kind, dented.at) == ("bulge", pytest.approx((0, 20), abs=1))
    assert describe([dented], MM).endswith("mm further in")


@settings(max_examples=8, deadline=None, derandomize=True)
@given(st.floats(0.85, 1.15), st.integers(0, 100))
def test_the_sign_of_a_seesaw_does_not_hang_on_which_side_moves_more(ratio, seed):
    noise = np.random.default_rng(seed).normal(0, 0.03, len(X))
    change = bump(20, 20) - ratio * bump(-20, -20) + noise
    up, down = (read(lambda t, sign=sign: part() + sign * t * change) for sign in (1, -1))
    assert up[0].amount > 0 > down[0].amount
    assert up[0].at == pytest.approx((20, 20), abs=3)


def test_a_shift_across_widely_spaced_laser_lines_is_seen():
    x, y = (axis.ravel() for axis in np.meshgrid(np.arange(-20, 20, 0.2), np.arange(-20, 21, 2.0)))
    lines = Sheet.of(np.column_stack([x, y, 0 * x]), np.tile([0.0, 0, 1], (len(x), 1)))
    (found,) = read(lambda t: np.exp(-(x**2 + (y - t) ** 2) / 100), lines, registered=False)
    assert (found.kind, found.amount) == ("move_y", pytest.approx(1, rel=0.1))


def test_no_change_reads_as_none():
    (found,) = read(lambda t: part())
    assert found.amount == 0


def test_places_are_worded_once_each():
    found = [
        Readout(kind="region", amount=0.41, at=(12.34, -0.001)),
        Readout(kind="region", amount=-0.3, at=(-104.2, 7.7)),
    ]
    assert name(found, MM) == "Height near (12.3, 0) mm"
    assert (
        describe(found, MM) == "near (12.3, 0) mm: 0.41 mm higher; near (-104, 8) mm: 0.3 mm lower"
    )
    assert describe([Readout(kind="turn", amount=-1.5)], MM) == "whole part: turned 1.5° clockwise"
