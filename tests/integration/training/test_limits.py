import pytest

from tests.integration.alarming import GOOD, Line
from tests.integration.harness import PATH, column, on_sqlite
from tests.integration.trainers import after, audit_log, post
from varisource import VariationModel
from varisource_services.scoring import Scorer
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
    entry = audit_log(line.bead.database)[-1]
    assert (entry["action"], entry["detail"]["reason"]) == ("limits.taken", "New die")

    new, old = line.bead.items("/limits")
    assert (new, new["model"], old["origin"]) == (period, old["model"], None)
    assert (new["first_sequence"], old["last_sequence"], old["parts"]) == (122, 121, 121)
    assert not any(flags(line.send(20, shift=8)))
    tried = post(line.bead, "/score", scans=line.messages(1, shift=8) + line.messages(1))
    assert flags(tried["items"]) == [False, True]
    assert line.bead.get("/parts/p50")["flag"]
    (alarm,) = line.alarms()
    assert (alarm["state"], alarm["diagnosis"], alarm["parts"]) == ("open", "final", 100)


@on_sqlite
@pytest.mark.parametrize(("shift", "repeats"), [(14, 1), (2, None)])
def test_an_alarm_repeats_one_left_open_only_in_the_same_direction(line, shift, repeats):
    ask(line, latest=100).raise_for_status()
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
