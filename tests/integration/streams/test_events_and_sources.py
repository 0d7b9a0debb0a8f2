import numpy as np
import pytest

from tests.integration.harness import (
    BASELINE,
    HEIGHTS,
    PATH,
    START,
    column,
    message,
    messages,
    on_sqlite,
)
from tests.integration.trainers import audit_log, post, retrain
from varisource import VariationModel


def model_of(stream, version=1):
    return VariationModel.from_bytes(stream.http.get(f"{PATH}/models/{version}/file").content)


def moved(model, numbers, sigmas):
    """Parts that have moved along the first source."""
    step = np.diff(model.inverse_transform([[0, 0], [model.sources_[0].sigma, 0]]), axis=0)[0]
    return [message(n, z=(HEIGHTS[n] + sigmas * step).tolist()) for n in numbers]


def test_an_event_is_placed_at_the_first_part_at_or_after_it(bead):
    bead.set_up(time_zone="Europe/Berlin")
    bead.send(messages(0, 10))
    local = post(bead, "/events", kind="tool_change", note="<b>3</b>", at="2025-03-01T01:04:00")
    assert (local["at"], local["sequence"]) == ("2025-03-01T00:04:00Z", 5)
    post(bead, "/events", kind="changeover", at="2025-03-01T00:09:30Z")
    just_now = post(bead, "/events", kind="other")
    assert just_now["at"][:4] == just_now["logged_at"][:4] and just_now["logged_by"] == "admin"
    assert column(bead.items("/events"), "sequence") == [5, None, None]
    bead.send([message(10)])
    assert column(bead.items("/events"), "sequence") == [5, 11, None]
    assert bead.items("/events", until="2025-03-01T01:09:30") == [local]
    assert bead.items("/events", since="2025-03-01T00:04:00Z", kind="tool_change") == [local]

    bead.http.put("/v1/streams/rib", json={})
    assert bead.http.delete(f"/v1/streams/rib/events/{local['id']}").status_code == 404
    assert [bead.http.delete(f"{PATH}/events/{local['id']}").status_code for _ in "ab"] == [
        204,
        404,
    ]
    assert audit_log(bead.database)[-1]["detail"]["note"] == "<b>3</b>"


@on_sqlite
def test_a_bad_event_or_name_is_refused(trained):
    http = trained.http
    events = [{"kind": "lunch"}, {"kind": "other", "at": 5}, {"kind": "other", "note": "a" * 1001}]
    assert {http.post(f"{PATH}/events", json=each).status_code for each in events} == {422}

    def named(number, name):
        return http.put(f"{PATH}/sources/{number}/name", json={"name": name}).status_code

    assert {named(1, name) for name in (" ", "a\nb", "a" * 81)} == {422}
    assert [named(3, "wear"), named(1, "wear"), named(2, " Wear")] == [404, 200, 409]


def test_a_late_event_and_a_name_enter_the_diagnosis(trained):
    trained.send(messages(60, 120) + moved(model_of(trained), range(120, 160), 5))
    [alarm] = trained.items("/alarms")
    assert alarm["suspects"] == []
    event = post(trained, "/events", kind="tool_change", at="2025-03-01T01:59:30Z")
    assert column(trained.items("/alarms")[0]["suspects"], "value") == ["tool_change"]
    trained.http.delete(f"{PATH}/events/{event['id']}")
    assert trained.items("/alarms")[0]["suspects"] == []

    trained.http.put(f"{PATH}/sources/1/name", json={"name": "nozzle offset"})
    assert "nozzle offset" in trained.items("/alarms")[0]["sentence"]


def test_a_name_follows_its_number_through_the_versions(trained):
    own = column(trained.items("/sources"), "name")
    trained.http.put(f"{PATH}/sources/2/name", json={"name": " Düse 3 "}).raise_for_status()
    retrain(trained)
    assert column(trained.items("/sources"), "given_name") == [None, "Düse 3"]
    for version in trained.items("/models"):
        assert column(version["sources"], "name") == [own[0], "Düse 3"]
        assert column(version["sources"], "own_name") == own
    assert trained.http.delete(f"{PATH}/sources/2/name").status_code == 204
    assert column(trained.items("/sources"), "name") == own
    assert audit_log(trained.database)[-1]["detail"]["previous"] == "Düse 3"


def test_the_tag_that_drives_a_source_is_found_in_history_too(bead):
    assert bead.items("/sources") == []
    assert bead.http.get(f"{PATH}/sources/drivers").status_code == 409
    bead.send(messages(0, BASELINE))
    assert bead.train()
    model, rng = model_of(bead), np.random.default_rng(0)
    scans = [
        moved(model, [n], 4 * (n % 4 == 3))[0] | {"tags": {"cavity": n % 4, "oven": rng.normal()}}
        for n in range(60, 180)
    ]
    bead.send([*scans, message(180, z=[None] * HEIGHTS.shape[1])], history=True)

    found = bead.get("/sources/drivers", parts=120)
    assert (found["parts"], found["first_sequence"], found["last_sequence"]) == (120, 61, 180)
    first, second = found["sources"]
    assert [(d["tag"], d["clear"]) for d in first["drivers"]] == [("cavity", True), ("oven", False)]
    assert 0.6 < first["drivers"][0]["share"] < 0.9  # 0.75 in truth
    assert not any(each["clear"] for each in second["drivers"] + found["residual"])
    assert bead.get("/sources/drivers", tag="cavity:3", since="2025-03-01T02:00:00")["parts"] == 15
    assert bead.get("/sources/drivers", tag="cavity:9")["residual"] == []
    assert bead.http.get(f"{PATH}/sources/drivers?parts=20001").status_code == 422


@pytest.mark.parametrize(
    ("database", "one_time"), [("sqlite", True), ("postgresql", False)], indirect=["database"]
)
def test_a_reviews_proposals_can_be_posted_back_and_are_recorded(trained, one_time):
    model = model_of(trained)
    scans = messages(100, 180) + moved(model, range(180, 200), 6) + messages(200, 260)
    time = {"measured_at": START.replace(day=2).isoformat()} if one_time else {}
    trained.send([scan | time for scan in scans], history=True)
    choice = {"since": "2025-03-01T01:30:00Z", "exclude": {"part_ids": ["p101"]}}
    review = trained.get(f"/models/{retrain(trained, baseline=choice)}")["review"]
    [span] = review["spans"]
    assert (review["stable"], span["source"], span["proposed"]) == (False, 1, True)
    assert (span["first"]["sequence"], span["last"]["sequence"]) == (141, 160)
    assert len(review["exclude"]["ranges"]) == (0 if one_time else 1)

    choice["exclude"], reason = review["exclude"], review["exclusion_reason"]
    version = trained.get(f"/models/{retrain(trained, baseline=choice, exclusion_reason=reason)}")
    wild = [[scan["sequence"]] * 2 for scan in review["wild"]]
    spans = sorted([[62, 62], [141, 160], *wild])
    assert version["excluded"] == {"reason": reason, "scans": 21 + len(wild), "spans": spans}
    assert version["review"]["stable"]
    assert version["baseline_parts"] + len(version["left_out"]) == 139 - len(wild)
    assert trained.get("/models/1")["excluded"] is None
