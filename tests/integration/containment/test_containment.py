import io

import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tests.integration.alarming import Line
from tests.integration.harness import PATH, TOKEN, column, on_sqlite
from tests.integration.trainers import audit_log, post
from varisource_schemas.client import ClientError, HttpSender
from varisource_services.containment import listing

REPAIR = {"cause": "A bent nozzle.", "action": "Replaced it."}


@pytest.fixture
def line(bead):
    bead.http.put(f"{PATH}/specifications/peak", json={"quantity": "peak_height", "high": 3.2})
    line = Line.on(bead)
    line.send(100)
    return line


def decide(bead, action, expected=201, **which):
    response = bead.http.post(f"{PATH}/decisions", json={"action": action, "reason": "R", **which})
    assert response.status_code == expected, response.text
    return response.json()


def state(bead, number):
    found = bead.get(f"/part-states/p{number}")
    return found["state"], found["may_pass"]


def listed(bead, alarm=1, **only):
    return column(bead.items(f"/alarms/{alarm}/parts", limit=1000, **only), "sequence")


def test_from_an_alarm_to_held_parts_their_release_and_a_process_that_is_back(line, bead):
    line.send(20, shift=4)
    line.send(3, history=True)
    found = bead.get("/alarms/1/containment")
    first = found["first_sequence"]
    assert 80 < first <= 101 and found["last_good"]["sequence"] == first - 1
    assert listed(bead) == [*range(first, 121)] and found["suspects"] == 121 - first
    assert [state(bead, n) for n in (first - 1, first, 122)] == [
        ("clear", True),
        ("suspect", False),
        ("clear", True),
    ]

    assert decide(bead, "hold", alarm=1)["parts"] == found["suspects"]
    line.send(5, shift=4)
    line.send(1, shift=9)
    assert [state(bead, n) for n in (101, 128)] == [("held", False)] * 2
    post(bead, "/alarms/1/close", **REPAIR)
    line.send(60)
    assert [state(bead, n)[0] for n in (179, 180)] == ["held", "clear"]
    assert bead.get("/alarms/1/containment")["recovery"]["kind"] == "unconfirmed"

    failed = listed(bead, verdict="fail")
    assert 129 in failed and decide(bead, "scrap", alarm=1, only={"verdict": "fail"})[
        "parts"
    ] == len(failed)
    decide(bead, "release", alarm=1, parts=[f"p{first}"])
    assert [state(bead, n) for n in (first, first + 1, 129)] == [
        ("released", True),
        ("held", False),
        ("scrapped", False),
    ]
    decide(bead, "release", alarm=1)
    decide(bead, "release", 409, alarm=1)
    decide(bead, "release", 409, alarm=1, parts=["p129"])
    line.send(100)
    found = bead.get("/alarms/1/containment")
    released = found["suspects"] - len(failed)
    assert found["states"] == {
        "suspect": 0,
        "held": 0,
        "released": released,
        "scrapped": len(failed),
    }
    assert "the 100 scans from p180 to p279 raised no alarm" in found["recovery"]["sentence"]
    assert column(bead.items("/decisions", part_id="p129"), "action") == ["scrap", "hold"]
    assert bead.items("/decisions", order="oldest")[0]["parts"] == found["suspects"]
    actions = [each for each in column(audit_log(bead.database), "action") if "parts." in each]
    assert actions == ["parts.held", "parts.scrapped", "parts.released", "parts.released"]


def test_a_cavity_narrows_the_list_and_what_was_held_stays_held(line, bead, monkeypatch):
    def shots(count, shift):
        cavities = [1, 2, 3, 4] * count
        sent = [line.messages(1, shift * (c == 3), tags={"cavity": c})[0] for c in cavities]
        bead.send(sent)

    shots(30, 0)
    shots(14, 5)
    early = bead.get("/alarms/1/containment")
    assert early["tag"] is None and "Only cavity 3 seems to have changed" in early["sentence"]
    decide(bead, "hold", alarm=1)
    shots(9, 5)
    found = bead.get("/alarms/1/containment")
    assert (found["tag"], found["value"], found["last_good"]["sequence"] % 4) == ("cavity", 3, 3)
    assert state(bead, 250)[0] == "held" and found["held_not_suspect"] > 60
    line.send(1, shift=5, tags={"cavity": "03"})
    line.send(1)
    line.send(1, tags={"cavity": 4})
    assert [state(bead, n)[0] for n in (313, 314, 315)] == ["held", "held", "clear"]

    decide(bead, "release", alarm=1, only={"suspect": False})
    held = listed(bead, state="held")
    assert set(range(223, 313, 4)) <= set(held) and {n % 4 for n in held[:-2]} == {3}
    assert column(bead.items("/held-parts"), "sequence") == held
    monkeypatch.setattr(listing, "_PARTS_AT_ONCE", 7)
    exported = bead.http.get(f"{PATH}/alarms/1/parts.csv", params={"state": "held"}).content
    assert pd.read_csv(io.BytesIO(exported))["sequence"].tolist() == held


