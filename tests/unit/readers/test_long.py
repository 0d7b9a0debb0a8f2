import numpy as np
import pytest
from numpy.testing import assert_array_equal


def points(reading):
    return [(scan.part_id, scan.x.tolist(), scan.z.tolist()) for scan in reading]


@pytest.mark.parametrize(
    "header",
    [
        "part,x,z\n",
        "Serial,Position [mm],Height [mm]\n",
        "unit,time,kraft\n",
        "teil,weg,kraft\n",
        "",
    ],
)
def test_rows_are_grouped_by_part_and_sorted_by_position(read_text, header):
    reading = read_text(header + "b,1,0.2\na,0,0.3\nb,0,0.1\na,2,0.4\n")
    assert points(reading) == [("b", [0, 1], [0.1, 0.2]), ("a", [0, 2], [0.3, 0.4])]


def test_steady_columns_are_tags_and_changing_ones_are_left_out(read_text):
    text = "part,cavity,x,z,intensity\n01,3,0,1,200\n01,,1,,201\n02,4,0,3,200\n02,4,1,4,190\n"
    reading = read_text(text)
    assert [(s.part_id, s.tags) for s in reading] == [("01", {"cavity": 3}), ("02", {"cavity": 4})]
    assert_array_equal(reading[0].z, [1, np.nan])
    assert "columns left out: intensity" in reading.describe()


def test_a_numeric_tag_is_not_taken_for_x(read_text):
    reading = read_text("part,cavity,z\na,1,0.5\na,1,0.7\nb,2,0.6\nb,2,0.8\n")
    assert (reading[1].x, reading[1].z.tolist(), reading[1].tags) == (
        None,
        [0.6, 0.8],
        {"cavity": 2},
    )


@pytest.mark.parametrize("repeat", [True, False])
def test_a_part_may_be_scanned_again(read_text, repeat):
    rows = [
        f"a,{f'2024-03-0{day} 10:00' if repeat or not x else ''},{x},{day + x}"
        for day in (1, 2)
        for x in (0, 1)
    ]
    reading = read_text("\n".join(["part,measured_at,x,z", *rows]))
    assert points(reading) == [("a", [0, 1], [1, 2]), ("a", [0, 1], [2, 3])]
    assert [scan.measured_at.day for scan in reading] == [1, 2]


def test_a_time_per_point_does_not_split_a_scan(read_text, refusal):
    header = "part,timestamp,x,z\n"
    rows = "".join(f"a,2024-03-01 10:00:0{x // 2},{x},{x}\n" for x in range(4))
    assert points(read_text(header + rows)) == [("a", [0, 1, 2, 3], [0, 1, 2, 3])]
    assert "changes within a scan" in refusal(header + rows + rows.replace("10:", "11:"))


@pytest.mark.parametrize(
    "text",
    [
        "0,1.5\n0.5,2.5\n1,2\n",
        "1,2\n0.5,2.5\n0,1.5\n",
        "x,z\n0.5,2.5\n0,1.5\n1,2\n",
        "x,z\n-,-\n0,1.5\n0.5,2.5\n1,2\n",
        "Part,A17\nDate,2024-03-01\nx,z\n0,1.5\n0.5,2.5\n1,2\n",
        "z,x\n1.5,0\n2.5,0.5\n2,1\n",
        "Weg;Kraft\nmm;N\n0;1,5\n0,5;2,5\n1;2\n",
        "# x z\n  0.0   1.5\n  0.5   2.5\n  1.0   2.0\n",
        "Operator,Kim\nSpeed,5\n\nX (mm),Z (mm)\n0,1.5\n0.5,2.5\n1,2\n",
    ],
)
def test_two_columns_are_one_part_named_after_its_file(read_text, text):
    assert points(read_text(text, "A.17.txt")) == [("A.17", [0, 0.5, 1], [1.5, 2.5, 2])]


def test_a_dropout_in_the_first_row_is_not_a_title(read_text):
    assert_array_equal(read_text("0,\n1,2\n2,3\n3,4\n")[0].z, [np.nan, 2, 3, 4])


def test_one_column_is_one_part_with_no_positions(read_text):
    (scan,) = read_text("0.5\n0.7\n0.6\n")
    assert (scan.x, scan.z.tolist()) == (None, [0.5, 0.7, 0.6])


def test_three_bare_columns_of_numbers_need_a_layout(read_text, refusal):
    text = "7,0,0.5\n7,1,0.6\n8,0,0.7\n8,1,0.8\n"
    assert "--layout long" in refusal(text)
    assert points(read_text(text, layout="long"))[1] == ("8", [0, 1], [0.7, 0.8])


def test_columns_can_be_named(read_text):
    text = "k,u,v,w\n1,0,5,7\n1,1,6,8\n"
    reading = read_text(text, id_column="k", x_column="u", sample_columns=("w",))
    assert points(reading) == [("1", [0, 1], [7, 8])]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("part,x,z\na,0,1\na,1,2\na,0,3\n", "row 4, column 2 ('x'): repeats the position in row 2"),
        ("part,x,z\na,0,1\na,,2\na,2,3\n", "row 3, column 2 ('x'): has no position"),
        ("part,x,z\na,0,1\n,1,2\n", "row 3, column 1 ('part'): has no part id"),
        ("part,x,z\na,0,1\na,2\na,3,1\n", "row 3: has 2 of the table's 3 cells"),
        ("part,x,z\na,0,1\na,1,high\n", "row 3, column 3 ('z'): 'high' is not a number"),
        ("part,x,z\na,0,1\nb,1,2\n", "no scan has more than one point"),
        ("part,cavity,x\na,1,0\na,1,1\n", "can't tell which columns are x and z"),
        ("part,x,y,z\na,0,0,1\na,1,1,2\na,2,0,3\n", "point cloud"),
        ("0.5,1\n0.1,2\n0.7,3\n", "--layout xz"),
    ],
)
def test_a_bad_table_is_refused_with_its_place_and_cause(refusal, text, message):
    assert message in refusal(text)
