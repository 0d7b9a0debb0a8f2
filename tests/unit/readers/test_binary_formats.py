import io
from datetime import UTC, datetime

import numpy as np
import openpyxl
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

WHEN = datetime(2024, 2, 1, 14, 5)
ROWS = [
    ["part_id", "measured_at", "cavity", 0, 0.5, 1],
    [1596334, WHEN, 1, 0.25, 1.234, 2],
    ["007", 45323.5, 2, "0.5", 1.5, None],
]


def saved(save, *arguments, **more):
    buffer = io.BytesIO()
    save(buffer, *arguments, **more)
    return buffer.getvalue()


def workbook(**sheets):
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    return saved(book.save)


def test_a_sheet_is_found_beside_notes_and_under_a_title(read_text):
    content = workbook(notes=[["Measured by the night shift"]], data=[["Line 3"], [], *ROWS])
    a, b = read_text(content, "t.xlsx")
    assert (a.part_id, a.measured_at, a.tags) == ("1596334", WHEN, {"cavity": 1})
    assert (a.x.tolist(), a.z.tolist()) == ([0, 0.5, 1], [0.25, 1.234, 2])
    assert (b.part_id, b.measured_at, b.z.tolist()) == ("007", datetime(2024, 2, 1, 12), [0.5, 1.5])


def test_typed_decimal_commas_do_not_change_real_numbers(read_text):
    content = workbook(data=[["id", "z1", "z2"], ["a", "0,5", 1.234]])
    assert read_text(content, "t.xlsx")[0].z.tolist() == [0.5, 1.234]


def test_two_sheets_of_parts_need_an_option(read_text, refusal):
    content = workbook(monday=ROWS, tuesday=ROWS[:2])
    assert "monday, tuesday. Choose one with --sheet" in refusal(content, "t.xlsx")
    assert len(read_text(content, "t.xlsx", sheet="tuesday")) == 1
    assert "no sheet 'friday'" in refusal(content, "t.xlsx", sheet="friday")


def test_text_in_a_sheet_names_the_sheets_row(refusal):
    content = workbook(data=[[], *ROWS, ["c", WHEN, 1, 0.5, "broken", 1]])
    assert "row 5, column 5 ('0.5'): 'broken'" in refusal(content, "t.xlsx")


def test_a_stray_cell_far_away_is_refused_before_loading(refusal):
    book = openpyxl.Workbook()
    book.active["A1"] = book.active["XFD1048576"] = 1
    assert "over the limit" in refusal(saved(book.save), "t.xlsx")


def test_parquet_keeps_ids_zones_and_short_curves(read_text):
    frame = pd.DataFrame(
        {
            "part_id": [2**60 + 1, 2],
            "measured_at": [WHEN.replace(tzinfo=UTC)] * 2,
            "lot": pd.Categorical(["A", None]),
            "z1": np.float32([0.5, -999.999]),
            "z2": [1, 2],
            "z3": [0.25, None],
        },
        index=[5, 3],
    )
    a, b = read_text(saved(frame.to_parquet), "t.parquet")
    assert (a.part_id, a.measured_at) == (str(2**60 + 1), WHEN.replace(tzinfo=UTC))
    assert (a.tags, b.tags, a.z.tolist()) == ({"lot": "A"}, {}, [0.5, 1, 0.25])
    assert_array_equal(b.z, [np.nan, 2])


def test_a_bare_array_has_a_row_per_part(read_text):
    reading = read_text(saved(np.save, np.int16([[1, 2, 3], [4, -32768, 6]])), "t.npy")
    assert_array_equal([scan.z for scan in reading], [[1, 2, 3], [4, np.nan, 6]])
    assert reading[0].x is None
    assert reading[0].part_id != reading[1].part_id


def test_an_array_may_be_one_part(read_text, refusal):
    (scan,) = read_text(saved(np.save, [[0, 5], [1, 7], [2, 6]]), "p7.npy")
    assert (scan.part_id, scan.x.tolist(), scan.z.tolist()) == ("p7", [0, 1, 2], [5, 7, 6])
    assert read_text(saved(np.save, [5, 7, 6]), "p7.npy")[0].z.tolist() == [5, 7, 6]
    assert "--layout" in refusal(saved(np.save, [[3, 5], [1, 7], [2, 6]]), "p7.npy")


