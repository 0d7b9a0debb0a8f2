"""Tags that change after their scan is stored."""

import pytest

from tests.integration.harness import PATH, column, message, on_sqlite
from tests.integration.trainers import post
from varisource_schemas.sizes import MAX_TAGS


def patch(bead, tags, **query):
    return bead.http.patch(f"{PATH}/parts/p0", json={"tags": tags}, params=query)


def resend(bead, **tags):
    [outcome] = bead.send([message(0, tags=tags)])
    return outcome


def tags_of(bead):
    return bead.get("/parts/p0")["tags"]


def audited(bead):
    entries = bead.http.get("/v1/audit", params={"action": "part.tagged"}).json()["items"]
    return [(each["actor"], each["detail"]["before"], each["detail"]["tags"]) for each in entries]


def test_sending_again_takes_new_and_corrected_tags_and_keeps_the_rest(bead):
    resend(bead, lot="A", cavity=1, shift="late")
    outcome = resend(bead, lot="B", oven=181.5, cavity="1", shift=" ")
    assert (outcome["status"], outcome["retagged"]) == ("duplicate", True)
    assert tags_of(bead) == {"lot": "B", "cavity": 1, "shift": "late", "oven": 181.5}
    assert column(bead.items("/parts", tag="lot:B"), "part_id") == ["p0"]
    assert not resend(bead, lot="B")["retagged"]
    assert resend(bead, lot="A")["retagged"]
    assert audited(bead) == [
        ("admin", {"lot": "A"}, {"lot": "B", "oven": 181.5}),
        ("admin", {"lot": "B"}, {"lot": "A"}),
    ]


def test_a_correction_in_the_same_request_counts(bead):
    bead.send([message(0, tags={"lot": lot}) for lot in "ABC"])
    assert tags_of(bead) == {"lot": "C"} and bead.get()["scans"] == 1


def test_an_old_file_sent_again_does_not_undo_what_a_person_corrected(bead):
    resend(bead, lot="a", cavty=1)
    resend(bead, lot="A", cavty=1)
    patch(bead, {"lot": "B", "cavty": None}).raise_for_status()
    assert not resend(bead, lot="A", cavty=1)["retagged"]
    assert not resend(bead, lot="a")["retagged"]
    assert tags_of(bead) == {"lot": "B"}
    resend(bead, lot="C")
    assert tags_of(bead) == {"lot": "C"}


def test_tags_that_cannot_be_taken_are_kept_as_a_rejection(bead):
    resend(bead, **{f"t{n}": n for n in range(MAX_TAGS)})
    assert resend(bead, lot="A")["rejection"]["cause"] == "conflict"
    post(bead, "/archive")
    assert resend(bead, t1=7)["rejection"]["cause"] == "archived"
    post(bead, "/resume")
    patch(bead, {"t0": None}).raise_for_status()
    assert bead.replay() == {"stored": 0, "duplicate": 2, "rejected": 0}
    assert {"lot": "A", "t1": 7}.items() <= tags_of(bead).items()


def test_null_removes_a_late_tag(bead):
    resend(bead, lot="A")
    patch(bead, {"hardnes": 61})
    assert patch(bead, {"hardnes": None, "hardness": 61}).json()["tags"] == {
        "lot": "A",
        "hardness": 61,
    }
    assert audited(bead)[-1] == ("admin", {"hardnes": 61}, {"hardnes": None, "hardness": 61})


@on_sqlite
@pytest.mark.parametrize("blank", ["", " \t"])
def test_a_blank_wipes_no_result(bead, blank):
    resend(bead, hardness=61)
    refusal = patch(bead, {"hardness": blank})
    assert refusal.status_code == 422 and "send null" in refusal.json()["error"]["message"]
    assert tags_of(bead) == {"hardness": 61}


def test_a_change_to_a_tag_that_has_changed_meanwhile_is_refused(bead):
    resend(bead, lot="A")
    seen = bead.get()["revision"]
    resend(bead, lot="B")
    assert patch(bead, {"oven": 180}, based_on=seen).status_code == 200
    refusal = patch(bead, {"lot": None}, based_on=seen)
    assert refusal.status_code == 409
    assert 'changed lot from "A" to "B" on part "p0"' in refusal.json()["error"]["message"]
