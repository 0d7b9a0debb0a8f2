import numpy as np
import pytest
from numpy.testing import assert_array_equal

from varisource.readers import read

Z = [[0.5, 0.25, 0.75, 0.125], [0.625, 0.375, 0.875, 0.25], [0.75, 0.5, 0.625, 0.375]]


def table(header, *leads):
    leads = leads or [""] * 3
    rows = [lead + ",".join(map(str, z)) for lead, z in zip(leads, Z, strict=True)]
    return "\n".join([header, *rows] if header else rows) + "\n"


def heights(reading):
    return [scan.z.tolist() for scan in reading]


def test_numeric_tags_are_not_samples(read_text):
    text = table(
        "Part ID,cavity,temp1,temp2,z1,z2,z3,z4", *["a,1,20.5,21,", "b,2,,22,", "c,3,20,23,"]
    )
    reading = read_text(text)
    assert heights(reading) == Z
    assert [scan.part_id for scan in reading] == ["a", "b", "c"]
    assert reading[0].tags == {"cavity": 1, "temp1": 20.5, "temp2": 21}
    assert reading[1].tags == {"cavity": 2, "temp2": 22}
    assert "tags: cavity, temp1, temp2" in reading.describe()


@pytest.mark.parametrize(
    ("header", "x"),
    [
        ("0,0.5,1,1.5", [0, 0.5, 1, 1.5]),
        ("-2,-1,0,1", [-2, -1, 0, 1]),
        ("x_0.5,x_1,x_1.5,x_4", [0.5, 1, 1.5, 4]),
        ("x_-1,x_0,x_1,x_2", [-1, 0, 1, 2]),
        ("x0,x5,x10,x15", [0, 5, 10, 15]),
        ("0.5 mm,1 mm,1.5 mm,2 mm", [0.5, 1, 1.5, 2]),
        ("0.5mm,1mm,1.5mm,2mm", [0.5, 1, 1.5, 2]),
        ("t=1ms,t=2ms,t=3ms,t=4ms", [1, 2, 3, 4]),
        ("z1,z2,z3,z4", None),
        ("Z-001,Z-002,Z-003,Z-004", None),
        ("z.1,z.2,z.3,z.4", None),
        ("z1 (mm),z2 (mm),z3 (mm),z4 (mm)", None),
        ("z[0],z[1],z[2],z[3]", None),
        ("ch2_8,ch2_9,ch2_10,ch2_11", None),
        ("", None),
    ],
)
def test_headers_give_positions_or_only_an_order(read_text, header, x):
    reading = read_text(table(header))
    assert heights(reading) == Z
    assert (None if reading[0].x is None else reading[0].x.tolist()) == x


def test_columns_are_put_in_order_of_position(read_text):
    falling = read_text("id,3,2,1\na,0.3,0.2,0.1\nb,0.3,0.2,\n")
    assert [(s.x.tolist(), s.z.tolist()) for s in falling] == [
        ([1, 2, 3], [0.1, 0.2, 0.3]),
        ([2, 3], [0.2, 0.3]),
    ]
    assert heights(read_text("id,z10,z11,z9\na,2,3,1\n")) == [[1, 2, 3]]


def test_a_gap_in_the_numbering_is_a_dropout(read_text):
    assert_array_equal(read_text("id,z1,z2,z3,z5\na,1,2,3,5\n")[0].z, [1, 2, 3, np.nan, 5])


def test_trailing_empties_shorten_a_curve_and_others_are_dropouts(read_text):
    text = "id,0,1,2,3\na,1,,3,4\nb,1,2,,\n,,,,\nc,1,2\nd,,,,\ne,-999.999,n/a,3,NaN\n"
    a, b, c, d, e = read_text(text)
    assert_array_equal(a.z, [1, np.nan, 3, 4])
    assert b.z.tolist() == c.z.tolist() == [1, 2]
    assert b.x.tolist() == [0, 1]
    assert np.shares_memory(a.x, b.x)
    assert_array_equal(d.z, [np.nan] * 4)
    assert_array_equal(e.z, [np.nan, np.nan, 3, np.nan])


def test_a_first_part_with_no_readings_is_kept(read_text):
    for header in ("id,lot,z1,z2,z3", "id,lot,0,1,2", "name,lot,z1,z2,z3"):
        reading = read_text(f"{header}\na,L,,,\nb,L,3,1,2\nc,L,3,1,2\n")
        assert [scan.part_id for scan in reading] == ["a", "b", "c"]


def test_a_tag_that_reads_like_a_header_does_not_make_one(read_text):
    assert heights(read_text(table("state,z1,z2,z3,z4", "ID,", "WA,", "WA,"))) == Z


