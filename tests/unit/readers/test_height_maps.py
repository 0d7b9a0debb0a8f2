import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose, assert_array_equal

from tests.unit.readers.surface_files import dektak, gocator, lines, x3p
from varisource.readers import ReadOptions, read

reusing_the_folder = settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
NAN = np.nan
grids = arrays(
    float,
    st.tuples(st.integers(2, 5), st.integers(2, 5)),
    elements=st.floats(-30, 30, width=32) | st.just(NAN),
).filter(lambda z: np.isfinite(z).any())
BARE = "1.5,2.5,1.0,3.5\n2.0,1.5,,2.5\n,,,\n1.0,3.0,2.0,2.5\n"
Z = [[1.5, 2.5, 1, 3.5], [2, 1.5, NAN, 2.5], [NAN] * 4, [1, 3, 2, 2.5]]


@reusing_the_folder
@given(grids, st.sampled_from(["gocator", "gwyddion", "x3p", "inline x3p"]))
def test_a_height_map_comes_back_as_written(read_text, z, form):
    rows, columns = z.shape
    stated = f"# Width: {columns / 2} mm\n# Height: {rows} mm\n# Value units: mm\n"
    name, content = {
        "gocator": ("a.csv", gocator(z)),
        "gwyddion": ("a.txt", stated.encode() + lines(z, "\t")),
        "x3p": ("a.x3p", x3p(z.astype("<f4").tobytes(), columns, rows)),
        "inline x3p": ("a.x3p", x3p(["" if np.isnan(v) else v for v in z.flat], columns, rows)),
    }[form]
    (grid,) = read_text(content, name)[0].views
    assert_array_equal(grid.z, z)
    assert_allclose(grid.x, np.arange(columns) / 2)
    assert grid.metres == (1 if "x3p" in form else 0.001)


def test_a_bare_table_is_profiles_until_an_option_says_otherwise(read_text):
    profiles = read_text(BARE)
    assert (profiles.kind, len(profiles)) == ("profile", 3)
    assert "--layout grid" in profiles.describe()[-1]
    (grid,) = read_text(BARE, layout="grid")[0].views
    assert_array_equal(grid.z, Z)
    assert grid.x is None


@pytest.mark.parametrize(
    "text",
    [
        "0,0.5,1,1.5\n" + BARE,
        "line,0,0.5,1,1.5\n" + "".join(f"L{i},{row}\n" for i, row in enumerate(BARE.split())),
        "profile_id,x,z\n"
        + "".join(f"{i},{j / 2},{v}\n" for i, row in enumerate(Z) for j, v in enumerate(row)),
    ],
)
def test_a_stack_of_lines_makes_a_height_map(read_text, text):
    (scan,) = read_text(text, y_step=0.25)
    assert scan.part_id == "table"
    assert_array_equal(scan.views[0].z, Z)
    assert_array_equal(scan.views[0].points()[3, 1], [0.5, 0.75, 3])


def test_lines_that_share_an_id_are_one_parts(read_text):
    text = "part_id,lot,0,1,2\na,7,1,5,2\na,7,2,6,2\nb,8,3,7,2\nb,8,4,8,2\n"
    a, b = read_text(text, y_step=1)
    assert (a.part_id, b.part_id, b.tags) == ("a", "b", {"lot": 8})
    assert b.views[0].z.tolist() == [[3, 7, 2], [4, 8, 2]]


def test_lines_with_their_own_positions_are_not_resampled(read_text):
    text = "profile_id,x,z\n1,0,5\n1,1,6\n2,0.25,7\n2,1.25,8\n"
    (cloud,) = read_text(text, y_step=2)[0].views
    assert cloud.xyz.tolist() == [[0, 0, 5], [1, 0, 6], [0.25, 2, 7], [1.25, 2, 8]]


def test_a_corner_marks_positions_and_falling_ones_are_turned(read_text):
    (grid,) = read_text("Y\\X;0;0,5\n2;1;-99,9999\n1;3;4\n")[0].views
    assert_array_equal(grid.z, [[3, 4], [1, NAN]])
    assert grid.y.tolist() == [1, 2]


def test_an_array_can_be_a_height_map(tmp_path):
    np.save(tmp_path / "a.npy", np.float32(Z))
    (grid,) = read(tmp_path / "a.npy", ReadOptions(layout="grid"))[0].views
    assert_array_equal(grid.z, np.float32(Z), strict=True)


def test_each_frame_of_a_gocator_recording_is_a_part(read_text):
    one = gocator(np.array(Z)) + b"\n"
    block = one[one.index(b"Part") :]
    reading = read_text(one + block.replace(b"Part", b"PartIntensity") + block)
    assert [scan.part_id for scan in reading] == ["table-1", "table-2"]


def test_x3p_counts_are_masked_and_then_scaled(read_text):
    axis = "<DataType>I</DataType><Increment>0.5</Increment><Offset>10</Offset>"
    content = x3p(np.array([2, -32768, 4, 6], "<i2").tobytes(), 2, 2, axis, valid=bytes([0b0111]))
    assert_array_equal(read_text(content, "a.x3p")[0].views[0].z, [[11, NAN], [12, NAN]])


@pytest.mark.parametrize(
    ("name", "content", "options", "message"),
    [
        ("a.csv", BARE, {"y_step": 1}, "Pass --x-step"),
        ("a.csv", "1,5,2\n2,6\n3,7,1\n", {"layout": "grid"}, "row 2: has 2 of 3 cells"),
        ("a.csv", "nan,nan\n-32768,-32768\n", {"layout": "grid"}, "empty height map"),
        ("a.txt", "# Width: 1 mm\n# Height: 1 mm\n# Value units: V\n1 2\n3 4\n", {}, "no length"),
        ("a.txt", "# Width: 1 mm\n# Height: 1 mm\n1 2\n3 4\n", {}, "--length-unit"),
        ("a.csv", gocator(np.array(Z), rows=3), {}, "counts 3 rows, but has 4"),
        ("a.x3p", x3p(bytes(16), 2, 3), {}, "has 16 bytes"),
        ("a.x3p", x3p(bytes(32), 2, 3), {}, "has 32 bytes"),
        ("a.x3p", x3p([1, 2, 3], 2, 2), {}, "lists 3 points, not 4"),
        ("a.csv", dektak(range(20)).split(b"10.0,")[0], {}, "end at 9 of a length of 20"),
    ],
    ids=range(10),
)
def test_a_bad_export_is_refused_with_its_cause(refusal, name, content, options, message):
    assert message in refusal(content, name, **options)


@reusing_the_folder
@given(st.lists(st.floats(-30, 30, width=32), min_size=3, max_size=9), st.booleans())
def test_a_stylus_export_is_a_profile(read_text, z, as_x3p):
    name, content = ("a.x3p", x3p(z, len(z), 1, feature="PRF")) if as_x3p else ("a.csv", dektak(z))
    reading, scale = read_text(content, name), 1000 if as_x3p else 1
    assert (reading.kind, reading[0].z.tolist()) == ("profile", [v * scale for v in z])


def test_a_wheel_that_doubles_back_keeps_its_order(read_text):
    (scan,) = read_text('MINIPROF 2020\n" 32.5 37.1\n\n0 0\n3 4\n0 8\n6 0\n', "a.whl")
    assert (scan.x.tolist(), scan.z.tolist()) == ([0, 5, 10, 20], [0, 4, 8, 0])


def test_a_grid_whose_only_row_has_no_ending_may_be_cut_off(refusal):
    assert "last line has no ending" in refusal("x,z\n0.5,2.5", layout="grid")
