import struct

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose, assert_array_equal

from tests.unit.readers.surface_files import PCD_FORMS, PLY_FORMS, XYZ, lines, pcd, ply, stl
from varisource import RecipeOptions
from varisource.errors import ReadError
from varisource.prepare.surfaces.fusing import Fuser
from varisource.readers import read, read_mesh

reusing_the_folder = settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
clouds = arrays(
    np.float32, st.tuples(st.integers(1, 9), st.just(3)), elements=st.floats(1, 30, width=32)
)
WRITERS = [("a.ply", ply, form) for form in PLY_FORMS] + [
    ("a.pcd", pcd, form) for form in PCD_FORMS
]


def view(reading):
    assert reading.kind == "surface"
    ((only,),) = (scan.views for scan in reading)
    return only


@reusing_the_folder
@given(clouds, st.sampled_from(WRITERS))
def test_a_cloud_comes_back_as_written(read_text, xyz, writer):
    name, write, form = writer
    assert_array_equal(view(read_text(write(xyz, form), name)).xyz.astype(np.float32), xyz)


@reusing_the_folder
@given(clouds, st.sampled_from(" ,;\t"), st.booleans())
def test_a_cloud_in_plain_text_comes_back_as_written(read_text, xyz, separator, counted):
    text = lines([[len(xyz)]] * counted + [(*point, 255) for point in xyz], separator)
    cloud = view(read_text(text, "a.pts" if counted else "a.xyz", decimal="point"))
    assert_array_equal(cloud.xyz.astype(np.float32), xyz)


@reusing_the_folder
@given(
    st.lists(st.lists(st.integers(0, 11), min_size=3, max_size=5), min_size=1, max_size=5),
    st.sampled_from(PLY_FORMS),
)
def test_faces_of_any_size_become_triangles(read_text, faces, form):
    fans = [[face[0], *face[i : i + 2]] for face in faces for i in range(1, len(face) - 1)]
    assert sorted(view(read_text(ply(XYZ, form, faces), "a.ply")).faces.tolist()) == sorted(fans)


@reusing_the_folder
@given(
    st.lists(st.lists(st.integers(0, 9), max_size=3), min_size=24, max_size=24),
    st.sampled_from(PLY_FORMS),
)
def test_lists_in_a_vertex_are_passed_over(read_text, lists, form):
    kinds = ["list uchar short views", "float x", "float y", "list int float weights", "float z"]
    head = f"ply\nformat {form} 1.0\nelement vertex 12\n"
    content = (head + "".join(f"property {kind}\n" for kind in kinds) + "end_header\n").encode()
    for (x, y, z), views, weights in zip(XYZ, lists[:12], lists[12:], strict=True):
        row = len(views), *views, x, y, len(weights), *weights, z
        code = f"{'<' if 'little' in form else '>'}B{len(views)}h2fi{len(weights)}ff"
        content += lines([row]) if form == "ascii" else struct.pack(code, *row)
    assert_array_equal(view(read_text(content, "a.ply")).xyz, XYZ)


@pytest.mark.parametrize(("old", "new"), [(b"\n7 ", b"\n7 \n"), (b".", b","), (b" ", b" \t")])
def test_a_vertex_may_take_two_lines_or_decimal_commas(read_text, old, new):
    mesh = view(read_text(ply(faces=[(0, 1, 2)]).replace(old, new), "a.ply"))
    assert (mesh.xyz.tolist(), mesh.faces.tolist()) == (XYZ.tolist(), [[0, 1, 2]])


@pytest.mark.parametrize("word", ["-nan(ind)", "nan(snan)", "-nan", "-1.#IND00", "1.#QNAN"])
@pytest.mark.parametrize(("name", "write"), [("a.ply", ply), ("a.pcd", pcd), ("a.xyz", lines)])
def test_cs_words_for_no_number_are_no_reading(read_text, name, write, word):
    xyz = XYZ.copy()
    xyz[[0, 5]] = np.nan
    content = write(xyz).replace(b"nan", word.encode())
    assert_array_equal(view(read_text(content, name)).xyz, xyz)


