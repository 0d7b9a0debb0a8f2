import re

import numpy as np
import pytest
from sqlalchemy import insert

from tests.integration.alarming import GOOD, Line, events_queued
from tests.integration.harness import PATH, column, on_sqlite
from tests.integration.trainers import after, audit_log, post
from varisource import VariationModel
from varisource_services.scoring import Scorer
from varisource_services.store import tables
from varisource_services.training import new_limits


@pytest.fixture
def line(bead):
    """After 20 parts, its process was moved on purpose."""
    line = Line.on(bead)
    line.send(20)
    line.send(100, shift=8)
    return line


def ask(line, **baseline):
    return line.bead.http.post(f"{PATH}/limits", json={"baseline": baseline, "reason": "New die"})


def flags(outcomes):
    return [outcome["score"]["flag"] for outcome in outcomes]


def test_new_limits_judge_new_parts_and_record_where_they_came_from(line):
    line.send(1, z=[None] * GOOD.shape[1])
    exclude = {"ranges": [{"first_sequence": 31, "last_sequence": 35}]}
    period = ask(line, first_sequence=21, exclude=exclude).raise_for_status().json()
    origin = period["origin"]
    assert (origin["parts"], origin["spans"], origin["excluded"]) == (95, [[21, 30], [36, 120]], 5)
    assert column(origin["left_out"], "part_id") == ["p121"]
    entry = audit_log(line.bead.database)[-2]
    assert (entry["action"], entry["detail"]["reason"]) == ("limits.taken", "New die")

    new, old = line.bead.items("/limits")
    assert (new, new["model"], old["origin"]) == (period, old["model"], None)
    assert (new["first_sequence"], old["last_sequence"], old["parts"]) == (122, 121, 121)
    assert not any(flags(line.send(20, shift=8)))
    tried = post(line.bead, "/score", scans=line.messages(1, shift=8) + line.messages(1))
    assert flags(tried["items"]) == [False, True]
    assert line.bead.get("/parts/p50")["flag"]
    (alarm,) = line.alarms()
    assert (alarm["state"], alarm["diagnosis"], alarm["parts"]) == ("closed", "final", 100)


def test_new_limits_end_the_alarm_as_accepted_and_a_person_may_still_word_its_closing(line):
    with line.bead.database.write() as connection:
        connection.execute(insert(tables.webhooks).values(name="andon", url="-", secret="-"))
    assert ask(line, latest=100).json()["origin"]["accepted_alarms"] == [1]
    (alarm,) = line.alarms(state="closed")
    assert (alarm["accepted"], alarm["ended_sequence"], alarm["cause"]) == (True, 120, "New die")
    assert alarm["action"].startswith("Accepted as normal") and line.bead.get()["open_alarms"] == 0
    assert line.bead.get("/series")["alarms"][0]["accepted"]
    entry = audit_log(line.bead.database)[-1]
    assert (entry["action"], entry["detail"]["accepted"]) == ("alarm.closed", True)
    assert events_queued(line.bead) == ["alarm.closed"]

    assert post(line.bead, "/alarms/1/acknowledge")["state"] == "closed"
    worded = post(line.bead, "/alarms/1/close", cause="Die 7", action="Kept it")
    assert (worded["accepted"], worded["cause"]) == (True, "Die 7")
    line.send(15, shift=14)
    assert column(line.alarms(source=1), "repeats") == [None, None]


@on_sqlite
def test_an_alarm_stays_open_unless_most_of_the_chosen_parts_have_its_change(line):
    line.send(30, z=[None] * GOOD.shape[1])
    line.send(70, shift=8)
    line.send(20, shift=8, extra=0.8 * np.sin(2 * np.linspace(0, np.pi, GOOD.shape[1])))
    assert column(line.alarms(), "kind") == ["shift", "unscored", "shift"]
    assert ask(line, last_sequence=35).json()["origin"]["accepted_alarms"] == []
    line.send(40, history=True)
    assert ask(line, latest=40).json()["origin"]["accepted_alarms"] == []
    changed = ask(line, first_sequence=21, last_sequence=240)
    assert changed.json()["origin"]["accepted_alarms"] == [1]
    assert column(line.alarms(), "state") == ["open", "open", "closed"]


@on_sqlite
def test_a_cavitys_alarm_is_not_accepted_by_a_baseline_without_that_cavity(bead):
    line = Line.on(bead)
    scans = [
        scan
        for n in range(160)
        for scan in line.messages(1, shift=8 * (n > 30 and n % 2), tags={"cavity": n % 2})
    ]
    bead.send(scans)
    assert line.alarms()[-1]["suspects"][0]["value"] == 1
    assert not ask(line, first_sequence=32, tags={"cavity": [0]}).json()["origin"][
        "accepted_alarms"
    ]
    assert 1 in ask(line, first_sequence=32).json()["origin"]["accepted_alarms"]


@pytest.fixture
def reshaped(bead):
    """After 20 parts, it began to vary in a way that the model doesn't know."""
    line = Line.on(bead)
    line.send(20)
    ripple = np.sin(5 * np.linspace(0, np.pi, GOOD.shape[1]))
    line.ripples = np.random.default_rng(1).normal(0, 0.04, (140, 1)) * ripple
    line.send(120, extra=line.ripples[:120])
    return line


