from datetime import datetime, timedelta

import numpy as np
import pytest
from sqlalchemy import insert

from tests.integration.alarming import (
    GOOD,
    Line,
    assert_charts_equal_a_replay,
    events_queued,
    fitted,
)
from tests.integration.harness import PATH, START, column, on_sqlite
from tests.integration.trainers import audit_log, post
from varisource.spc.watch.monitor import GRACE_PARTS
from varisource_services.alarms import describing, diagnosing, watching
from varisource_services.errors import UnavailableError
from varisource_services.store import streams, tables

FIX = {"cause": "<b>Düse</b> 3 was bent", "action": "'; straightened it --"}


@pytest.fixture
def line(bead):
    with bead.database.write() as connection:
        hook = {"name": "mes", "url": "https://mes.invalid/", "secret": "s"}
        connection.execute(insert(tables.webhooks).values(hook))
    return Line.on(bead)


def test_a_shift_is_one_alarm_that_names_its_source_start_and_suspect(line):
    line.send(80, tags={"lot": "A"})
    assert line.alarms() == []
    line.send(15, shift=4, tags={"lot": "B"})
    (early,) = line.alarms()
    line.send(25, shift=4, tags={"lot": "B"})
    (alarm,) = line.alarms()
    assert (alarm["kind"], alarm["source"], alarm["state"]) == ("shift", 1, "open")
    assert (alarm["first_part_id"], alarm["diagnosis"]) == ("p81", "sharpening")
    assert (alarm["suspects"][0]["tag"], alarm["suspects"][0]["value"]) == ("lot", "B")
    assert (early["id"], early["parts"], alarm["parts"]) == (alarm["id"], 15, 40)
    shapes = line.bead.get(f"/alarms/{alarm['id']}")["shapes"]
    moved = np.subtract(shapes["after"]["z"], shapes["before"]["z"])
    np.testing.assert_allclose(moved, line.step(4), atol=0.2 * np.abs(line.step(4)).max())

    line.send(400)
    (ended,) = line.alarms()
    assert 120 < ended["ended_sequence"] < 520
    assert (ended["state"], ended["diagnosis"]) == ("open", "final")
    assert events_queued(line.bead) == ["alarm.raised", "alarm.ended"]
    assert_charts_equal_a_replay(line)


@on_sqlite
def test_an_archived_streams_alarms_leave_the_plants_list(line):
    line.send(40, shift=4)
    assert len(line.bead.http.get("/v1/alarms").json()["items"]) == 1
    post(line.bead, "/archive")
    assert line.bead.http.get("/v1/alarms").json()["items"] == []
    assert len(line.alarms()) == 1


@on_sqlite
def test_an_archived_streams_alarms_are_still_diagnosed_when_read(line):
    line.send(40, shift=4)
    post(line.bead, "/archive")
    assert line.bead.get("/alarms/1")["parts"] == 40


@on_sqlite
def test_the_alarms_of_a_stream_being_deleted_stay_out_of_the_plants_list(line):
    line.send(40, shift=4)
    post(line.bead, "/archive")
    with line.bead.database.write() as connection:
        streams.doom(connection, streams.get(connection, "bead"))
    assert line.bead.http.get("/v1/alarms").json()["items"] == []


@on_sqlite
def test_an_unset_clock_neither_orders_nor_dates_a_diagnosis(line):
    rng = np.random.default_rng(0)
    for count, shift in ((60, 0), (20, 4)):
        for second in rng.integers(86_400, size=count).tolist():
            line.send(
                1,
                shift=shift,
                measured_at=(datetime(1970, 1, 1) + timedelta(seconds=second)).isoformat(),
            )
    (alarm,) = line.alarms()
    assert "has moved since part p61:" in alarm["sentence"]


