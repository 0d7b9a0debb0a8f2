"""Instruments' text exports: what their headers state, and what stands around their readings."""

from datetime import datetime

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from varisource.errors import ReadError
from varisource.readers import read

reusing_the_folder = settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
RNG = np.random.default_rng(0)
MAP = RNG.uniform(1, 2, (5, 8)).round(4)
MAP[0], MAP[:, -1], MAP[2, 3] = np.nan, np.nan, np.nan
TRACE = RNG.normal(0, 1, 60).round(4)
TIME = datetime(2024, 1, 15, 10, 30)
styles = st.sampled_from([(",", "."), ("\t", "."), (";", ","), ("\t", ",")])


def written(rows, separator=",", mark=".", missing=""):
    def cell(value):
        if not isinstance(value, float):
            return str(value)
        return missing if np.isnan(value) else f"{value:.4f}".replace(".", mark)

    return "".join(separator.join(map(cell, row)) + "\r\n" for row in rows)


def microscope(labels, z=MAP, *style):
    values = [[TIME], ["VK-X"], [2.5, "µm"], [8], [5], ["µm"], []]
    head = [[label, *value] for label, value in zip(labels, values, strict=True)]
    return written([*head, *z], *style)


ENGLISH = "Measured date", "Model", "XY Calibration", "Horizontal", "Vertical", "Unit", "Height"
GERMAN = "Messdatum", "Modell", "XY-Kalibrierung", "Horizontal", "Vertikal", "Einheit", "Höhe"
JAPANESE = "測定日時", "機種", "XYキャリブレーション", "横", "縦", "単位", "高さ"
ISO = (
    "aISO-1.0\nCreateDate = 150120241030\nNumPoints = 8\nNumProfiles = 5\nXscale = 2.5E-6\n"
    "Yscale = 2.5E-6\nZscale = 1E-6\n*\n"
    + written(MAP.reshape(4, 10), " ", missing="BAD")
    + "*\nOperator = Kim\n*\n"
)
WYKO = (
    "Wyko ASCII Data File Format 0\t0\t1\nX Size\t8\nY Size\t5\nBlock Name\tType\tLength\tValue\n"
    "Pixel_size\t7\t4\t0.0025\nWavelength\t7\t4\t2000\nMult\t7\t4\t2\nRAW_DATA\t3\t160\t\n"
)
POINTS = [[i, j, MAP[j, i]] for i in range(8) for j in range(5)]
COUNTED = {
    "iso.sdf": ISO,
    "wyko.asc": WYKO + written(MAP.T, "\t", missing="Bad") + "Intensity\t3\t160\t\n1\t2\n",
    "wyko by point.asc": WYKO.replace("t 0", "t 1") + written(POINTS, "\t", missing="Bad"),
    "microscope.csv": microscope(ENGLISH),
}


def assert_is_the_map(reading):
    ((view,),) = (scan.views for scan in reading)
    micrometres = view.metres * 1e6
    assert_allclose(view.z * micrometres, MAP)
    assert_allclose(view.x * micrometres, 2.5 * np.arange(8))
    assert_allclose(view.y * micrometres, 2.5 * np.arange(5))


@reusing_the_folder
@given(st.sampled_from([ENGLISH, GERMAN, JAPANESE]), styles)
def test_a_microscopes_map_is_one_part_in_any_language(read_text, labels, style):
    reading = read_text(microscope(labels, MAP, *style))
    assert_is_the_map(reading)
    assert reading[0].measured_at == TIME


@pytest.mark.parametrize(
    "head",
    [
        "# Kanal: Z\n# Breite: 20,00 µm\n# Höhe: 12,5 µm\n# Einheiten: µm\n",
        "# Ширина: 0.02 mm\n# Высота: 12.5 um\n# Единицы измерения: um\n",
        "# 幅\uff1a 20 µm\n# 高さ\uff1a 12.5 µm\n# 値の単位\uff1a µm\n",
        "X pitch [µm] = 2.5\nY pitch [µm] = 2.5\nZ unit = µm\n",
    ],
)
@pytest.mark.parametrize("separator", [" ", "\t"])
def test_a_header_may_state_the_size_or_the_steps(read_text, head, separator):
    assert_is_the_map(read_text(head + written(MAP, separator, missing="nan")))