@pytest.mark.parametrize(
    "above",
    ["12\nthe top side\n", "12\nlot 7 2024\n", "Lot 7\n12\nx y z\n", "//X Y Z\n12\n", "12\n2024\n"],
)
def test_a_count_and_titles_come_in_any_order(read_text, above):
    assert_array_equal(view(read_text(above.encode() + lines(XYZ), "a.xyz")).xyz, XYZ)


@pytest.mark.parametrize(("name", "write", "form"), WRITERS)
def test_float32_stays_float32(read_text, name, write, form):
    assert view(read_text(write(XYZ, form), name)).xyz.dtype == np.float32


def test_a_cloud_far_from_the_origin_keeps_its_digits(read_text):
    xyz = XYZ.astype(float) + 5e6
    assert_array_equal(view(read_text(lines(xyz), "a.xyz")).xyz, xyz)


@pytest.mark.parametrize("form", PCD_FORMS)
def test_an_organised_cloud_keeps_its_grid_with_a_mask(read_text, form):
    xyz = XYZ.copy()
    xyz[1, 0], xyz[2, 2], xyz[3, 2], xyz[4:6] = np.nan, np.inf, -999.999, 0
    cloud = view(read_text(pcd(xyz, form, rows=3), "a.pcd"))
    xyz[1:6] = np.nan
    assert_array_equal(cloud.xyz, xyz.reshape(3, 4, 3))


def seen_from(viewpoint):
    return pcd([[1, 0, 0], [0, 2, 3]]).replace(b"POINTS", f"VIEWPOINT {viewpoint}\nPOINTS".encode())


def test_a_pcds_viewpoint_turns_its_points_and_then_shifts_them(read_text):
    [scan] = read_text(seen_from("10 20 30 0.707107 0 0 0.707107"), "a.pcd", length_unit="m")
    placed = Fuser(RecipeOptions(), "mm").raw(scan)
    assert_allclose(placed, [[10e3, 21e3, 30e3], [8e3, 20e3, 33e3]])
    assert view(read_text(seen_from("0 0 0 1 0 0 0"), "a.pcd")).pose is None


@pytest.mark.parametrize(
    "viewpoint", ["", "0 0 0", "0 0 0 0 0 0 0", "nan 0 0 1 0 0 0", "0 0 0 inf 0 0 0"]
)
def test_a_damaged_viewpoint_is_refused(refusal, viewpoint):
    assert "VIEWPOINT" in refusal(seen_from(viewpoint), "a.pcd")


def test_pcls_padding_after_the_points_is_no_data(read_text, refusal):
    def padded(content):
        return content + bytes(4096 - content.index(b"binary\n") - 7)

    assert_array_equal(view(read_text(padded(pcd(form="binary")), "a.pcd")).xyz, XYZ)
    assert "header is wrong" in refusal(padded(pcd(form="binary", count=13)), "a.pcd")


@pytest.mark.parametrize(("name", "write", "form"), WRITERS)
@pytest.mark.parametrize("count", [11, 13, 20_000_000, 10**15])
def test_a_header_that_lies_about_its_count_is_refused(refusal, name, write, form, count):
    message = refusal(write(XYZ, form, count=count), name)
    assert "header" in message or "over the limit" in message


@pytest.mark.parametrize(("name", "write", "form"), WRITERS)
def test_an_empty_cloud_is_refused(refusal, name, write, form):
    assert "empty cloud" in refusal(write(XYZ[:0], form), name)
    assert "empty cloud" in refusal(write(XYZ * np.nan, form), name)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.pts", b"11\n" + lines(XYZ), "counts 11 points, but 12 follow"),
        ("a.pts", b"13\n" + lines(XYZ), "counts 13 points, but 12 follow"),
        ("a.pts", b"0\n", "empty cloud"),
        ("a.xyz", b"x y z\n", "empty cloud"),
        ("a.xyz", b"1 2 3\n4 5 6\nsensor timed out\n7 8 9\n", "row 3, column 1: 'sensor' is not"),
        ("a.xyz", b"#DIV/0!,2.5,3\n4,5,6\n", "row 1, column 1"),
        ("a.xyz", b"1 2 3\n4 5\n7 8 9\n", "row 2: has 2 of 3 cells"),
        ("a.xyz", b"1 2 3\n4 5 6 7 8 9\n7 8 9\n", "row 2: has more"),
        ("a.xyz", b"1.25 2.25 3.25\n" * 3 + b"1.25 2.25 3.2", "last number may be cut off"),
        ("a.csv", b"x,y,z\n1,2,3.5\n2,3,4.25\n3,4,5.1", "last number may be cut off"),
        ("a.csv", b"x [mm],y [mm],z [um]\n1,2,3\n2,3,4\n", "different units"),
        ("a.ply", ply().replace(b"\n7 ", b"\n7 a", 1), "line 11: holds text"),
        ("a.ply", ply().replace(b"\n7 ", b"\n", 1) + b"7\n", "vertex 1: has the wrong number"),
        ("a.pcd", pcd().replace(b"\n7 ", b"\n", 2), "point 1: needs 4 values and has 3"),
        ("a.xyz", b"13\nthe top side\n" + lines(XYZ), "counts 13 points, but 12 follow"),
        ("a.ply", ply(faces=[(0, 1, 12)]), "a vertex that is not there"),
        ("a.ply", ply().replace(b"float z", b"float w"), "must have x, y and z"),
    ],
)
def test_a_bad_cloud_is_refused_with_its_cause(refusal, name, content, message):
    assert message in refusal(content, name)