def test_ids_stay_as_written(read_text):
    reading = read_text(table("part_id,z1,z2,z3,z4", "007,", "NA,", "1e5,"))
    assert [scan.part_id for scan in reading] == ["007", "NA", "1e5"]


def test_missing_ids_come_from_the_rows_content(read_text):
    def ids(text, name):
        return [scan.part_id for scan in read_text(text, name)]

    first = ids(table("z1,z2,z3,z4"), "a.csv")
    assert len(set(first)) == 3
    assert ids(table("z1,z2,z3,z4"), "copy.csv") == first
    assert ids(table("z1,z2,z3,z4").rstrip() + "\n5,6,7,8\n", "a.csv")[:3] == first
    assert ids(table("z1,z2,z3,z4\n5,6,7,8"), "a.csv")[1:] == first
    assert len(set(ids("z1,z2,z3,z4\n5,6,7,8\n5,6,7,8\n", "a.csv")) - set(first)) == 2
    assert ids(table("id,z1,z2,z3,z4", "a,", ",", "c,"), "a.csv")[1] == first[1]


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (("1", "2", "NA"), [1, 2, None]),
        (("1", "2.5", ""), [1.0, 2.5, None]),
        (("1.0", "2.0", ""), [1, 2, None]),
        (('"12,345"', "1", "2"), ["12,345", "1", "2"]),
        (("1", "A", "NA"), ["1", "A", "NA"]),
        (("007", "12", "13"), ["007", "12", "13"]),
        (("12345678901234567891", "1", "2"), ["12345678901234567891", "1", "2"]),
        (("12E3", "13", "14"), ["12E3", "13", "14"]),
        (("1.1", "1.10", "2"), ["1.1", "1.10", "2"]),
    ],
)
def test_a_tag_column_has_one_type(read_text, cells, values):
    reading = read_text(table("lot,id,z1,z2,z3,z4", *(f"{cell},p," for cell in cells)))
    assert repr([scan.tags.get("lot") for scan in reading]) == repr(values)


@pytest.mark.parametrize("header", [",z1,z2,z3,z4", ",0,1,2,3", "Unnamed: 0,0,1,2,3"])
def test_a_data_frames_index_is_not_a_sample(read_text, header):
    reading = read_text(table(header, "0,", "1,", "2,"))
    assert heights(reading) == Z
    assert reading[0].tags == {}
    assert read_text(table(header, "a,", "b,", "c,"))[1].part_id == "b"


@pytest.mark.parametrize("ids", [("1001", "1002", "1007"), ("0", "1", "2"), ("a", "b", "c")])
def test_with_no_header_a_leading_id_is_not_a_sample(read_text, ids):
    reading = read_text(table("", *(f"{each}," for each in ids)))
    assert heights(reading) == Z
    assert tuple(scan.part_id for scan in reading) == ids


@pytest.mark.parametrize("tags", [("1", "2", "1"), ("180.5", "181.5", "180.5")])
def test_with_no_header_a_numeric_tag_needs_an_option(read_text, refusal, tags):
    text = table("", *(f"p{i},{tag}," for i, tag in enumerate(tags)))
    assert "column 2" in refusal(text)
    reading = read_text(text, sample_columns=("3:",))
    assert heights(reading) == Z
    assert reading[0].tags == {"column_2": float(tags[0])}


def test_rising_curves_need_to_be_told_from_a_header(read_text, refusal):
    text = "0.1,0.3,0.9,1.0\n0.2,0.3,0.8,1.1\n0.1,0.4,0.7,1.2\n"
    assert "--header or --no-header" in refusal(text)
    assert len(read_text(text, header=False)) == 3
    assert read_text(text, header=True)[0].x.tolist() == [0.1, 0.3, 0.9, 1.0]


def test_two_series_of_columns_need_an_option(read_text, refusal):
    text = table("id,top1,top2,side1,side2", "a,", "b,", "c,")
    assert "top1:top2 or side1:side2" in refusal(text, layout="wide")
    assert "--sample-columns" in refusal(text)
    first = read_text(text, sample_columns=("side1:side2",))[0]
    assert first.z.tolist() == Z[0][2:]
    assert first.tags == {"top1": 0.5, "top2": 0.25}