@pytest.mark.parametrize("name", COUNTED)
def test_a_counted_map_is_read_whole_or_not_at_all(read_text, name):
    text = COUNTED[name]
    assert_is_the_map(read_text(text, name))
    for size in range(text.index(f"{MAP[1, 0]:.4f}") + 40, len(text), 3):
        try:
            reading = read_text(text[:size], name)
        except ReadError:
            continue
        assert_is_the_map(reading)


def test_a_surface_data_file_of_one_line_is_a_profile_in_mm(read_text):
    (scan,) = read_text(ISO.replace("= 8", "= 40").replace("= 5", "= 1"), "a.sdf")
    assert_allclose([scan.x, scan.z], [np.arange(40) * 0.0025, MAP.ravel() / 1000])
    assert scan.measured_at == TIME


def test_a_label_in_another_unit_than_the_profiles_is_refused(read_text):
    reading = read_text(ISO.replace("= 8", "= 40").replace("= 5", "= 1"), "a.sdf")
    reading.check_units("mm", None)
    reading.check_units("", "mm")
    for unit, x_unit in ("µm", None), ("mm", "in"):
        with pytest.raises(ReadError, match=r"unit mm\.$"):
            reading.check_units(unit, x_unit)


def test_a_counted_map_may_label_its_rows_and_columns(read_text):
    rows = [["Line", *(f"POS = {n}" for n in range(8))], *([n, *z] for n, z in enumerate(MAP))]
    assert_is_the_map(read_text(microscope(ENGLISH, rows)))
    with pytest.raises(ReadError, match="counts 5 rows"):
        read_text(microscope(ENGLISH, rows[:-1]))
    assert len(read_text("Pixel size,9,um\nLine,2\nCavity,3\n" + written(rows))) == 5


def test_settings_above_profiles_make_no_map(read_text):
    head = "# Stroke: 10 mm\n# Diameter: 5 mm\nPoints,7\nParts,4\n"
    assert len(read_text(head + written(MAP[1:, :7]))) == 4
    assert len(read_text("XY Calibration,2.5,um\n" + written(enumerate(TRACE)))[0].z) == 60


def test_a_depth_frame_may_be_text(read_text):
    pixels = [[700, 0, 702, 65535], [703, 704, 705, 706]]
    (frame,) = read_text(written(pixels), intrinsics=(2, 2, 1, 1), depth_unit="mm")[0].views
    assert (frame.depth.tolist(), frame.valid.sum(), frame.metres) == (pixels, 6, 0.001)


def test_a_file_beside_a_profile_is_no_side_car(read_text, tmp_path):
    (tmp_path / "table.json").write_text("{ not JSON")
    assert_array_equal(read_text(written(enumerate(TRACE)))[0].z, TRACE)
    assert read_text("id,z1,z2,z3,z4\na,1,2,3,4\n")[0].part_id == "a"


XYZ = RNG.uniform([0, 0, 9], [50, 50, 10], (40, 3)).round(4)
NORMALS = XYZ / np.linalg.norm(XYZ, axis=1, keepdims=True)


@pytest.mark.parametrize(
    ("name", "more"),
    [
        ("a.txt", RNG.integers(0, 256, (40, 3)).tolist()),
        ("a.csv", NORMALS),
        ("a.asc", [[]] * 40),
    ],
)
def test_bare_points_are_a_cloud(read_text, name, more):
    text = written([[*point, *rest] for point, rest in zip(XYZ, more, strict=True)], " ")
    assert_allclose(read_text(text, name)[0].views[0].xyz, XYZ, rtol=1e-6)


