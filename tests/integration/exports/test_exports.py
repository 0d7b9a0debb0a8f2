import asyncio
import csv
import io
from itertools import count
from types import SimpleNamespace

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.integration.harness import BASELINE, PATH, START, column, message, messages, on_sqlite
from varisource_services.errors import UnavailableError
from varisource_services.exports import formats, table, turns
from varisource_services.scoring import Scorers
from varisource_services.store import parts, streams
from varisource_services.store.parts import PartFilter


@pytest.fixture(autouse=True)
def small_pieces(monkeypatch):
    monkeypatch.setattr(table, "PIECE_SCANS", 7)
    monkeypatch.setattr(formats, "_ROW_GROUP_BYTES", 1)


def download(stream, ending, **query):
    return stream.http.get(f"{PATH}/parts.{ending}", params=query).raise_for_status().content


def from_csv(stream, **query):
    return list(csv.DictReader(io.StringIO(download(stream, "csv", **query).decode(), newline="")))


def from_parquet(stream, **query):
    return pq.read_table(pa.BufferReader(download(stream, "parquet", **query)))


def planned(stream):
    with stream.database.read() as connection:
        state = streams.get(connection, "bead")
    return table.PartTable.plan(stream.database, Scorers(stream.database), state, PartFilter())


def test_an_export_holds_what_the_list_does(trained):
    trained.send([message(100, tags={"lot": "A"}), message(101, z=[None] * 50, tags={"lot": "A"})])
    for query in ({}, {"flag": True}, {"tag": "lot:A"}, {"coordinate": "2:0:", "model": 1}):
        listed = trained.items("/parts", **query)
        expected = [(item["coordinates"] or [None] * 2)[1] for item in listed]
        rows, typed = from_csv(trained, **query), from_parquet(trained, **query).to_pydict()
        assert listed
        assert column(rows, "part_id") == typed["part_id"] == column(listed, "part_id")
        assert [float(v) if v else None for v in column(rows, "source_2")] == expected
        assert (typed["source_2"], typed["flag"]) == (expected, column(listed, "flag"))
    whole = from_parquet(trained).to_pydict()
    assert (whole["lot"], whole["measured_at"][0]) == ([None] * BASELINE + ["A", "A"], START)


@on_sqlite
def test_an_empty_export_still_has_its_columns(bead):
    assert download(bead, "csv").startswith(b"part_id,measured_at,")
    empty = from_parquet(bead)
    assert (empty.num_rows, empty.schema.field("severity").type) == (0, pa.float64())


def test_users_text_stays_text_and_no_tag_hides_another_column(bead):
    tags = {"flag": "@x", "tag_flag": 'a,"b"\r\nc', "Source_1": -3.5, "=a": "\t1", "'=a": "ü"}
    bead.send([message(0, part_id="=1+1", tags=tags)])
    (row,), (typed,) = from_csv(bead), from_parquet(bead).to_pylist()
    shared = {"tag_flag": 'a,"b"\r\nc', "'=a": "ü"}
    quoted = {"part_id": "'=1+1", "tag_tag_flag": "'@x", "tag_Source_1": "-3.5", "tag_=a": "'\t1"}
    plain = {"part_id": "=1+1", "tag_tag_flag": "@x", "tag_Source_1": -3.5, "tag_=a": "\t1"}
    assert row.items() >= (shared | quoted | {"flag": ""}).items()
    assert typed.items() >= (shared | plain | {"flag": None}).items()


def test_a_tags_column_has_a_type_that_holds_all_its_values(bead):
    first = {"cavity": 3, "oven": 180, "ok": True, "lot": 7, "serial": 2**100, "tiny": 1e-30}
    last = {"cavity": -4, "oven": 180.5, "ok": False, "lot": "007", "serial": 1, "tiny": 1e30}
    bead.send([*messages(0, 10, tags=first), message(10, tags=last)])
    typed = from_parquet(bead).select(list(first))
    assert " ".join(map(str, typed.schema.types)) == "int64 double bool string string double"
    assert typed.to_pylist()[-2:] == [
        first | {"lot": "7", "serial": str(2**100)},
        last | {"serial": "1"},
    ]


def test_a_number_in_a_tag_is_written_as_it_was_sent(bead):
    sent = [180, 180.5, -2e-07, -3]
    bead.send([message(n, tags={"heat": each}) for n, each in enumerate(sent)] + [message(9)])
    assert column(from_csv(bead), "heat") == [*map(str, sent), ""]
    assert from_parquet(bead)["heat"].to_pylist() == [*map(float, sent), None]


def test_too_many_tag_names_are_refused_until_a_filter_leaves_fewer(bead, monkeypatch):
    monkeypatch.setattr(table, "MAX_TAG_COLUMNS", 5)
    bead.send([message(n, tags={f"t{n}": 1}) for n in range(6)])
    assert bead.http.get(f"{PATH}/parts.csv").status_code == 422
    assert column(from_csv(bead, part_id="p3"), "t3") == ["1"]


@on_sqlite
@pytest.mark.parametrize("write", [formats.as_csv, formats.as_parquet])
def test_an_export_comes_in_pieces_and_holds_no_connection_between_them(bead, write):
    bead.send(messages(0, 21))
    in_use = [bead.database._engine.pool.checkedout() for _ in write(planned(bead))]
    assert in_use == [0] * 4


@on_sqlite
def test_scans_that_arrive_during_an_export_are_left_out(bead):
    bead.send(messages(0, 10))
    pieces = planned(bead).pieces()
    first = next(pieces)
    bead.send(messages(10, 12))
    assert len(first) + sum(map(len, pieces)) == 10


def test_an_export_rests_only_for_scans_that_came_while_it_worked(bead, monkeypatch):
    rests = []
    clock = SimpleNamespace(monotonic=count().__next__, sleep=rests.append)
    monkeypatch.setattr(turns, "time", clock)
    for _ in turns.giving_way(bead.database, [range(1), range(1)]):
        bead.send(messages(0, 3))  # the second time, they are duplicates
    assert rests == [3 * turns.REST_SECONDS_PER_SCAN, 0]


@on_sqlite
@pytest.mark.parametrize(("ending", "read"), [("csv", pd.read_csv), ("parquet", pd.read_parquet)])
def test_an_export_that_breaks_off_does_not_look_complete(bead, monkeypatch, ending, read):
    bead.send(messages(0, 21))
    load, sent = parts.load_columns, []

    def load_until_the_outage(connection, stream, sequences, model):
        if 21 in sequences:
            raise UnavailableError("The database is away.")
        return load(connection, stream, sequences, model)

    async def send(event):
        sent.append(event)

    monkeypatch.setattr(parts, "load_columns", load_until_the_outage)
    scope = {"type": "http", "method": "GET", "path": f"{PATH}/parts.{ending}", "query_string": b""}
    scope["headers"] = [(b"authorization", bead.http.headers["Authorization"].encode())]
    events = [{"type": "http.request"}]

    async def receive():
        return events.pop() if events else await asyncio.Future()

    with pytest.raises(RuntimeError):
        asyncio.run(bead.http.app(scope, receive, send))
    start, *chunks = sent
    assert (start["status"], {chunk["more_body"] for chunk in chunks}) == (200, {True})
    with pytest.raises((pd.errors.ParserError, pa.ArrowInvalid)):
        read(io.BytesIO(b"".join(chunk["body"] for chunk in chunks)))
