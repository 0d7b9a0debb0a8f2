import csv
import io
from datetime import UTC

import pyarrow as pa
from hypothesis import given
from hypothesis import strategies as st

from varisource.report.score_table import spreadsheet_text
from varisource_services.exports.cells import cell, cells

TEXTS = st.text('a1.e=+-@ ,"\t\r\n\u00a0ü', max_size=5)
KINDS = {
    pa.float64(): st.floats() | st.floats(-1e11, 1e11) | st.floats(-1e-3, 1e-3),
    pa.int64(): st.integers(-(2**63), 2**63 - 1),
    pa.bool_(): st.booleans(),
    pa.timestamp("us", "UTC"): st.datetimes(timezones=st.just(UTC)),
    pa.string(): TEXTS,
}


@given(st.data())
def test_a_column_is_written_as_its_cells_are(data):
    for kind, values in KINDS.items():
        some = data.draw(st.lists(values | st.none(), max_size=8))
        assert cells(pa.array(some, kind)).fill_null("").to_pylist() == list(map(cell, some))


@given(TEXTS)
def test_a_cell_is_quoted_as_pythons_csv_does(text):
    csv.writer(line := io.StringIO()).writerow([spreadsheet_text(text), 1])
    assert line.getvalue() == f"{cell(text)},1\r\n"