@pytest.mark.parametrize(("name", "more"), [("a.txt", ""), ("a.asc", ""), ("a.txt", " 9 80 200")])
def test_a_title_of_three_words_under_a_count_names_no_columns(read_text, name, more):
    text = "40\nbracket top side\n" + written(XYZ, " ").replace("\r", more)
    assert_allclose(read_text(text, name)[0].views[0].xyz, XYZ, rtol=1e-6)


def test_paraviews_names_for_the_axes_make_a_cloud(read_text):
    text = "Points:0,Points:1,Points:2\n" + written(XYZ)
    assert_allclose(read_text(text)[0].views[0].xyz, XYZ, rtol=1e-6)


@pytest.mark.parametrize(
    "z",
    [
        list(range(79, 159)),
        [int(60 * 0.7**n) for n in range(80)],
        [int(4000 * 0.8**n) + 100 for n in range(80)],
    ],
)
def test_a_trace_that_starts_far_from_where_it_settles_has_no_count(read_text, z):
    assert read_text(written([each] for each in z))[0].z.tolist() == z


@pytest.mark.parametrize(
    "order",
    [np.r_[0:20, 23:60, 20:23], np.r_[30:60, 29:-1:-1], np.r_[0:60:2, 1:60:2]],
    ids=["three rows added last", "from the centre out", "two passes"],
)
def test_misplaced_rows_are_sorted(read_text, order):
    z = np.sin(np.arange(60) / 9).round(4)
    assert_array_equal(read_text(written([n / 8, z[n]] for n in order))[0].z, z)


def test_a_row_of_zeros_is_no_point_even_where_x_passes_zero(read_text):
    rows = [[(n - 30) / 8, 2 + np.sin(n / 9)] if n % 15 else [0, 0] for n in range(60)]
    assert len(read_text(written(rows))[0].z) == 56


@pytest.mark.parametrize(
    "head",
    [
        "4.0\n60\n",
        "Surfcom 1400\n4.0\n60\n",
        "60\n",
        "60\nLeft flank\n",
        "Length,4.0\n",
        "4.0 60\n",
    ],
)
def test_numbers_above_a_trace_are_no_readings(read_text, head):
    (scan,) = read_text(head + written(TRACE[:, None]), "a.tx1")
    assert_array_equal(scan.z, TRACE)
    assert_array_equal(
        scan.x, np.linspace(0, 4, 60) if "4.0 60" in head.replace("\n", " ") else None
    )


@pytest.mark.parametrize("head", ["60\n", "4.0\n60\nx,z\n", "x,z\n60\n", "60,\nLeft flank,\n"])
def test_a_count_above_two_columns_is_no_point(read_text, head):
    assert_array_equal(read_text(head + written(enumerate(TRACE)))[0].z, TRACE)


def test_a_trace_may_have_decimal_commas_and_a_closing_word(read_text):
    (scan,) = read_text("4,0\n60\n" + written(TRACE[:, None], mark=",") + "EOF\n", "a.tx1")
    assert_array_equal([scan.x, scan.z], [np.linspace(0, 4, 60), TRACE])


def test_a_whole_length_is_not_taken_for_the_count(read_text):
    assert read_text("25\n60\n" + written(TRACE[:, None]))[0].x[-1] == 25


def test_a_first_reading_may_equal_the_count_by_chance(read_text):
    z = [59, *RNG.integers(50, 70, 59).tolist()]
    assert read_text(written([each] for each in z))[0].z.tolist() == z


@pytest.mark.parametrize(
    "notes", [[["Ra 0.5 µm"], ["Rq 0.6 µm"]], [["Ra", 0.5, "µm"], ["Date", TIME], ["Rz", 2.0]]]
)
def test_results_beside_a_trace_do_not_make_each_point_a_part(read_text, notes):
    left = [[*row, *[""] * (4 - len(row))] for row in notes + [[]] * (60 - len(notes))]
    (scan,) = read_text(written([*row, n / 8, TRACE[n]] for n, row in enumerate(left)))
    assert_array_equal([scan.x, scan.z], [np.arange(60) / 8, TRACE])
    assert scan.measured_at == (TIME if len(notes) == 3 else None)


