import threading

import pytest
from sqlalchemy import delete, update

from tests.integration.alarming import GOOD, Line
from tests.integration.bulk import fill, recorded_queries
from tests.integration.harness import PATH, SETTINGS, column, messages, on_sqlite
from tests.integration.trainers import post, rows, run_job
from varisource import VariationModel
from varisource_services.charts import series
from varisource_services.charts.packing import pack_full_blocks
from varisource_services.store import charts, parts, tables


@pytest.fixture
def line(bead, monkeypatch):
    monkeypatch.setattr(charts, "BLOCK_SCANS", 64)
    return Line.on(bead)


def values(series, statistic):
    (found,) = (each for each in series["statistics"] if each["statistic"] == statistic)
    return dict(zip(series["points"]["sequence"], found["values"], strict=True))


def test_a_long_span_keeps_spikes_and_alarms_and_is_packed_once(line, monkeypatch):
    bead = line.bead
    line.send(20, shift=8)
    fill(bead.database, "bead", 2500)
    with bead.database.write() as connection:
        for sequence, spike in ((1234, 1e300), (777, -7.25)):
            its = update(tables.scores).where(tables.scores.c.sequence == sequence)
            connection.execute(its.values(coordinates=[500, spike]))
    cold = bead.get("/series", points=500)
    second = values(cold, "source_2")
    assert (second[1234], second[777], cold["scans"], cold["flagged"]) == (1e300, -7.25, 2500, 45)
    assert len(second) <= 500
    assert sum(cold["points"]["flag"]) == 45
    assert column(cold["alarms"], "id") == column(line.alarms(), "id") == [1]
    assert len(rows(bead.database, tables.score_blocks)) == 2500 // 64

    with recorded_queries() as queries:
        warm = bead.get("/series", points=500)
    assert warm["points"] == cold["points"]
    assert sum("FROM scores" in statement for statement, _ in queries) == 2  # the tail, the kept

    line.send(70)
    assert bead.get("/series", latest=80)["points"]["sequence"] == list(range(2491, 2571))
    lot = bead.get("/series", tag=["lot:L2", "cavity:1"], colour="cavity", points=500)
    assert lot["points"]["sequence"] == list(range(1001, 1500, 4))
    assert set(lot["points"]["colour"]) == {"1"}
    time = {"since": "2026-01-01T00:01:40", "until": "2026-01-01T00:01:50"}
    timed = bead.get("/series", **time)
    assert timed["points"]["part_id"] == [f"b{n}" for n in range(100, 110)]
    monkeypatch.setattr(parts, "_FEW_FOR_A_CHART", 5)
    assert bead.get("/series", **time) == timed


def test_each_part_keeps_its_periods_model_through_rescoring_and_late_tags_count(line):
    bead = line.bead
    outcomes = line.send(99) + line.send(1, z=[None] * GOOD.shape[1])
    three = VariationModel(3, "pca", unit="mm").fit(GOOD[-300:])
    model = bead.http.post(f"{PATH}/models", content=three.to_bytes()).json()["id"]
    post(bead, f"/models/{model}/promote")
    outcomes += line.send(50)
    before = bead.get("/series")
    run_job(bead, "rescoring")
    assert bead.get("/parts/p5")["model"] == model
    assert bead.get("/series") == before
    residuals = [outcome["score"]["residual"] for outcome in outcomes]
    assert list(values(before, "residual").values()) == residuals
    assert [n for n, value in values(before, "source_3").items() if value] == list(range(101, 151))
    old, new = before["periods"]
    assert (old["last_sequence"], new["first_sequence"], new["model"]) == (100, 101, model)
    assert ("source_3" in old["limits"], "source_3" in new["limits"]) == (False, True)
    assert new["limits"]["residual"] == [None, bead.get(f"/models/{model}")["limits"]["residual"]]

    bead.http.patch(f"{PATH}/parts/p7", json={"tags": {"lab": "bad"}}).raise_for_status()
    assert bead.get("/series", tag="lab:bad")["points"]["part_id"] == ["p7"]
    post(bead, "/events", kind="other", at="2025-03-01T00:30:00Z")
    assert [len(bead.get("/series", last=last)["events"]) for last in (29, 30)] == [0, 1]


