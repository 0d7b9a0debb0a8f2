import csv
import io

import numpy as np
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from varisource.errors import ReadError
from varisource.scans import looks_like_code

reusing_the_folder = settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
heights = st.floats(-30, 1e6).filter(lambda z: not looks_like_code(z))
curves = st.builds(
    lambda z, last: [*z, last], st.lists(heights | st.just(np.nan), min_size=1, max_size=7), heights
)
ids = st.text('01e.,;" aNä/', min_size=1, max_size=6).filter(lambda text: text == text.strip())
parts = st.dictionaries(ids, curves, min_size=1, max_size=6)
styles = st.sampled_from([(",", "."), ("\t", "."), (";", ","), (";", "."), ("\t", ",")])


def written(rows, separator, mark):
    def cell(value):
        if isinstance(value, str):
            return value
        return "" if np.isnan(value) else f"{value:.17e}".replace(".", mark)

    text = io.StringIO()
    csv.writer(text, delimiter=separator).writerows([map(cell, row) for row in rows])
    return text.getvalue()


def assert_same(reading, parts):
    assert [scan.part_id for scan in reading] == list(parts)
    for scan, z in zip(reading, parts.values(), strict=True):
        assert_array_equal(scan.z, z)
        assert_array_equal(scan.x, np.arange(len(z)) / 4)


@reusing_the_folder
@given(parts, styles)
def test_wide_tables_come_back_as_written(read_text, parts, style):
    rows = [["part_id", *np.arange(8) / 4], *([name, *z] for name, z in parts.items())]
    assert_same(read_text(written(rows, *style)), parts)


@reusing_the_folder
@given(parts, styles)
def test_long_tables_come_back_as_written(read_text, parts, style):
    rows = [[name, i / 4, value] for name, z in parts.items() for i, value in enumerate(z)]
    assert_same(read_text(written([["part", "x", "z"], *rows], *style)), parts)


cells = st.sampled_from(
    [
        "",
        "0",
        "1",
        "2.5",
        "-3",
        "1e999",
        "nan",
        "id",
        "x",
        "z",
        "z1",
        "z2",
        "time",
        "mm",
        '"',
        "a",
        "2024-01-02",
        "1/2/24",
        "10:00",
        "Total",
        "# ",
    ]
)


@settings(reusing_the_folder, max_examples=200)
@given(st.lists(st.lists(cells, max_size=5).map(",".join), max_size=6).map("\n".join))
def test_any_table_gives_sound_scans_or_one_line(read_text, text):
    try:
        reading = read_text(text)
    except ReadError as error:
        assert "\n" not in str(error)
        return
    assert len(reading)
    for scan in reading:
        assert scan.part_id
        assert not np.isinf(scan.z).any()
        assert scan.x is None or (len(scan.x) == len(scan.z) and (np.diff(scan.x) > 0).all())
