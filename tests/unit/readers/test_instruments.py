import io
import zipfile
from datetime import UTC, datetime

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose, assert_array_equal

from tests.unit.readers.surface_files import gocator_profiles, x3p, zygo

reusing_the_folder = settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
NAN = np.nan
grids = arrays(
    float,
    st.tuples(st.integers(2, 5), st.integers(2, 6)),
    elements=st.integers(-400, 400).map(lambda n: n / 16) | st.just(NAN),
).filter(lambda z: np.isfinite(z).any())
Z = np.array([[1.5, 2.5, NAN, 3.5], [2, 1.5, 1, 2.5], [1, 3, 2, NAN], [1, 2, 2, 1]])


@reusing_the_folder
@given(grids, st.sampled_from(",;\t"))
def test_each_frame_of_gocator_profiles_is_a_part(read_text, z, separator):
    content = gocator_profiles(z, separator=separator)
    reading = read_text(content.replace(b".", b",") if separator == ";" else content, "a.csv")
    assert [scan.part_id for scan in reading] == [f"a-{n + 1}" for n in range(len(z))]
    assert_array_equal([scan.z for scan in reading], z)
    assert_array_equal(reading[0].x, np.arange(z.shape[1]) / 2)


def test_a_raw_profile_has_its_own_x_and_its_dropouts_keep_their_place(read_text):
    x = np.where(np.isnan(Z), NAN, [[1, 2, 4, 8]] + np.arange(4)[:, None])
    reading = read_text(gocator_profiles(Z, x))
    assert [scan.x.tolist() for scan in reading[:3]] == [[1, 2, 5, 8], [2, 3, 5, 9], [3, 4, 6]]
    assert_array_equal(reading[0].z, Z[0])


def test_two_sensors_are_two_channels(read_text):
    _, second = read_text(gocator_profiles(Z, sources=2))
    assert_array_equal([second.channels[f"source {n}"].z for n in (0, 1)], Z[2:])


def test_a_recording_over_a_conveyor_makes_a_surface(read_text, refusal):
    (even,) = read_text(gocator_profiles(Z), y_step=2)[0].views
    (counted,) = read_text(gocator_profiles(Z), y_step=2, y_column="Encoder")[0].views
    assert_array_equal([even.z, counted.z], [Z, Z])
    assert (even.y.tolist(), counted.y.tolist()) == ([0, 2, 4, 6], [0, 2, 8, 18])
    assert "--y-step" in refusal(gocator_profiles(Z), y_column="Encoder")


@reusing_the_folder
@given(grids, st.booleans(), st.sampled_from(" \t;"))
def test_a_zygo_map_is_in_micrometres_and_keeps_its_time(read_text, z, in_counts, separator):
    content = zygo(z * 16 if in_counts else z, in_counts=in_counts, separator=separator)
    (scan,) = read_text(content, "a.xyz")
    (grid,) = scan.views
    assert_allclose(grid.z, z * (16 * 0.32 / 32768 if in_counts else 1))
    assert_allclose(grid.y, 2 * np.arange(len(z)))
    assert (grid.metres, scan.measured_at) == (1e-6, datetime(2024, 1, 15, 10, tzinfo=UTC))


def test_a_zygo_map_with_no_pitch_takes_the_steps_that_are_given(read_text):
    assert read_text(zygo(Z, pitch=0), "a.xyz")[0].views[0].x is None
    steps = {"x_step": 0.5, "y_step": 1, "length_unit": "mm"}
    assert_allclose(read_text(zygo(Z, 0), "a.xyz", **steps)[0].views[0].x, [0, 500, 1000, 1500])


def without(content, start):
    return b"".join(line for line in content.splitlines(True) if not line.startswith(start))


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", without(gocator_profiles(Z), b"3,"), "counts 4 frames, but has 3"),
        ("a.csv", without(gocator_profiles(Z, Z), b"0,0,0,500,0.0,X"), "lacks or repeats a row"),
        (
            "a.csv",
            gocator_profiles(Z).replace(b"3.5", b"high"),
            "row 10, column 10: 'high' is not a",
        ),
        ("a.csv", gocator_profiles(Z) * 2, "has a frame twice"),
        ("a.xyz", without(zygo(Z), b"21 31"), "each of 4 × 4 pixels"),
        ("a.xyz", zygo(Z).replace(b"21 31", b"22 31"), "each of 4 × 4 pixels"),
        ("a.xyz", without(zygo(Z), b"0 0.5"), "lacks the size or the optics"),
        ("a.xyz", without(zygo(Z, in_counts=True), b"1 2 "), "has 6 heights, not 16"),
    ],
    ids=range(8),
)
def test_a_damaged_export_is_refused_with_its_cause(refusal, name, content, message):
    assert message in refusal(content, name)


def edited(content, old, new):
    main = zipfile.ZipFile(io.BytesIO(content)).read("main.xml").decode()
    with zipfile.ZipFile(stream := io.BytesIO(), "w") as archive:
        archive.writestr("main.xml", main.replace(old, new))
    return stream.getvalue()


@pytest.mark.parametrize(("shape", "step"), [((3, 1), 500), ((1, 3), 2000)])
def test_an_x3p_profile_along_either_axis_is_in_mm(read_text, shape, step):
    reading = read_text(x3p([1e-6, "", 3e-6], *shape, feature="PRF"), "a.x3p")
    assert_allclose([reading[0].x, reading[0].z], [np.arange(3) * step, [1e-3, NAN, 3e-3]])
    assert (reading.unit, reading.x_unit) == ("mm", "mm")


def test_an_x3p_trace_round_a_square_keeps_its_order(read_text):
    content = x3p(["0;0;1", "2;0;2", "2;1;3", "0;1;4"], 4, 1, feature="PRF")
    (scan,) = read_text(edited(content, "<AxisType>I", "<AxisType>A"), "a.x3p")
    assert_allclose([scan.x / 1000, scan.z / 1000], [[0, 1, 3, 4], [1, 2, 3, 4]])


@pytest.mark.parametrize(
    ("date", "time"),
    [("2024-03-25T14:05:00.0+01:00", datetime(2024, 3, 25, 13, 5, tzinfo=UTC)), ("N/A", None)],
)
def test_an_x3p_keeps_its_date(read_text, date, time):
    record = f"<Record2><Date>{date}</Date></Record2><Record3>"
    content = edited(x3p([1, 2, 3, 4], 2, 2), "<Record3>", record)
    assert read_text(content, "a.x3p")[0].measured_at == time


@pytest.mark.parametrize("content", [zygo(Z), b"//X,Y,Z\n2\n1,2,3.5\n4,5,6.5\n"])
def test_an_export_is_known_under_another_ending(read_text, content):
    assert read_text(content, "a.txt").kind == "surface"


@pytest.mark.parametrize(
    ("old", "new"),
    [(b"No Data", b"nodata"), (b"\n#\n", b" \n# \n"), (b"1.0\n#\n", b"1.0\n"), (b".", b",")],
)
def test_a_zygo_map_reads_the_same_as_other_programs_save_it(read_text, old, new):
    assert_array_equal(read_text(zygo(Z).replace(old, new), "a.xyz")[0].views[0].z, Z)