@pytest.mark.parametrize(
    ("head", "time"),
    [
        ("Date,2024-01-15\nTime,10:30:00\n", TIME),
        ("Datum;15.01.2024;10:30\n", TIME),
        ("Date,01/15/2024,10:30 AM\n", TIME),
        ("# 2024-01-15T10:30:00\n", TIME),
        ("Start: Mon Jan 15 10:30:00 2024\n", TIME),
        ("日時,2024年1月15日 10:30\n", TIME),
        ("Calibration date,2023-06-01\nOrdered,2023-12-01\nMeasured,2024/01/15 10:30\n", TIME),
        ("Date,20240115\nTime,10:30\n", TIME),
        ("Date 2024-01-15 Time 10:30\n", TIME),
        ("Exported,2024-01-15 10:30\n", None),
        ("Firmware: 2021-05-01\nDrawing date: 2019-05-01\n", None),
    ],
)
def test_the_time_in_a_header_block_is_the_scans(read_text, head, time):
    assert read_text(f"{head}x,z\n0,1.5\n1,2.5\n")[0].measured_at == time


def test_a_date_that_reads_two_ways_is_named_and_stops_nothing(read_text, tmp_path):
    text = "Date,01/02/2024\nx,z\n0,1\n1,2\n"
    assert read_text(text, "b.csv", day_first=True)[0].measured_at == datetime(2024, 2, 1)
    alone = read_text(text, "b.csv")
    assert (alone[0].measured_at, "--day-first" in alone.notes[-1]) == (None, True)
    read_text(text.replace("01/02", "12/31"), "a.csv")
    assert any("b.csv" in note and "--day-first" in note for note in read(tmp_path).notes)


def test_several_parts_take_a_headers_time_only_if_it_is_that_of_the_measurement(read_text):
    assert read_text(f"Date,{TIME}\npart,x,z\na,0,1\na,1,2\n")[0].measured_at == TIME
    table = "id,z1,z2\na,1,2\nb,3,4\n"
    assert [s.measured_at for s in read_text(f"Date,{TIME}\n{table}")] == [None, None]
    assert [s.measured_at for s in read_text(f"Measured,{TIME}\n{table}")] == [TIME, TIME]


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("4.0\n90\n" + written(TRACE[:, None]), {}, "row 2: seems to count 90 points, but 60"),
        ("X Size: 2 um\nY Size: 1 um\n" + written(MAP, " ", missing="nan"), {}, "--layout grid"),
        (microscope(ENGLISH, MAP[:4]), {}, "counts 5 rows, but has 4"),
        ("8 5\n" + written(MAP, " ", missing="nan"), {}, "--layout grid"),
        ("ncols 8\nnrows 5\n" + written(MAP, " ", missing="nan"), {}, "--layout grid"),
        (written(XYZ), {}, "--layout cloud"),
        (written(np.c_[XYZ, XYZ[:, 2]]), {}, "--layout cloud"),
        ("bISO-1.0\0\0", {}, "Export it as ASCII"),
        (ISO.replace("Xscale", "Scale"), {}, "no Xscale"),
        (ISO, {"layout": "wide"}, "--layout does not apply"),
        (ISO, {"id_column": "1"}, "--id-column does not apply"),
        (ISO, {"intrinsics": (2, 2, 1, 1)}, "--intrinsics does not apply"),
        ("x,y,z\n0,0,1\n1,1,2\n", {"x_step": 1}, "a cloud, to which --x-step does not apply"),
        ("id,z1,z2\na,1,2\n", {"x_step": 1}, "pass --layout grid"),
        ("id,z1,z2\na,1,2\n", {"depth_unit": "mm"}, "--depth-unit does not apply"),
        ("id,z1,z2\na,1,2\n", {"sheet": "DATA"}, "--sheet does not apply to .csv files"),
    ],
    ids=range(16),
)
def test_what_is_unclear_or_does_not_apply_names_its_cause(refusal, text, options, message):
    assert message in refusal(text, **options)
