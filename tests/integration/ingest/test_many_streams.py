"""Several streams in one transaction, and one request in several."""

import json
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import count

import pytest
from sqlalchemy import event

from tests.integration.alarming import Line, assert_charts_equal_a_replay, fitted
from tests.integration.harness import PATH, column
from varisource_services.alarms import watching
from varisource_services.errors import UnavailableError
from varisource_services.ingest import ingestor, requests
from varisource_services.ingest.arrivals import Delivery, receive
from varisource_services.store import outbox, streams

NAMES = ("bead", "second", "third", "fourth")
_OFFSETS = count()


@dataclass
class Lines:
    line: Line

    @property
    def http(self):
        return self.line.bead.http

    def begin(self, scans, names=NAMES):
        """The same scans to each stream, as one poll of Kafka."""
        arrivals = [
            receive(Delivery(json.dumps(scan).encode(), f"kafka:scans:0:{next(_OFFSETS)}"), name)
            for scan in scans
            for name in names
        ]
        return self.http.app.state.context.ingestor.begin_each(arrivals)

    def items(self, name, what):
        return self.http.get(f"/v1/streams/{name}/{what}").json()["items"]

    def counts(self, names=NAMES):
        return [len(self.items(name, "parts")) for name in names]

    @contextmanager
    def statements(self):
        seen, engine = [], self.line.bead.database._engine

        def note(connection, cursor, statement, *_):
            seen.append(statement)

        event.listen(engine, "before_cursor_execute", note)
        yield seen
        event.remove(engine, "before_cursor_execute", note)


@pytest.fixture
def lines(bead):
    """Each has a model and one scan."""
    made = Lines(Line.on(bead))
    for path in (f"/v1/streams/{name}" for name in NAMES[1:]):
        bead.http.put(path, json={"unit": "mm"}).raise_for_status()
        model = bead.http.post(f"{path}/models", content=fitted().to_bytes()).json()["id"]
        bead.http.post(f"{path}/models/{model}/promote").raise_for_status()
    made.begin(made.line.messages(1))()
    return made


def test_streams_that_share_a_transaction_end_as_one_that_is_alone(lines):
    rule = {"quantity": "peak_height", "high": 1.5}
    for name in ("bead", "second"):
        lines.http.put(f"/v1/streams/{name}/specifications/peak", json=rule).raise_for_status()
    lines.begin(first := lines.line.messages(20, tags={"lot": "A", "cavity": 2}))()
    shifted = lines.line.messages(15, shift=5) + lines.line.messages(1, measured_at=None)
    for scans in (first[-2:] + shifted + [{"part_id": "torn"}], shifted):
        lines.begin(scans, NAMES[:3])()
        lines.begin(scans, NAMES[3:])()
    lines.begin(last := lines.line.messages(3), NAMES[:3])()
    lines.begin(last, NAMES[3:])()

    def stored(name):
        parts = [part | {"model": None} for part in lines.items(name, "parts")]
        rejected = lines.items(name, "rejections")
        alarms = column(lines.items(name, "alarms"), "first_part_id")
        return parts, column(rejected, "part_id"), alarms

    parts, rejected, alarms = stored("fourth")
    assert (column(parts, "sequence"), rejected, len(alarms)) == ([*range(1, 41)], ["torn"], 1)
    assert stored("third") == stored("fourth")
    assert stored("bead") == stored("second")
    assert set(column(stored("bead")[0][1:], "verdict")) == {"pass", "fail"}
    assert_charts_equal_a_replay(lines.line)
    with lines.line.bead.database.read() as connection:
        spans = outbox.oldest(connection, outbox.streams_waiting(connection), 100)
        results = list(outbox.live_scans(connection, spans))
    assert [(each.first, each.last) for each in spans] == [(1, 40)] * 4
    for name in ("part_id", "tags", "severity"):
        assert column(results, name) == column(parts, name) * 4


@pytest.mark.parametrize("database", ["postgresql"], indirect=True)
def test_more_streams_take_no_more_statements_and_a_locked_one_holds_up_no_other(lines):
    taken = []
    for names in (NAMES[:2], NAMES):
        with lines.statements() as statements:
            lines.begin(lines.line.messages(1), names)()
        taken.append(len(statements))
    assert taken[0] == taken[1] <= 10

    its_ingestor, alone = lines.http.app.state.context.ingestor, []
    with pytest.MonkeyPatch.context() as patch, lines.line.bead.database.write() as holding:
        streams.get(holding, "bead", lock=True)
        patch.setattr(its_ingestor, "ingest", lambda name, _: alone.append(name))
        lines.begin(lines.line.messages(1))()
    assert (alone, lines.counts()) == (["bead"], [3, 4, 3, 3])


def test_a_stream_that_changes_meanwhile_is_prepared_again(lines):
    store = lines.begin(lines.line.messages(2))
    lines.line.promote_a_model()
    lines.http.post("/v1/streams/second/archive").raise_for_status()
    store()
    assert lines.counts() == [3, 1, 3, 3]
    assert column(lines.items("bead", "parts"), "model")[1:] == [5, 5]
    assert column(lines.http.get("/v1/rejections").json()["items"], "cause") == ["archived"] * 2


def test_a_stream_that_was_deleted_since_its_last_scan_is_not_found(lines):
    lines.http.post(f"{PATH}/archive").raise_for_status()
    lines.http.delete(PATH, params={"confirm": "bead"}).raise_for_status()
    for scans in (lines.line.messages(1), []):
        assert lines.http.post(f"{PATH}/scans", json={"scans": scans}).status_code == 404


def test_a_crash_in_one_stream_spares_the_others_and_an_outage_stores_nothing(lines, monkeypatch):
    watch, fault = watching.watch, UnavailableError("away")

    def failing(connection, stream, *others):
        if stream.name == "third":
            raise fault
        return watch(connection, stream, *others)

    monkeypatch.setattr(watching, "watch", failing)
    monkeypatch.setattr(ingestor.log, "exception", lambda *_, **__: None)
    with pytest.raises(UnavailableError):
        lines.begin(scans := lines.line.messages(1))()
    assert lines.counts() == [1, 1, 1, 1]
    fault = ZeroDivisionError()
    lines.begin(scans)()
    assert lines.counts() == [2, 2, 1, 2]
    assert column(lines.http.get("/v1/rejections").json()["items"], "cause") == ["internal"]


def test_a_large_request_is_stored_in_portions_unless_it_spans_a_repeated_hour(bead, monkeypatch):
    monkeypatch.setattr(requests, "AT_ONCE", 2)
    bead.set_up(time_zone="Europe/Berlin").raise_for_status()
    line, write, writes = Line.on(bead), bead.database.write, []
    monkeypatch.setattr(bead.database, "write", lambda: writes.append(1) or write())
    assert (column(line.send(5), "sequence"), len(writes)) == ([1, 2, 3, 4, 5], 3)
    times = ("02:20", "02:50", "02:10", "02:40")
    bead.send([line.messages(1, measured_at=f"2025-10-26T{each}")[0] for each in times])
    assert len(writes) == 4
