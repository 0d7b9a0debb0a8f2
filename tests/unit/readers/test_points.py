"""A row per point: the order of the points, and rows that stand for no reading."""

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

reusing_the_folder = settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
X = np.arange(-20, 20) / 2 + 0.25
Z = (90 + np.cos(X)).round(3)
IN = np.arange(30) / 2
STROKE = np.r_[IN, IN[-2::-1]], np.r_[IN**2, IN[-2::-1] ** 2 / 4]


def table(header, *columns):
    return header + "".join(";".join(map(str, row)) + "\n" for row in zip(*columns, strict=True))


@pytest.mark.parametrize("header", ["Position [mm];Force [kN]\n", "Weg;Kraft\n", ""])
def test_a_return_stroke_keeps_its_order(read_text, header):
    (scan,) = read_text(table(header, *STROKE))
    assert_array_equal([scan.x, scan.z], STROKE)


def test_a_time_for_each_point_does_not_split_a_stroke(read_text):
    times = [f"2024-03-01 10:00:{n // 7:02}" for n in range(len(STROKE[0]))]
    (scan,) = read_text(table("timestamp;x;z\n", times, *STROKE))
    assert_array_equal([scan.x, scan.z], STROKE)


def test_a_wide_table_may_hold_strokes(read_text):
    (scan,) = read_text(table("", ["id", "a"], *zip(*STROKE, strict=True)))
    assert_array_equal([scan.x, scan.z], STROKE)


def test_a_rounded_position_may_repeat(read_text):
    (scan,) = read_text(table("x;z\n", X.round(), Z))
    assert_array_equal([scan.x, scan.z], [X.round(), Z])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (table("x;z\n", [*X, *X], [*Z, *Z]), "repeats the position in row 2"),
        (table("x;z\n", [*X, *X + 0.1], [*Z, *Z + 1]), "row 42, column 1 ('x'): x goes back"),
        (table("x;z;side\n", X.repeat(2), Z.repeat(2), "LR" * 40), "('side'): tells apart"),
    ],
    ids=["again", "again at other positions", "in turns"],
)
def test_several_scans_are_not_taken_for_one(refusal, text, message):
    assert message in refusal(text)


@reusing_the_folder
@given(
    st.sets(st.integers(0, 39), min_size=1, max_size=25),
    st.sampled_from([0, -999.9999, np.nan]),
    st.sampled_from(["X;Z\n", ""]),
)
def test_a_row_that_stands_for_a_lost_point_is_left_out(read_text, lost, filler, header):
    kept = ~np.isin(np.arange(40), list(lost))
    (scan,) = read_text(table(header, *np.where(kept, [X, Z], filler)))
    assert_array_equal([scan.x, scan.z], [X[kept], Z[kept]])


def test_the_origin_is_a_point_where_the_curve_leads_to_it(read_text):
    (scan,) = read_text(table("x;z\n", [*IN, 0, 0], [*IN**2, 0, 0]))
    assert_array_equal([scan.x, scan.z], [IN, IN**2])


def test_a_part_of_nothing_but_zeros_is_kept_with_no_readings(read_text):
    a, b = read_text(table("part;x;z\n", "a" * 40 + "b" * 40, [*X, *X * 0], [*Z, *Z * 0]))
    assert (len(a.z), b.part_id, len(b.z)) == (40, "b", 0)


@pytest.mark.parametrize(
    ("name", "yes", "no"),
    [("valid", 1, 0), ("IsValid", True, False), ("Gültig", "ja", "nein"), ("invalid", 0, 1)],
)
def test_a_column_may_say_which_readings_are_valid(read_text, name, yes, no):
    flags = [no if n in (3, 4) else yes for n in range(40)]
    (scan,) = read_text(table(f"Weg;Höhe;{name}\n", X, Z, flags))
    assert (np.flatnonzero(np.isnan(scan.z)).tolist(), scan.tags) == ([3, 4], {})
    (cloud,) = read_text(table(f"x;y;z;{name}\n", X, X % 3, Z, flags))[0].views
    assert np.flatnonzero(np.isnan(cloud.xyz[:, 2])).tolist() == [3, 4]


def test_a_parts_verdict_is_a_tag(read_text):
    a, b = read_text("part,x,z,valid\na,0,1,1\na,1,2,1\nb,0,3,0\nb,1,4,0\n")
    assert (a.tags, b.tags, b.z.tolist()) == ({"valid": 1}, {"valid": 0}, [3, 4])


def test_a_status_that_sets_wild_readings_apart_is_asked_about(read_text, refusal):
    text = table("x;z;status\n", X, [40, *Z[1:]], [4] + [0] * 39)
    assert "('valid'): seems to flag" in refusal(table("x;z;valid\n", X, Z, "ie" + "k" * 38))
    assert "('status'): seems to flag" in refusal(text)
    assert read_text(text, sample_columns=("z",))[0].z[0] == 40
