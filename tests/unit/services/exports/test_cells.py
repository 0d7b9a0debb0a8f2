import csv
import io
from datetime import UTC, datetime

import pyarrow as pa
from hypothesis import given
from hypothesis import strategies as st

from varisource.report.score_table import spreadsheet_text
from varisource_services.exports.cells import cells

TEXTS = st.text('a1.e=+-@ ,"\t\r\n\u00a0ü', max_size=5)
KINDS = {
    pa.float64(): st.floats() | st.floats(-1e11, 1e11) | st.floats(-1e-3, 1e-3),
    pa.int64(): st.integers(-(2**63), 2**63 - 1),
    pa.bool_(): st.booleans(),
    pa.timestamp("us", "UTC"): st.datetimes(timezones=st.just(UTC)),
    pa.string(): TEXTS,
}


def by_pythons_csv(value):
    if isinstance(value, datetime):
        value = value.isoformat(timespec="microseconds")
    csv.writer(line := io.StringIO()).writerow([spreadsheet_text(value), 1])
    return line.getvalue().removesuffix(",1\r\n")


@given(st.data())
def test_cells_are_written_and_quoted_as_pythons_csv_does(data):
    for kind, values in KINDS.items():
        some = data.draw(st.lists(values | st.none(), max_size=8))
        assert cells(pa.array(some, kind)).fill_null("").to_pylist() == [*map(by_pythons_csv, some)]
