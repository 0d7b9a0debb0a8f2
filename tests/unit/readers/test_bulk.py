"""A large table, which pyarrow reads, gives just what the usual reader would."""

import gzip

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tests.unit.readers.test_text import SPELLINGS
from varisource.errors import ReadError
from varisource.readers import ReadOptions
from varisource.readers.input_file import InputFile
from varisource.readers.tables import bulk

WIDE = [["part_id", "measured_at", "lot", "0.0", "0.5", "1.0"]] + [
    [f"{n:03}", f"2024-03-01 10:00:{n:02}", f"1.{n % 3}0", f"{n}.25", "-1.5", f"0.{n}"]
    for n in range(20)
]
LONG = [["part", "x", "z", "valid"]] + [
    [f"p{n // 5}", f"{n % 5}.5", f"{n}.25", str(int(n != 7))] for n in range(20)
]
BARE = [[f"0.{(n * n + 7 * c * c) % 9}5" for c in range(12)] for n in range(20)]
ODD_CELLS = ["", " ", "n/a", "nan", " 1.5 ", "1,5", '"2"', ' "a"', '"', "Total", "# ", "x", "1e999"]


@pytest.fixture
def both_ways(read_text, monkeypatch):
    def outcome(content, name, least_bytes):
        monkeypatch.setattr(bulk, "LEAST_BYTES", least_bytes)
        try:
            reading = read_text(content, name)
        except ReadError as error:
            return str(error)
        return reading.describe(), [repr(scan) for scan in reading]

    monkeypatch.setattr(bulk, "_FIRST_LINES", 8)
    return lambda content, name="a.csv": (outcome(content, name, 0), outcome(content, name, 2**40))


def text_of(rows, separator=",", ending="\n"):
    return "".join(separator.join(row) + ending for row in rows)


@pytest.mark.parametrize("rows", [WIDE, LONG, BARE])
@pytest.mark.parametrize(
    "save",
    [
        lambda rows: text_of(rows).encode(),
        lambda rows: ("Line 3\n\n" + text_of(rows, ";", "\r\n").replace(".", ",")).encode(),
        lambda rows: text_of(rows, "\t").encode("utf-8-sig"),
        lambda rows: (text_of(rows[:15]) + "\n" + text_of(rows[15:]) + "\n").encode(),
        lambda rows: text_of(rows, ending=",\n").encode(),
    ],
)
def test_an_ordinary_table_is_read_in_bulk(both_ways, tmp_path, monkeypatch, rows, save):
    for name, content in ("a.csv", save(rows)), ("a.csv.gz", gzip.compress(save(rows))):
        quick, usual = both_ways(content, name)
        assert quick == usual
        monkeypatch.setattr(bulk, "LEAST_BYTES", 0)
        assert bulk.read_in_bulk(InputFile(tmp_path / name, "a"), ReadOptions())


@pytest.mark.parametrize("text", SPELLINGS.values(), ids=SPELLINGS)
def test_any_spelling_reads_the_same(both_ways, text):
    quick, usual = both_ways(text)
    assert quick == usual


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=200)
@given(st.sampled_from([WIDE, LONG]), st.integers(9, 20), st.data())
def test_an_odd_row_far_down_is_taken_as_it_would_be_in_a_small_file(both_ways, rows, at, data):
    cells = [st.just(cell) | st.sampled_from(ODD_CELLS) for cell in rows[at]]
    odd = data.draw(st.tuples(*cells) | st.sampled_from([rows[0], rows[at][:2], ["End of report"]]))
    quick, usual = both_ways(text_of([*rows[:at], odd, *rows[at + 1 :]]))
    assert quick == usual
