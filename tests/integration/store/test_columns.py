import math

import pyarrow as pa
import pytest
from sqlalchemy import Double, cast, insert, select

from tests.integration.harness import START
from varisource_services.store import columns, streams
from varisource_services.store.tables import scans, scores

TEXTS = ["", " ", 'a,"b"', "\\", '\\"', "(x)", "\r\n", "a\rb", "NULL", "t", "\ufeffü", "\\N", '""']
NUMBERS = [0.1 + 0.2, 5e-324, 1.7976931348623157e308, -1e22, math.inf, None, 1 / 3]


@pytest.mark.parametrize("date_style", ["ISO", "German"])
def test_columns_hold_exactly_what_was_stored(bead, date_style):

    time = START.replace(microsecond=120)
    with bead.database.write() as connection:
        if not bead.database.on_sqlite:
            connection.exec_driver_sql(f"SET LOCAL DateStyle = {date_style}")
        own = {"stream_id": streams.get(connection, "bead").id, "digest": b""}
        for n, text in enumerate(TEXTS):
            row = {"part_id": text, "history": n == 1, "measured_at": time if n else None}
            connection.execute(insert(scans).values(sequence=n, **own, **row))
        query = select(*scans.c["sequence", "part_id", "history", "measured_at"])
        found = columns.fetch(connection, query).sort_by("sequence").to_pydict()
        exact = [
            columns.fetch(connection, select(cast(each, Double).label("n")))["n"][0].as_py()
            for each in NUMBERS
        ]
        assert columns.fetch(connection, select(scores.c.t2)).to_pydict() == {"t2": []}
    assert (found["part_id"], exact) == (TEXTS, NUMBERS)
    assert found["history"][:3] == [False, True, False]
    assert found["measured_at"][:2] == [None, time.replace(tzinfo=None)]


def test_lists_of_numbers_may_be_missing_short_or_have_gaps():
    lists = columns.number_lists(pa.array(["[1e-07, null, 3]", None, "[]", "[null,-0.5]"]))
    assert [columns.nth(lists, n).to_pylist() for n in (1, 2, 3)] == [
        [1e-7, None, None, None],
        [None, None, None, -0.5],
        [3, None, None, None],
    ]