def test_options_say_otherwise(read_text):
    text = table("id,code,z0,z1,z2,z3,z4", "a,u,9,", "b,v,9,", "c,w,9,")
    reading = read_text(text, id_column="CODE", tag_columns=("z0,id",))
    assert heights(reading) == Z
    assert (reading[0].part_id, reading[0].tags) == ("u", {"id": "a", "z0": 9})


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("id,z1,z2,z3\na,1,2,3\n\nb,1,oops,3\n", "row 4, column 3 ('z2'): 'oops' is not a number"),
        ("a,0.3,ERR,0.1,0.2\nb,0.3,0.4,0.1,0.2\nc,0.3,0.4,0.1,0.2\n", "row 1, column 3: 'ERR'"),
        ("id,z1,z2,z3\na,1,2,3\nb,1,2,5,3\n", "row 3: has 5 cells, but the header has 4"),
        ("id,z1,z2,z3,oven\na,1,2,3,180\nb,1,3,180\n", "row 3: has 4 of the table's 5 cells"),
        ("id,0.0,0.1,0.10\na,1,2,3\n", "column 4 ('0.10'): has the same position as column 3"),
        ("id,z1,,z3,z4\na,1,2,3,4\n", "column 3: has numbers but no header"),
        ("id,#REF!,0.5,1,1.5\na,1,2,3,4\n", "column 2 ('#REF!'): has numbers but no header"),
        ("id,0.5,l.0,1.5,2\na,1,2,3,4\n", "column 3 ('l.0'): stands among the readings"),
        ("id,lot,lot,z1,z2\na,1,2,3,4\n", "has the name of an earlier column"),
        ("x,p1,p2,p3\n0,1,2,3\n0.5,2,3,1\n1,3,1,2\n", "as if each part had a column"),
        ("id,left,middle,right\na,1,2,3\nb,2,3,4\n", "--sample-columns"),
        ("id,z1,z2,z3\n", "no rows of data"),
        ("id,0,1,2\n", "no rows of data"),
    ],
)
def test_a_bad_table_is_refused_with_its_place_and_cause(refusal, text, message):
    assert message in refusal(text)


def test_an_unknown_column_in_an_option_lists_the_real_ones(refusal):
    assert "no column 'sn' for --id-column. Its columns are z1, z2" in refusal(
        table("z1,z2,z3,z4"), id_column="sn"
    )


def test_real_torque_curves(shared_data):
    reading = read(shared_data / "screw-driving" / "production.csv.gz")
    lengths = [len(scan.z) for scan in reading]
    assert (len(reading), min(lengths), max(lengths)) == (2500, 107, 1136)
    assert reading[0].part_id == "1596388"
    assert str(reading[0].measured_at) == "2022-09-05 14:22:19"
    assert reading[0].tags == {"housing": "30000000008731", "hole": "left", "reuse": 1}
    assert reading[0].x[:3].tolist() == [0, 1.2, 2.4]


@pytest.mark.parametrize("footer", ["EOF", "End of report,,,,", "Exported by,QA", "Rows,3,,,"])
def test_a_footer_is_no_part(read_text, footer):
    reading = read_text(f"id,z1,z2,z3,z4\nA1,1,5,2,4\nA2,2,6,1,4\nA3,,,,\n{footer}\n")
    assert [scan.part_id for scan in reading] == ["A1", "A2", "A3"]
    assert "rows left out as titles, units or totals: 5" in reading.describe()


@pytest.mark.parametrize(
    ("last", "kept"), [("END,,,,", False), ("Count,2", False), ("end,3,7,1,4", True)]
)
def test_a_closing_word_under_ids_that_are_words_is_a_part_only_with_readings(
    read_text, last, kept
):
    reading = read_text(f"id,z1,z2,z3,z4\nleft,1,5,2,4\nmid,2,6,1,4\n{last}\n")
    assert [scan.part_id for scan in reading] == ["left", "mid", *["end"] * kept]


def test_a_row_that_may_be_a_footer_or_a_part_with_no_readings_is_kept_and_named(read_text):
    reading = read_text("id,z1,z2,z3,z4\nA1,1,5,2,4\nA2,2,6,1,4\nv2,,,,\n")
    assert reading[-1].part_id == "v2"
    assert "rows with no readings, kept as scans: 4" in reading.describe()


@pytest.mark.parametrize(
    "header", ["oops,z2,z3,z4", "oops,0.5,1.0,1.5", "O.0,1,2,3", "z1,z2,z3,z4?"]
)
def test_an_outer_sample_header_that_is_damaged_does_not_become_a_tag(read_text, refusal, header):
    text = f"id,{header}\na,1.1,1.2,1.4,1.5\nb,1.3,1.5,1.6,1.8\n"
    assert "continue the readings" in refusal(text)
    column = "#5" if header.endswith("?") else "#2"
    assert len(read_text(text, tag_columns=(column,))[0].z) == 3