@on_sqlite
def test_blocks_wait_for_a_model_and_bad_or_overlong_spans_are_told(bead, monkeypatch):
    monkeypatch.setattr(charts, "BLOCK_SCANS", 16)
    assert bead.get("/series")["scans"] == 0
    bead.send(messages(0, 60))
    waiting = bead.get("/series")
    assert (waiting["scans"], waiting["statistics"]) == (60, [])
    bead.train()
    assert None not in values(bead.get("/series"), "source_1").values()
    assert (
        bead.get("/series", first=61)["scans"] == bead.get("/series", first=9, last=3)["scans"] == 0
    )
    monkeypatch.setattr(series, "MOST_SCANS", 25)
    cut = bead.get("/series")
    assert (cut["cut_short"], cut["first_sequence"]) == (True, 36)
    for bad in ({"points": 10**6}, {"tag": ["a:b"] * 5}, {"colour": "\0"}, {"first": 0}):
        assert bead.http.get(f"{PATH}/series", params=bad).status_code == 422


def test_the_plant_and_the_tags_are_summed_up(line):
    bead = line.bead
    line.send(30, history=True, tags={"lot": "7a"})
    line.send(10, shift=8, tags={"lot": "7", "oven": 180.5})
    bead.send([{"part_id": "bad", "z": "x"}])
    bead.http.put("/v1/streams/old", json=SETTINGS)
    bead.http.post("/v1/streams/old/archive")
    (alarm,) = line.alarms()
    (glance,) = bead.http.get("/v1/plant").json()["items"]
    assert (glance["rate"], glance["flagged"], glance["rejections"]) == (60, 0.25, 1)
    assert (glance["top_alarm"]["sentence"], glance["silent"]) == (alarm["sentence"], False)
    assert [severity > 1 for severity in glance["trend"]] == [False] * 30 + [True] * 10
    (old,) = bead.http.get("/v1/plant", params={"state": "archived"}).json()["items"]
    assert (old["name"], old["rate"], old["trend"], old["top_alarm"]) == ("old", None, [], None)

    lot, oven = bead.items("/tags")
    assert lot["values"] == [{"value": "7a", "scans": 30}, {"value": "7", "scans": 10}]
    assert (lot["numeric"], oven["numeric"], oven["distinct"]) == (False, True, 1)


def test_blocks_packed_in_the_background_spare_the_first_look(line):
    bead = line.bead
    fill(bead.database, "bead", 700)
    bead.get("/series", first=200, last=300)
    asked = rows(bead.database, tables.score_blocks)
    with bead.database.write() as connection:
        connection.execute(delete(tables.score_blocks).filter_by(last_sequence=256))
    pack_full_blocks(bead.database, threading.Event())
    packed = rows(bead.database, tables.score_blocks)
    assert column(packed, "last_sequence") == list(range(64, 700, 64))
    assert column(packed[3:5], "content") == column(asked, "content")
    with recorded_queries() as queries:
        pack_full_blocks(bead.database, threading.Event())
    assert len(queries) == 1


def test_the_plant_takes_two_statements_for_each_further_stream(line):
    def glances():
        with recorded_queries() as queries:
            items = line.bead.http.get("/v1/plant").json()["items"]
        return len(queries), [(s["open_alarms"], s["rejections"], s["scored"]) for s in items]

    line.send(10, shift=8)
    alone, _ = glances()
    line.bead.http.put("/v1/streams/other", json=SETTINGS)
    line.bead.http.post("/v1/streams/other/scans", json={"scans": [1, 2]})
    assert glances() == (alone + 2, [(1, 0, 10), (0, 2, 0)])
