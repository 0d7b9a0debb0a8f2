"""A station that makes several part numbers, and sends them all to one address."""

import re
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache
from threading import Barrier

import numpy as np
import pytest

from tests.integration.alarming import GOOD, Line, fitted
from tests.integration.alarms.test_silence import listen
from tests.integration.harness import BASELINE, PATH, Bead, column, message, on_sqlite
from tests.integration.importing.test_imports import table
from tests.integration.trainers import after, post, rows
from varisource import VariationModel
from varisource_schemas.streams import STREAM_NAME_PATTERN
from varisource_services.alarms.silence import SilenceWatch
from varisource_services.ingest import routing
from varisource_services.store import tables

OTHERS = {
    "a ripple": GOOD + 0.05 * np.sin(np.linspace(0, 5 * np.pi, GOOD.shape[1])),
    "more points": np.hstack([GOOD, GOOD[:, ::-1]]),
    "fewer points": GOOD[:, :16],
}


@cache
def model_of(other):
    return VariationModel(2, "pca", unit="mm").fit(OTHERS[other][-500:])


def made(number, part_number, **changes):
    return message(number, tags={"part": part_number}, z=GOOD[number].tolist()) | changes


@dataclass
class Station(Bead):
    def members(self, *states):
        query = {"station": "bead", "state": states or ["running", "paused", "archived"]}
        items = self.http.get("/v1/streams", params=query).json()["items"]
        return {each["name"]: each for each in items}

    def each(self, field):
        """Its own stream comes first, and then the part numbers as they came."""
        return column(self.members().values(), field)

    def promote(self, part_number, model):
        version = self.http.post(f"{PATH}.{part_number}/models", content=model.to_bytes())
        version.raise_for_status()
        post(self, f".{part_number}/models/{version.json()['id']}/promote")
        assert self.train()  # which scores the scans that wait


@pytest.fixture
def station(http, database):
    new = Station(http, database)
    new.set_up(part_number_tag="part").raise_for_status()
    return new


