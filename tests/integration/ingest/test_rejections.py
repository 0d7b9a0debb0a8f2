"""Replaying and dismissing rejections, and floods of them."""

import json

import pytest
from sqlalchemy import event

from tests.integration.alarming import Line
from tests.integration.harness import HEIGHTS, PATH, START, column, message, messages
from tests.integration.trainers import post, rows
from varisource_schemas.wire import OutgoingScan, encode_binary
from varisource_services.ingest.arrivals import Delivery, receive
from varisource_services.store import tables


def waiting(bead, **query):
    return bead.http.get("/v1/rejections", params={"limit": 1000, **query}).json()["items"]


def dismiss(bead, **request):
    return bead.http.post("/v1/rejections/dismiss", json=request)


def as_from_kafka(bead, keyed):
    arrivals = [
        receive(Delivery(json.dumps(scan).encode(), f"kafka:scans:0:{offset}"), key)
        for offset, (key, scan) in enumerate(keyed)
    ]
    bead.http.app.state.context.ingestor.begin_each(arrivals)()


def test_replayed_scans_are_charted_and_published_and_can_alarm(bead):
    line = Line.on(bead)
    line.send(30)
    post(bead, "/archive")
    line.send(20, shift=4)
    line.send(5, history=True)
    post(bead, "/resume")
    assert bead.replay()["stored"] == 25
    [alarm] = line.alarms()
    assert alarm["first_part_id"] == "p31"
    assert column(bead.items("/parts"), "part_id") == [f"p{n}" for n in range(1, 56)]
    assert column(bead.items("/parts"), "history") == [False] * 50 + [True] * 5
    assert [
        (r["first_sequence"], r["last_sequence"]) for r in rows(bead.database, tables.outbox)
    ] == [(1, 50)]


def test_a_replay_can_be_asked_to_stay_off_the_charts(bead):
    bead.send([message(0, stream="baed")])
    bead.replay(history=True)
    assert column(bead.items("/parts"), "history") == [True]


@pytest.mark.parametrize("misspelt", ["baed", "bead "])
def test_a_misspelt_stream_is_replayed_into_the_one_it_was_sent_to(bead, misspelt):
    bead.send([message(0, stream=misspelt)])
    binary = encode_binary(OutgoingScan("p1", START, HEIGHTS[1], stream=misspelt))
    bead.http.post(f"{PATH}/scans", content=binary)
    assert bead.replay() == {"stored": 2, "duplicate": 0, "rejected": 0}
    assert [bead.get(f"/scans/{n + 1}")["raw"]["z"] for n in (0, 1)] == HEIGHTS[:2].tolist()
    assert waiting(bead) == []


@pytest.mark.parametrize("right", ["bead", "seal"])
def test_between_two_real_streams_a_person_chooses(bead, right):
    bead.http.put("/v1/streams/seal", json={})
    bead.send([message(0, stream="seal")])
    assert bead.replay()["rejected"] == 1
    choice = {"filed_under": "bead", "ids": column(waiting(bead), "id")}
    reply = bead.http.post(f"/v1/streams/{right}/rejections/replay", json=choice)
    assert reply.json()["stored"] == bead.http.get(f"/v1/streams/{right}").json()["scans"] == 1
    assert waiting(bead) == []


def test_a_line_that_keys_by_part_id_costs_few_queries_shows_and_can_be_replayed(bead):
    statements = []
    with bead.database.read() as connection:
        event.listen(connection.engine, "before_cursor_execute", lambda *_: statements.append(1))
    by_partition = [scan for partition in range(5) for scan in messages(0, 500)[partition::5]]
    as_from_kafka(bead, [(scan["part_id"], scan) for scan in by_partition])
    assert 0 < len(statements) < 10
    bead.send([42])
    plant = bead.http.get("/v1/plant").json()
    assert (plant["stray_rejections"], plant["items"][0]["rejections"]) == (500, 1)
    assert "no stream 'p35', which is its part id" in waiting(bead, stray=True)[7]["message"]

    assert bead.replay(filed_under="*")["stored"] == 500
    assert column(bead.items("/parts", limit=500), "part_id") == [f"p{n}" for n in range(500)]
    assert column(waiting(bead), "payload") == ["42"]


def test_dismissing_takes_only_what_was_seen_and_is_audited(bead):
    bead.send([1, 2, 3])
    as_from_kafka(bead, [("other", message(0))])
    seen = column(waiting(bead), "id")
    bead.send([4])
    assert dismiss(bead).status_code == 422
    assert dismiss(bead, ids=seen[:1]).json() == {"dismissed": 1}
    assert dismiss(bead, filed_under="bead", until_id=seen[-1]).json() == {"dismissed": 2}
    assert column(waiting(bead), "stream") == ["other", "bead"]
    [last] = column(waiting(bead), "id")[1:]
    dismiss(bead, ids=[last])
    bead.send([5])
    assert dismiss(bead, ids=[last]).json() == {"dismissed": 0}, "its id is not given out again"
    entries = bead.http.get("/v1/audit", params={"action": "rejections.dismissed"}).json()["items"]
    assert [entry["detail"]["messages"] for entry in entries] == [1, 2, 1]


@pytest.mark.parametrize("database", ["postgresql"], indirect=True)
def test_a_futile_replay_takes_no_room(bead):
    def size():
        with bead.database.read() as connection:
            return connection.exec_driver_sql(
                "SELECT pg_total_relation_size('rejections')"
            ).scalar()

    bead.send(messages(0, 300, colour="red"))
    before = size()
    assert bead.replay()["rejected"] == 300
    assert size() == before