def test_a_long_text_is_read_in_blocks_and_a_fault_keeps_its_line(read_text, refusal, monkeypatch):
    monkeypatch.setattr("varisource.readers.ascii_rows._BLOCK", 50)
    content = ply().replace(b"\n", b"\r\n")
    assert_array_equal(view(read_text(content, "a.ply")).xyz, XYZ)
    assert "line 22: holds text" in refusal(content[:-2] + b"mm\r\n", "a.ply")


def test_a_last_line_with_no_ending_is_whole_if_its_decimals_show_it(read_text):
    assert view(read_text("1.00 2.00 3.25\n" * 3 + "1.00 2.00 3.50", "a.xyz")).xyz[-1, 2] == 3.5


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.csv", "Z [mm];X [mm];Y [mm]\n3,5;1;2\n6;4;5\n"),
        ("a.xyz", "Scan of lot A\n// X [mm] Y [mm] Z [mm]\n1 2 3.5\n\n4 5 6\n"),
    ],
)
def test_named_columns_give_a_cloud_and_its_unit(read_text, name, text):
    cloud = view(read_text(text, name))
    assert (cloud.xyz.tolist(), cloud.metres) == ([[1, 2, 3.5], [4, 5, 6]], 0.001)


def test_a_steady_y_leaves_a_table_a_profile(read_text):
    assert read_text("x,y,z\n0,5,1\n1,5,2\n")[0].z.tolist() == [1, 2]


def test_a_clouds_unit_is_only_what_is_stated(read_text):
    assert view(read_text(pcd(), "a.pcd")).metres is None
    assert view(read_text(pcd(), "a.pcd", length_unit="µm")).metres == 1e-6


@pytest.mark.parametrize("text", [True, False])
def test_a_mesh_shares_its_corners(tmp_path, text):
    triangles = XYZ[[[0, 1, 2], [2, 1, 3]]]
    (tmp_path / "cad.STL").write_bytes(stl(triangles, text))
    mesh = read_mesh(tmp_path / "cad.STL")
    assert len(mesh.xyz) == 4
    assert_allclose(mesh.xyz[mesh.faces], triangles)


def test_a_nominal_shape_needs_faces(tmp_path):
    (tmp_path / "a.ply").write_bytes(ply())
    with pytest.raises(ReadError, match="no faces"):
        read_mesh(tmp_path / "a.ply")
    with pytest.raises(ReadError, match="no such file"):
        read_mesh(tmp_path / "b.ply")


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("q.csv", b"x,z\n0,1\n1,2\n", "holds a profile, but p2.pcd holds a surface"),
        ("q.stl", stl(XYZ[None, :3], False), "has the layout mesh"),
    ],
)
def test_a_folder_of_clouds_mixes_with_nothing_else(tmp_path, name, content, message):
    (tmp_path / "p10.ply").write_bytes(ply())
    (tmp_path / "p2.pcd").write_bytes(pcd())
    assert [scan.part_id for scan in read(tmp_path)] == ["p2", "p10"]
    (tmp_path / name).write_bytes(content)
    with pytest.raises(ReadError, match=message):
        read(tmp_path)