def test_a_stroke_and_its_return_keep_their_order(read_text):
    stroke = np.column_stack([[0, 1, 2, 3, 4, 5, 4, 3, 2, 1, 0], [0, 2, 4, 6, 8, 9, 4, 2, 1, 0, 0]])
    for content in saved(np.save, stroke), saved(np.savez, x=stroke[:, 0], z=stroke[:, 1]):
        (scan,) = read_text(content, "t.npz")
        assert_array_equal([scan.x, scan.z], stroke.T)


def test_an_array_of_rows_columns_and_three_floats_is_an_organised_cloud(read_text):
    xyz = np.arange(1, 25, dtype=np.float32).reshape(2, 4, 3)
    assert_array_equal(read_text(saved(np.save, xyz), "t.npy")[0].views[0].xyz, xyz, strict=True)


def test_an_array_of_points_is_not_taken_for_many_parts(read_text, refusal):
    random = np.random.default_rng(0)
    xyz, colours = random.uniform(1, 9, (40, 3)), random.integers(0, 256, (40, 3))
    assert "--layout cloud or --layout wide" in refusal(saved(np.save, xyz), "t.npy")
    assert len(read_text(saved(np.save, xyz), "t.npy", layout="wide")) == 40
    for layout in (None, "cloud"):
        (scan,) = read_text(saved(np.save, np.hstack([xyz, colours])), "t.npy", layout=layout)
        assert_allclose(scan.views[0].xyz, xyz, rtol=1e-6)


def test_named_arrays_give_positions_ids_times_and_tags(read_text):
    content = saved(
        np.savez,
        z=[[1, 2, 3], [4, 5, 6]],
        x=[2, 1, 0],
        part_id=["a", "007"],
        measured_at=np.array([WHEN, WHEN], "datetime64[s]"),
        cavity=[1, 2],
    )
    scan = read_text(content, "t.npz")[1]
    assert (scan.x.tolist(), scan.z.tolist()) == ([0, 1, 2], [6, 5, 4])
    assert (scan.part_id, scan.measured_at, scan.tags) == ("007", WHEN, {"cavity": 2})


def test_several_arrays_need_an_option(read_text, refusal):
    content = saved(np.savez, train=np.ones((4, 3)), test=np.ones((2, 3)))
    assert "--sheet" in refusal(content, "t.npz")
    assert len(read_text(content, "t.npz", sheet="test")) == 2


@pytest.mark.parametrize(("save", "name"), [(np.save, "t.npy"), (np.savez, "t.npz")])
def test_pickles_are_never_loaded(refusal, save, name):
    ragged = np.array([[1.0], [1.0, 2.0]], dtype=object)
    assert "pickles are never loaded" in refusal(saved(save, ragged), name)


@pytest.mark.parametrize("array", [np.ones((2, 2, 2)), np.ones((2, 3), complex), np.ones((0, 3))])
def test_an_array_of_another_shape_or_type_is_refused(refusal, array):
    assert "must hold real numbers of shape" in refusal(saved(np.save, array), "t.npy")


WHOLE = {
    "t.npy": saved(np.save, np.ones((9, 9))),
    "t.npz": saved(np.savez, np.ones((9, 9))),
    "t.xlsx": workbook(data=ROWS),
    "t.parquet": saved(pd.DataFrame({"z1": [1.0], "z2": [2.0]}).to_parquet),
}


@pytest.mark.parametrize("name", WHOLE)
def test_a_cut_off_or_misnamed_file_is_refused(refusal, name):
    assert "damaged" in refusal(WHOLE[name][:-40], name)
    assert "damaged" in refusal("id,z1,z2\na,1,2\n", name)


def test_parquet_text_that_is_not_utf_8_is_refused(refusal):
    content = saved(
        pd.DataFrame({"id": ["first"], "z1": 1.0, "z2": 2.0}).to_parquet, compression=None
    )
    assert "damaged" in refusal(content.replace(b"first", b"fi\x80st"), "t.parquet")


@pytest.mark.parametrize("name", ["t.npz", "t.xlsx"])
def test_a_zip_of_an_unknown_version_is_refused(refusal, name):
    at = WHOLE[name].index(b"PK\x01\x02") + 6
    assert "damaged" in refusal(WHOLE[name][:at] + b"\x79" + WHOLE[name][at + 1 :], name)