def test_a_list_widens_again_once_other_cavities_are_flagged(line, bead):
    def shots(count, extra=0):
        for cavity in [1, 2, 3, 4] * count:
            yield line.messages(
                1, 5 * (cavity == 3), extra * (cavity == 2), tags={"cavity": cavity}
            )[0]

    bead.send([*shots(30)])
    decide(bead, "hold", alarm=1)
    (odd,) = line.messages(1, shift=-9, tags={"cavity": 1})
    bead.send([odd | {"measured_at": f"2025-04-0{day}T00:00:00Z"} for day in (1, 2, 3)])
    assert bead.get("/alarms/1/containment")["value"] == 3, "one part, however often it is scanned"

    bead.send([*shots(6, 0.05)])
    found = bead.get("/alarms/1/containment")
    assert found["tag"] is None and "too many of the others are flagged" in found["sentence"]
    assert state(bead, line.sent - 2) == ("held", False)


def test_parts_are_sorted_by_the_verdict_of_their_last_scan(line, bead):
    line.send(2, shift=9)
    line.send(20, shift=4)
    line.send(1, part_id="p101")
    line.send(1, part_id="p99", shift=9)
    line.send(1, part_id="p102", history=True)
    decide(bead, "scrap", alarm=1, only={"verdict": "fail"})
    assert [state(bead, n)[0] for n in (99, 101, 102)] == ["scrapped", "suspect", "scrapped"]


@on_sqlite
def test_a_repair_that_failed_leaves_no_gap_and_is_not_called_a_recovery(line, bead):
    line.send(20, shift=4)
    decide(bead, "hold", alarm=1)
    post(bead, "/alarms/1/close", **REPAIR)
    line.send(160, shift=4)
    assert listed(bead, 2)[0] <= 121
    assert bead.get("/alarms/1/containment")["recovery"]["kind"] == "followed"
    decide(bead, "hold", alarm=2)
    decide(bead, "release", alarm=1)
    assert bead.get("/part-states/p150")["alarms"] == [2]
    assert bead.items("/alarms/1/parts", first_sequence=150)[0]["held_under"] == [2]
    decide(bead, "release", 409, parts=["p150"])


@on_sqlite
def test_a_change_that_ends_by_itself_ends_its_list_and_closing_frees_what_was_never_held(
    line, bead
):
    line.send(30, shift=4)
    line.send(300)
    found = bead.get("/alarms/1/containment")
    assert 130 <= found["last_sequence"] < 200 and found["recovery"]["kind"] == "back"
    assert [state(bead, n)[0] for n in (130, 200)] == ["suspect", "clear"]
    post(bead, "/alarms/1/close", **REPAIR)
    assert state(bead, 130)[0] == "clear"


@on_sqlite
def test_a_decision_is_whole_or_refused_and_a_stale_one_is_told_why(line, bead):
    decide(bead, "hold", 404, parts=["p1", "p999"])
    assert state(bead, 1) == ("clear", True)
    for which in {}, {"only": {"tag": "lot:A"}}, {"parts": ["p1"] * 10_001}:
        decide(bead, "hold", 422, **which)
    decide(bead, "hold", 404, alarm=7)
    revision = bead.get()["revision"]
    assert decide(bead, "hold", only={"first_sequence": 91})["parts"] == 10
    body = {"action": "release", "parts": ["p91"], "reason": "R"}
    stale = bead.http.post(f"{PATH}/decisions", params={"based_on": revision}, json=body)
    assert "admin held 10 of these parts" in stale.json()["error"]["message"]


@on_sqlite
def test_the_client_asks_a_station_for_any_id_and_a_failure_is_never_released(line, bead):
    bead.set_up(part_number_tag="type", own_part_number="A").raise_for_status()
    line.send(1, part_id="../a b?", shift=9, tags={"type": "A"})
    line.send(1, part_id="..", tags={"type": "B"})
    decide(bead, "hold", parts=["../a b?"])
    decide(bead, "release", parts=["../a b?"])
    with HttpSender("http://127.0.0.1", TOKEN, "bead") as station:
        station._http._transport = bead.http._transport
        failed, waiting = station.part_state("../a b?"), station.part_state("..")
        assert (failed.state, failed.verdict, failed.may_pass) == ("released", "fail", False)
        assert (waiting.stream, waiting.verdict, waiting.may_pass) == ("bead.B", "none", False)
        with pytest.raises(ClientError, match="was not checked"):
            station.part_state("p999")
        line.send(1, part_id="../a b?", tags={"type": "A"})
        reworked = station.part_state("../a b?")
        assert reworked.may_pass and reworked.failed_before


@settings(max_examples=8, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.lists(st.tuples(st.sampled_from(["hold", "release", "scrap"]), st.booleans()), max_size=6)
)
def test_each_hold_counts_by_itself_and_scrapping_is_final(line, bead, steps):
    line.send(1 if line.sent > 100 else 20, shift=4)
    part, expected, scrapped = f"p{line.sent}", {}, False
    for action, by_hand in steps:
        alarm = None if by_hand else 1
        body = {"action": action, "reason": "R", "parts": [part], "alarm": alarm}
        possible = expected.get(alarm) != action and (
            action != "release" or alarm or None in expected
        )
        done = bead.http.post(f"{PATH}/decisions", json=body).is_success
        assert done == bool(possible and not scrapped)
        if done:
            expected[alarm], scrapped = action, action == "scrap"
    held = "hold" in expected.values()
    state = (
        "scrapped" if scrapped else "held" if held else "released" if 1 in expected else "suspect"
    )
    assert bead.get(f"/part-states/{part}")["state"] == state
    assert (part in column(bead.items("/held-parts"), "part_id")) == (state == "held")