def test_closing_records_the_fix_and_a_process_still_off_raises_a_repeat(line):
    line.send(40)
    line.send(20, shift=4)
    path = f"/alarms/{line.alarms()[0]['id']}"
    for _ in range(2):
        assert post(line.bead, f"{path}/acknowledge")["acknowledged_by"] == "admin"
    for _ in range(2):
        closed = post(line.bead, f"{path}/close", **FIX)
    assert closed.items() >= (FIX | {"state": "closed", "diagnosis": "final"}).items()
    for step, body in (("acknowledge", None), ("close", FIX | {"cause": "Another"})):
        assert line.bead.http.post(f"{PATH}{path}/{step}", json=body).status_code == 409
    assert column(audit_log(line.bead.database)[-2:], "action") == [
        "alarm.acknowledged",
        "alarm.closed",
    ]

    line.send(GRACE_PARTS - 1, shift=4)
    assert line.alarms(state="open") == []
    line.send(30, shift=4)
    again, first = line.alarms()
    assert (again["repeats"], first) == (first["id"], closed)
    (alike,) = line.bead.get(f"/alarms/{again['id']}")["alike"]
    assert alike.items() >= FIX.items()
    expected = ["alarm.raised", "alarm.acknowledged", "alarm.closed", "alarm.raised"]
    assert events_queued(line.bead) == expected
    metrics = line.bead.http.app.state.context.metrics.render().decode()
    for sample in (
        'open_alarms{stream="bead"} 1',
        'alarms_raised_total{stream="bead"} 2',
        "pending_deliveries 4",
    ):
        assert f"varisource_{sample}.0" in metrics


def test_history_and_a_paused_stream_raise_nothing_and_enter_no_diagnosis(line):
    line.send(40)
    line.send(20, shift=-5, history=True)
    post(line.bead, "/pause")
    assert all(outcome["score"]["flag"] for outcome in line.send(20, shift=-9))
    post(line.bead, "/resume")
    assert line.alarms() == events_queued(line.bead) == []
    line.send(10, shift=5)
    post(line.bead, "/pause")
    line.send(20, shift=-9)
    post(line.bead, "/resume")
    line.send(10, shift=5)
    (alarm,) = line.alarms()
    assert (alarm["first_sequence"], alarm["parts"]) == (81, 20)
    assert alarm["moves"][0]["sigmas"] == pytest.approx(5, abs=1)


@on_sqlite
def test_an_archived_stream_keeps_its_scans_as_rejections_to_replay(line):
    first = line.messages(1)
    line.bead.send(first)
    post(line.bead, "/archive")
    repeat, late = line.bead.send(first + line.messages(1))
    assert (repeat["status"], late["rejection"]["cause"]) == ("duplicate", "archived")
    post(line.bead, "/resume")
    assert line.bead.replay(cause="archived")["stored"] == 1


def test_a_first_model_watches_its_backlog_but_not_its_baseline(bead):
    line = Line(bead)
    bead.set_up(baseline_parts=200)
    line.send(190)
    line.send(10, z=[None] * GOOD.shape[1])
    line.send(30)
    line.send(20, shift=5)
    assert bead.train()
    (alarm,) = line.alarms()
    assert (alarm["kind"], alarm["first_sequence"]) == ("shift", 231)
    flagged = len(bead.items("/parts", flag=True))
    assert [(each["parts"], each["flagged"]) for each in bead.items("/limits")] == [(250, flagged)]


@on_sqlite
def test_late_tags_and_events_change_a_final_diagnosis(line):
    line.send(40, tags={"lot": "A"})
    line.send(12, shift=6, tags={"lot": "A"})
    (alarm,) = line.alarms()
    assert post(line.bead, f"/alarms/{alarm['id']}/close", **FIX)["suspects"] == []
    post(line.bead, "/events", kind="tool_change", at=(START + timedelta(minutes=40.5)).isoformat())
    assert column(line.alarms()[0]["suspects"], "value") == ["tool_change"]
    for number in range(41, 53):
        tags = {"lot": "B"}
        line.bead.http.patch(f"{PATH}/parts/p{number}", json={"tags": tags}).raise_for_status()
    assert "B" in column(line.alarms()[0]["suspects"], "value")


@on_sqlite
def test_a_diagnosis_that_was_outdated_meanwhile_is_not_kept(line, monkeypatch):
    def tagged_meanwhile(*arguments):
        monkeypatch.undo()
        verdict = diagnosing.examine(*arguments)
        line.bead.http.patch(f"{PATH}/parts/p5", json={"tags": {"lab": 1}}).raise_for_status()
        return verdict

    line.send(10, shift=6)
    monkeypatch.setattr(describing, "examine", tagged_meanwhile)
    assert column(line.alarms() + line.alarms(), "diagnosis") == ["pending", "sharpening"]


