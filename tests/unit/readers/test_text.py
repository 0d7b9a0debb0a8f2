import gzip

import pytest

from varisource.readers import input_file

CLEAN = "part_id,oven,0.0,0.5,1.0\na,180.5,1.25,-0.5,1200.75\nb,181.0,1.5,0.25,3.0\n"
HEADER, A, B = CLEAN.splitlines(keepends=True)
GERMAN = CLEAN.replace(",", ";").replace(".", ",")

SPELLINGS = {
    "byte-order mark": "\ufeff" + CLEAN,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "no last newline": CLEAN.rstrip(),
    "tabs": CLEAN.replace(",", "\t"),
    "spaces": CLEAN.replace(",", "   "),
    "padded": CLEAN.replace(",", " , "),
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": GERMAN,
    "quoted decimal commas": "".join(f'"{r}"\n'.replace(";", '","') for r in GERMAN.splitlines()),
    "sep line": "sep=;\n" + GERMAN,
    "digit groups": GERMAN.replace("1200", "1.200"),
    "typographic minus": CLEAN.replace("-", "−"),
    "title": "Line 3, night shift\nExported,2024-03-01\n,,,,\n" + CLEAN,
    "remarks": "# gauge 7\n" + HEADER + A + "# tool change\n" + B,
    "units": HEADER + ",°C,mm,mm,mm\n" + A + B,
    "empty rows": "\n" + HEADER + "\n" + A + ",,,,\n  \n" + B + "\n\n",
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "joined files": HEADER + A + HEADER + B,
    "total": CLEAN + "Total,361.5,2.75,-0.25,1203.75\n",
}


@pytest.mark.parametrize("text", SPELLINGS.values(), ids=SPELLINGS)
def test_tables_as_people_save_them_read_like_clean_ones(read_text, text):
    assert [(s.part_id, s.tags, s.x.tolist(), s.z.tolist()) for s in read_text(text)] == [
        ("a", {"oven": 180.5}, [0, 0.5, 1], [1.25, -0.5, 1200.75]),
        ("b", {"oven": 181.0}, [0, 0.5, 1], [1.5, 0.25, 3]),
    ]


def test_rows_that_are_left_out_are_named(read_text):
    notes = read_text("Line 3\n" + SPELLINGS["total"]).describe()
    assert "rows left out as titles, units or totals: 1, 5" in notes


def test_a_mark_that_may_group_thousands_needs_an_option(read_text, refusal):
    text = "id\tz1\tz2\na\t1,234\t2,345\n"
    assert "'1,234' may start decimals or group thousands" in refusal(text)
    assert read_text(text, decimal="comma")[0].z.tolist() == [1.234, 2.345]
    assert read_text(text, decimal="point")[0].z.tolist() == [1234, 2345]


def test_mixed_decimal_marks_are_refused(refusal):
    assert "row 3, column 4 ('0,5'): '0.25'" in refusal(GERMAN.replace("0,25", "0.25"))


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16-le"])
def test_another_encoding_needs_an_option(read_text, refusal, encoding):
    content = CLEAN.replace("\na,", "\nä,").encode(encoding)
    assert "--encoding" in refusal(content)
    assert read_text(content, encoding=encoding)[0].part_id == "ä"


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
def test_utf_16_with_its_mark_needs_none(read_text, encoding):
    assert read_text(("\ufeff" + CLEAN.replace("\na,", "\nä,")).encode(encoding))[0].part_id == "ä"


def test_an_unknown_encoding_is_named(refusal):
    assert "'klingon' is not a text encoding" in refusal(CLEAN, encoding="klingon")


def test_gzip_is_read_whole_or_not_at_all(read_text, refusal):
    packed = gzip.compress(CLEAN.encode())
    assert len(read_text(packed, "t.CSV.GZ")) == 2
    assert "cut off" in refusal(packed[:-6], "t.csv.gz")
    assert "not a gzip file" in refusal(CLEAN, "t.csv.gz")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("\n \n", "has no rows"),
        ("Dear all\nplease find attached\n", "no rows of numbers"),
        (CLEAN + "c,180.0,1.5", "row 4: stops in the middle"),
        (HEADER + '"' + A + B, "row 2: a cell does not end"),
    ],
)
def test_a_broken_file_is_refused(refusal, text, message):
    assert message in refusal(text)


@pytest.mark.parametrize("limit", ["MAX_BYTES", "MAX_ROWS", "MAX_CELLS", "MAX_POINTS"])
def test_a_file_past_a_limit_is_refused(refusal, monkeypatch, limit):
    monkeypatch.setattr(input_file, limit, 200)
    packed = gzip.compress(("0.5," * 300 + "\n").encode() + b"1\n" * 300)
    assert "over the limit of 200" in refusal(packed, "t.csv.gz")