def test_where_limits_alone_would_hide_faults_the_same_request_retrains(reshaped):
    line, bead = reshaped, reshaped.bead
    reply = ask(line, first_sequence=21)
    job = reply.json()["job"]
    assert (reply.status_code, job["kind"], job["scans"]) == (202, "new_limits", 120)
    assert (job["reason"], job["request"]["method"]) == ("New die", "pca")
    assert re.search("a new model is being trained.*stays set at 2", reply.json()["message"])
    assert (bead.get()["active_model"], line.alarms()[-1]["state"]) == (1, "open")

    assert bead.train()
    assert (bead.get(f"/jobs/{job['id']}")["state"], bead.get()["active_model"]) == ("done", 2)
    version = bead.get("/models/2")
    assert (version["first_sequence"], column(version["sources"], "number")) == (21, [1, 2])
    alarm = line.alarms()[-1]
    assert (alarm["accepted"], alarm["action"]) == (True, "Accepted as normal, with model 2.")
    assert sum(flags(line.send(20, extra=line.ripples[120:]))) <= 1


@on_sqlite
def test_a_retraining_does_not_overrule_what_a_person_chose_meanwhile(reshaped):
    job = ask(reshaped, first_sequence=21).json()["job"]
    reshaped.promote_a_model()
    assert reshaped.bead.train()
    job = reshaped.bead.get(f"/jobs/{job['id']}")
    assert (job["state"], job["model"], reshaped.bead.get()["active_model"]) == ("failed", 3, 2)
    assert "Promote it if it is still wanted" in job["error"]
    assert reshaped.alarms()[-1]["state"] == "open"


@on_sqlite
def test_a_part_is_rebuilt_under_the_limits_that_judged_it(line):
    """The change is one that no source explains, so only the new limits know of it."""
    step = 0.01 * np.sin(5 * np.linspace(0, np.pi, GOOD.shape[1]))
    line.send(100, shift=8, extra=step)
    assert ask(line, latest=100).status_code == 201
    line.send(1, shift=8, extra=step)
    before, since = (line.bead.get(f"/scans/{sequence}") for sequence in (220, 221))
    assert before["residual"] > 2 * since["residual"]
    for scan in before, since:
        drawn = np.sqrt(np.mean(np.square(scan["prepared"]["vector_residual"])))
        assert drawn == pytest.approx(scan["residual"])


@on_sqlite
@pytest.mark.parametrize(("shift", "repeats"), [(14, 1), (-8, None)])
def test_an_alarm_repeats_one_left_open_only_in_the_same_direction(line, shift, repeats):
    line.promote_a_model()
    line.send(15, shift=shift)
    assert column(line.alarms(source=1), "repeats") == [repeats, None]


@on_sqlite
def test_a_rollback_brings_back_the_limits_that_the_model_last_had(line):
    taken = ask(line, latest=100).json()
    line.promote_a_model()
    assert flags(line.send(1, shift=8)) == [True]
    post(line.bead, "/rollback")
    assert flags(line.send(1, shift=8)) == [False]
    latest = line.bead.items("/limits", limit=1)[0]
    assert (latest["cause"], latest["limits_id"]) == ("rollback", taken["limits_id"])


@on_sqlite
def test_scans_in_hand_as_the_limits_change_are_judged_by_the_new(line, monkeypatch):
    after(monkeypatch, Scorer, "score", lambda: ask(line, latest=100).raise_for_status())
    assert flags(line.send(2, shift=8)) == [False, False]


def test_scans_go_on_while_limits_are_taken_but_a_promotion_voids_them(line, monkeypatch):
    after(monkeypatch, VariationModel, "take_limits", lambda: line.send(1, shift=8))
    assert ask(line, latest=100).json()["first_sequence"] == 122
    after(monkeypatch, VariationModel, "take_limits", line.promote_a_model)
    assert ask(line, latest=100).status_code == 409
    assert column(line.bead.items("/limits"), "cause") == ["model", "limits", "model"]


@on_sqlite
def test_a_choice_that_gives_no_limits_is_refused_with_the_cause(line, monkeypatch):
    def refusal(**baseline):
        response = ask(line, **baseline)
        assert response.status_code == 422
        return response.json()["error"]["message"]

    assert "chooses 10 scans" in refusal(last_sequence=10)
    line.send(40, z=GOOD[0].tolist())
    assert "parts are all the same" in refusal(latest=40)
    monkeypatch.setattr(new_limits, "MOST_BYTES", 50 * GOOD[0].nbytes)
    assert "at most 50 " in refusal()
    monkeypatch.setitem(new_limits.MOST_SCANS, "profile", 40)
    assert "at most 40 " in refusal()
    assert len(line.bead.items("/limits")) == 1


@on_sqlite
def test_there_are_no_limits_without_a_model(bead):
    assert ask(Line(bead)).status_code == 409
    assert bead.items("/limits") == []