def test_each_part_number_collects_its_own_baseline_and_gets_its_own_model(station):
    sent = [made(n, "AAB"[n % 3]) for n in range(BASELINE * 3 // 2)]
    outcomes = station.send(sent)
    assert column(outcomes, "part_id") == column(sent, "part_id")
    assert column(outcomes[:4], "stream") == ["bead.A", "bead.A", "bead.B", "bead.A"]
    assert column(outcomes[:4], "sequence") == [1, 2, 1, 3]
    assert station.train() and not station.train()
    later = [made(100, "B"), made(101, "A"), made(102, "C")]
    tried = post(station, "/score", scans=later)["items"]
    assert column(tried, "status") == ["rejected", "scored", "rejected"]
    assert station.each("part_number") == [None, "A", "B"]
    outcomes = station.send(later)
    assert column(outcomes, "status") == ["waiting", "scored", "waiting"]
    assert (outcomes[1]["score"], outcomes[1]["stream"]) == (tried[1]["score"], tried[1]["stream"])
    assert station.each("scans") == [0, BASELINE + 1, BASELINE // 2 + 1, 1]


def test_a_value_may_be_any_text_and_takes_over_no_other_stream(station):
    station.http.put(f"{PATH}.taken", json={}).raise_for_status()
    alike = [7, "7", 7.0, " 7  "]
    distinct = ["007", "a/b", "a b", "../x", "Größe <b>", "x" * 512, "x" * 511, "a\nb", "taken", 0]
    names = column(station.send([made(*each) for each in enumerate(alike + distinct)]), "stream")
    assert names[:4] == ["bead.7"] * 4 and len(set(names)) == 1 + len(distinct)
    assert all(re.fullmatch(STREAM_NAME_PATTERN, name) for name in names)
    assert station.each("part_number") == [None, "7", *map(str, distinct)]
    assert station.get(".taken")["scans"] == 0


def test_scans_with_no_tag_or_one_too_many_are_rejected_until_the_setting_is_mended(station):
    station.set_up(part_number_tag="serial", max_part_numbers=2)
    sent = [message(n, tags={"serial": f"s{n}", "part": "A"}) for n in range(4)]
    outcomes = station.send([*sent, made(4, "B"), message(5, tags={"serial": " "})])
    assert column(outcomes, "stream") == ["bead.s0", "bead.s1", None, None, None, None]
    too_many, _, untagged, blank = column(station.items("/rejections"), "message")
    assert "no more than 2 part numbers" in too_many and "no tag 'serial'" in untagged == blank
    station.set_up(part_number_tag="part")
    assert station.replay() == {"stored": 3, "duplicate": 0, "rejected": 1}
    assert list(station.members("running")) == ["bead", "bead.A", "bead.B"]
    (left,) = column(station.items("/rejections"), "id")
    assert post(station, ".B/rejections/replay", filed_under="bead", ids=[left])["stored"] == 1
    assert sum(station.each("scans")) == 6


@pytest.mark.parametrize("time", [{}, {"measured_at": None}])
def test_a_scan_that_comes_again_with_another_tag_stays_one_record(station, time):
    station.send([made(0, "A", **time), made(1, "B", **time)])
    again = [made(0, "B", **time), made(0, "new", **time), made(0, None, **time)]
    outcomes = station.send([*again, made(2, "A", **time), made(2, "B", **time)])
    assert column(outcomes, "status") == [*["duplicate"] * 3, "waiting", "duplicate"]
    assert set(column(outcomes, "stream")) == {"bead.A"}
    assert station.get(".A/parts/p0")["tags"] == {"part": "new"}
    # A family mould makes two part numbers in one shot.
    (twin,) = station.send([made(0, "B", z=GOOD[9].tolist(), **time)])
    assert (twin["status"], station.each("scans")) == ("waiting", [0, 2, 2])


def test_a_scan_that_another_worker_stores_meanwhile_is_not_stored_again(station, monkeypatch):
    after(monkeypatch, routing, "plan", lambda: station.send([made(0, "B")]))
    (outcome,) = station.send([made(0, "A")])
    assert (outcome["status"], outcome["stream"]) == ("duplicate", "bead.B")


def test_workers_that_meet_new_values_at_once_make_one_stream_for_each(station):
    station.set_up(max_part_numbers=3)
    together = Barrier(4)

    def send(worker):
        together.wait()
        return station.send([made(n, "ABCD"[(n + worker) % 4]) for n in range(8)])

    with ThreadPoolExecutor(4) as workers:
        outcomes = [each for sent in workers.map(send, range(4)) for each in sent]
    assert sorted(o["part_id"] for o in outcomes if o["status"] == "waiting") == sorted(
        f"p{n}" for n in range(8)
    )
    assert (len(station.members()), sum(station.each("scans"))) == (1 + 3, 8)


@on_sqlite
@pytest.mark.parametrize("other", OTHERS)
def test_parts_with_the_wrong_tag_are_flagged_raise_an_alarm_and_are_named(station, other):
    station.send(
        [made(900, "A", history=True), made(901, "B", history=True, z=OTHERS[other][901].tolist())]
    )
    station.promote("A", fitted())
    station.promote("B", model_of(other))
    line, as_a = Line(station), {"tags": {"part": "A"}}
    assert not any(each["score"]["reason"] for each in line.send(50, **as_a))
    wrong = [made(n, "A", z=OTHERS[other][n].tolist()) for n in range(100, 200)]
    scores = column(station.send(wrong), "score")
    assert all(column(scores, "flag"))
    assert sum(each["reason"].endswith("; looks like part B") for each in scores) >= 98
    (alarm,) = station.items(".A/alarms")
    assert "like part B" in alarm["sentence"] and "tag" in alarm["advice"]
    (dented,) = line.send(1, extra=0.1 * (np.arange(GOOD.shape[1]) == 9), **as_a)
    assert dented["score"]["flag"] and "looks like" not in dented["score"]["reason"]


def test_silence_is_the_stations_and_any_part_number_ends_it(station):
    station.set_up(expected_pace=10)
    assert listen(SilenceWatch(station.database), 0, 200) == 0
    station.send([made(0, "A")])
    station.send([made(1, "B")])
    assert listen(SilenceWatch(station.database), 0, 200) == 1
    station.send([made(2, "A", history=True)])
    (alarm,) = station.items("/alarms")
    assert (alarm["kind"], alarm["first_part_id"], alarm["ended_at"]) == ("silence", "p1", None)
    station.send([made(3, "C")])
    assert station.items("/alarms")[0]["ended_at"]


def test_a_stations_webhook_and_its_list_of_alarms_cover_its_part_numbers(station):
    for name in "bead", "other":
        hook = {"url": "https://andon.example/in", "streams": [name]}
        station.http.put(f"/v1/webhooks/{name}", json=hook).raise_for_status()
    station.send([made(0, "A")])
    station.promote("A", fitted())
    Line(station, sent=10).send(40, shift=5, tags={"part": "A"})
    for name, expected in ("bead", ["bead.A"]), ("other", []):
        for path in f"/v1/webhooks/{name}/deliveries", f"/v1/alarms?station={name}":
            assert column(station.http.get(path).json()["items"], "stream") == expected


def test_part_numbers_pause_and_go_with_their_station(station):
    token = {"name": "line", "role": "line", "streams": ["bead"]}
    line = {
        "Authorization": f"Bearer {station.http.post('/v1/tokens', json=token).json()['token']}"
    }
    scans = {"scans": [made(*each) for each in enumerate("ABC")]}
    station.http.post(f"{PATH}/scans", json=scans, headers=line).raise_for_status()
    post(station, ".B/pause")
    post(station, ".C/archive")
    post(station, "/pause")
    assert column(station.send([made(3, "C"), made(4, "D")]), "status") == ["rejected", "waiting"]
    assert station.each("state") == ["paused", "paused", "paused", "archived", "paused"]
    post(station, "/resume")
    assert station.each("state") == ["running", "running", "paused", "archived", "running"]
    station.http.delete(f"{PATH}.C", params={"confirm": "bead.C"}).raise_for_status()
    assert station.replay()["stored"] == 1 == station.get(".C")["scans"]

    post(station, "/archive")
    outcomes = station.send([made(0, "A"), made(5, "A"), made(6, "E")])
    assert column(outcomes, "status") == ["duplicate", "rejected", "rejected"]
    assert station.each("state") == ["archived"] * 5
    assert station.http.post(f"{PATH}.A/resume").status_code == 409
    station.http.delete(PATH, params={"confirm": "bead"}).raise_for_status()
    for each in tables.streams, tables.scans, tables.rejections:
        assert rows(station.database, each) == []
    assert station.http.get("/v1/whoami", headers=line).status_code == 401


def test_part_numbers_follow_the_stations_settings_and_events_but_keep_their_own(station):
    station.send([made(0, "A"), made(1, "B")])
    station.promote("A", fitted())
    station.http.put(f"{PATH}.B", json={"alarm_budget": 500}).raise_for_status()
    station.set_up(alarm_budget=2000, n_sources=3, expected_pace=10).raise_for_status()
    assert station.each("alarm_budget") == [2000, 2000, 500]
    assert station.each("n_sources") == [3, 2, 3]
    assert station.each("expected_pace") == [10, None, None]
    refused = [
        station.set_up(time_zone="Asia/Tokyo"),
        station.set_up(own_part_number="A"),
        station.http.put(f"{PATH}.A", json={"part_number_tag": "cavity"}),
    ]
    assert [each.status_code for each in refused] == [409] * 3
    post(station, ".A/events", kind="tool_change", note="A's own")
    event = post(station, "/events", kind="tool_change", note="New nozzle")
    assert column(station.items(".B/events"), "note") == ["New nozzle"]
    station.http.delete(f"{PATH}/events/{event['id']}").raise_for_status()
    assert column(rows(station.database, tables.events), "note") == ["A's own"]


def test_a_stream_becomes_a_station_and_keeps_its_scans_and_its_model(trained):
    def tagged(number, part_number):
        return message(number, tags={"part": part_number})

    trained.set_up(part_number_tag="part", own_part_number="A").raise_for_status()
    outcomes = trained.send([tagged(0, "B"), tagged(100, "A"), tagged(101, "B")])
    assert column(outcomes, "status") == ["duplicate", "scored", "waiting"]
    assert column(outcomes, "stream") == ["bead", "bead", "bead.B"]
    trained.set_up(part_number_tag=None).raise_for_status()
    outcomes = trained.send([tagged(101, "B"), message(102)])
    assert column(outcomes, "status") == ["duplicate", "scored"]


@on_sqlite
def test_a_file_is_routed_as_it_is_imported(station):
    station.set_up(part_number_tag="variant")
    content = table(6, variant=["007", "7", "B"] * 2)
    imported = station.http.post(f"{PATH}/imports", params={"name": "a.csv"}, content=content)
    assert imported.json()["waiting"] == 6
    assert station.each("part_number") == [None, "007", "7", "B"]