@on_sqlite
@pytest.mark.parametrize(
    ("fault", "shown"), [(ZeroDivisionError, "failed"), (UnavailableError, "pending")]
)
def test_an_alarm_shows_even_if_its_diagnosis_fails(line, monkeypatch, fault, shown):
    def fail(*_):
        raise fault("away")

    line.send(10, shift=6)
    monkeypatch.setattr(diagnosing, "diagnose", fail)
    monkeypatch.setattr(diagnosing.log, "exception", lambda *_, **__: None)
    (alarm,) = line.alarms()
    assert (alarm["diagnosis"], alarm["source"], alarm["first_part_id"]) == (shown, 1, "p1")
    assert line.bead.get(f"/alarms/{alarm['id']}")["shapes"] is None
    monkeypatch.undo()
    line.send(1, shift=6)
    assert line.alarms()[0]["diagnosis"] == "sharpening"


@on_sqlite
def test_a_full_window_is_diagnosed_once_and_a_list_diagnoses_only_so_many(line, monkeypatch):
    calls = []
    monkeypatch.setattr(diagnosing, "PARTS_AFTER", 5)
    monkeypatch.setattr(describing, "DIAGNOSES_PER_LIST", 1)
    monkeypatch.setattr(
        describing, "examine", lambda *given: calls.append(1) or diagnosing.examine(*given)
    )
    line.send(70, shift=6)
    line.send(20, z=[None] * GOOD.shape[1])
    assert column(line.alarms(), "diagnosis") == ["final", "pending"]
    assert column(line.alarms(), "kind") == ["unscored", "shift"]
    line.send(5, shift=6)
    assert (column(line.alarms(), "diagnosis"), len(calls)) == (["final", "final"], 2)

    assert column(line.alarms(kind="unscored"), "source") == [None]
    assert column(line.alarms(source=1, state=["open", "closed"]), "kind") == ["shift"]
    page = line.bead.http.get("/v1/alarms", params={"limit": 1}).json()
    assert page["items"] + line.alarms(cursor=page["next"]) == line.alarms()


def test_an_alarm_commits_with_its_scans_or_not_at_all(line, monkeypatch):
    def outage(*_):
        raise UnavailableError("away")

    batch = line.messages(10, shift=6)
    monkeypatch.setattr(watching.periods, "advance", outage)
    assert line.bead.http.post(f"{PATH}/scans", json={"scans": batch}).status_code == 503
    assert (line.bead.get()["scans"], line.alarms(), events_queued(line.bead)) == (0, [], [])
    monkeypatch.undo()
    for _ in range(2):
        line.bead.send(batch)
    assert events_queued(line.bead) == ["alarm.raised"]


def test_a_dent_shows_its_shape_and_absurd_readings_harm_nothing(line):
    dent = np.exp(-(((np.arange(GOOD.shape[1]) - 12) / 2) ** 2)) * -20 * fitted().limits_.residual
    line.send(40)
    line.send(15, extra=dent)
    (alarm,) = line.alarms()
    assert (alarm["kind"], alarm["source"]) == ("residual", None)
    pattern = line.bead.get(f"/alarms/{alarm['id']}")["shapes"]["pattern"]
    assert np.argmin(pattern["z"]) == 12
    for size in (1e30, -1e150, 1e300):
        assert column(line.send(3, extra=size), "status") == ["scored"] * 3
    assert "failed" not in column(line.alarms(), "diagnosis")


@on_sqlite
def test_an_alarm_is_found_only_on_its_own_stream_and_closed_only_with_words(line):
    line.send(10, shift=6)
    http, number = line.bead.http, line.alarms()[0]["id"]
    http.put("/v1/streams/other", json={}).raise_for_status()
    assert http.get("/v1/streams/other/alarms").json()["items"] == []
    assert http.get(f"/v1/streams/other/alarms/{number}").status_code == 404
    assert http.post(f"/v1/streams/other/alarms/{number}/close", json=FIX).status_code == 404
    for cause in (" ", "a\0", "x" * 2001):
        refused = http.post(f"{PATH}/alarms/{number}/close", json=FIX | {"cause": cause})
        assert "cause" in refused.json()["error"]["message"]
    assert line.alarms()[0]["state"] == "open"


@on_sqlite
def test_a_later_change_is_a_new_alarm_and_leaves_the_first_as_it_was(line):
    line.send(40)
    line.send(40, shift=5)
    (first,) = line.alarms()
    for _ in range(6):  # the first is also diagnosed while the second is not yet raised
        line.send(4, shift=-9)
        found = line.alarms()
    second, kept = found
    assert kept == first | {"diagnosis": "final"}
    assert (second["first_part_id"], second["parts"]) == ("p81", 24)
    assert second["moves"][0]["sigmas"] == pytest.approx(-9, abs=1)
    assert f"{second['change']}; against the usual part, " in second["sentence"]
