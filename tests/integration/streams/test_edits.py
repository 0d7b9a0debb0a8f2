"""A PUT changes only what it names, and a change that rests on something outdated is refused."""

import random
import re
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import jsonschema
import pytest
import trimesh

from tests.integration.harness import PATH, SETTINGS, column, message, messages, on_sqlite
from tests.integration.trainers import after, audit_log, post, retrain
from varisource.model import VariationModel
from varisource_schemas.streams import StreamSettings

DEFAULTS = StreamSettings().model_dump(mode="json")
OTHER_VALUES = {
    ("unit",): "µm",
    ("x_unit",): "deg",
    ("baseline_parts",): 77,
    ("time_zone",): "Asia/Tokyo",
    ("method",): "pca",
    ("n_sources",): 3,
    ("seed",): 7,
    ("alarm_budget",): 500,
    ("expected_pace",): 30,
    ("recipe", "crop"): [1, 2],
    ("recipe", "level"): "line",
    ("recipe", "despike"): False,
    ("recipe", "no_reading"): [-1],
    ("recipe", "surface", "table"): True,
    ("recipe", "surface", "max_points"): 500,
}
HEIGHT = {"quantity": "peak_height", "low": 0.5, "high": 0.9}
NEW_LIMITS = {"baseline": {"latest": 60}, "reason": "New nozzle."}
CLOSING = {"cause": "Bent nozzle.", "action": "Replaced it."}


def put_at(tree, path, value):
    for step in path[:-1]:
        tree = tree.setdefault(step, {})
    tree[path[-1]] = value


def default_at(path):
    value = DEFAULTS
    for step in path:
        value = value[step]
    return value


def settings_of(reply):
    return {name: reply[name] for name in DEFAULTS}


def test_a_start_up_script_leaves_the_silence_alarm_on(bead):
    bead.set_up(expected_pace=30)
    assert bead.set_up().json()["expected_pace"] == 30
    assert bead.set_up(expected_pace=None).json()["expected_pace"] is None


def test_omitted_settings_stay_and_null_resets_at_every_depth(http):
    rng, expected = random.Random(0), StreamSettings().model_dump(mode="json")
    for _ in range(40):
        change = {}
        for path in rng.sample(list(OTHER_VALUES), rng.randrange(4)):
            value = rng.choice([OTHER_VALUES[path], OTHER_VALUES[path], None])
            put_at(change, path, value)
            put_at(expected, path, default_at(path) if value is None else value)
        assert settings_of(http.put(PATH, json=change).json()) == expected, change
    http.put(PATH, json={"recipe": {"level": "line", "surface": {"table": True}}})
    recipe = http.put(PATH, json={"recipe": {"surface": None}}).json()["recipe"]
    assert (recipe["level"], recipe["surface"]) == ("line", DEFAULTS["recipe"]["surface"])
    assert http.put(PATH, json={"recipe": None}).json()["recipe"] == DEFAULTS["recipe"]


@on_sqlite
def test_whole_settings_still_replace_all_and_a_reply_can_be_sent_back(bead):
    bead.set_up(expected_pace=30, recipe={"crop": [1, 2], "surface": {"table": True}})
    reply = bead.get()
    shown_only = (
        "name state open_alarms last_scan_at scans scored active_model provisional training"
    )
    sent = {name: reply[name] for name in reply.keys() - shown_only.split()} | {"seed": 3}
    assert settings_of(bead.http.put(PATH, json=sent).json()) == settings_of(reply) | {"seed": 3}
    assert settings_of(bead.http.put(PATH, json=DEFAULTS).json()) == DEFAULTS
    assert bead.set_up(state="paused").status_code == 422
    assert bead.set_up(recipe={"levle": None}).status_code == 422


@on_sqlite
def test_openapi_allows_null_and_promises_no_default_for_what_is_left_out(http):
    document = http.get("/openapi.json").json()
    body = document["paths"]["/v1/streams/{stream}"]["put"]["requestBody"]
    schema = body["content"]["application/json"]["schema"] | {"components": document["components"]}
    for path, value in OTHER_VALUES.items():
        for each in value, None:
            put_at(change := {}, path, each)
            jsonschema.validate(change, schema)
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate({"recipe": {"surface": {"max_points": 3}}}, schema)
    for name, each in document["components"]["schemas"].items():
        if name.endswith("Change"):
            assert not any("default" in field for field in each["properties"].values()), name


def test_a_specification_keeps_the_limit_that_is_left_out(bead):
    def put(**change):
        reply = bead.http.put(f"{PATH}/specifications/h", json=change)
        given = reply.json().get("definition", {}).items()
        return {name: value for name, value in given if value is not None} or reply.status_code

    assert put(low=0.5) == 422
    assert put(**HEIGHT) == HEIGHT
    assert put(quantity="peak_height", low=0.6) == HEIGHT | {"low": 0.6}
    assert put(low=1) == 422
    assert put(high=None) == {"quantity": "peak_height", "low": 0.6}
    assert put(quantity="area", high=9) == {"quantity": "area", "high": 9}


class Person:
    """An engineer, whose changes rest on the stream as it was at their last look."""

    def __init__(self, stream, name):
        made = stream.http.post("/v1/tokens", json={"name": name, "role": "admin"}).json()
        self.http, self.headers = stream.http, {"Authorization": f"Bearer {made['token']}"}
        self.look()

    def look(self):
        self.revision = self.http.get(PATH).json().get("revision", 0)

    def do(self, request, body=None):
        method, _, path = request.partition(" ")
        url = f"{PATH}{path}{'&' if '?' in path else '?'}based_on={self.revision}"
        content = {"content" if isinstance(body, bytes) else "json": body}
        return self.http.request(method, url, headers=self.headers, **content)


def refusal(reply):
    assert reply.status_code == 409, reply.text
    assert reply.json()["error"]["code"] == "stale"
    return reply.json()["error"]["message"]


def at_once(*calls):
    barrier = Barrier(len(calls))

    def run(call):
        barrier.wait()
        return call()

    with ThreadPoolExecutor(len(calls)) as pool:
        return list(pool.map(run, calls))


@pytest.fixture
def line(trained):
    """Model 3 is active, after 1 and 2. Alarm 1 is open, and there is an event and a limit."""
    for _ in range(2):
        post(trained, f"/models/{retrain(trained)}/promote")
    trained.send([message(n, z=[1.5 * z for z in message(n)["z"]]) for n in range(110, 130)])
    post(trained, "/events", kind="other")
    trained.http.put(f"{PATH}/specifications/h", json=HEIGHT).raise_for_status()
    return trained


def test_two_who_confirm_the_same_rollback_go_back_once(line):
    ada, bob = Person(line, "ada"), Person(line, "bob")
    replies = at_once(*[lambda who=who: who.do("POST /rollback") for who in (ada, bob) * 2])
    assert sorted(reply.status_code for reply in replies) == [200, 409, 409, 409]
    assert line.get()["active_model"] == 2
    told = refusal(bob.do("POST /rollback"))
    assert re.search(r"(ada|bob) went back from model 3 to model 2 at 20\S+ \d\d:\S+ UTC", told)
    assert post(line, "/rollback")["active_model"] == 1  # with no base, as it always was


# What Ada does, what Bob then tries from an older look, and what he is told.
CLASHES = [
    (
        ("PUT", {"alarm_budget": 500, "expected_pace": 9}),
        ("PUT", {"alarm_budget": 700}),
        "ada changed alarm_budget from 10000 to 500 at",
    ),
    (
        ("PUT /specifications/h", {"low": 0.6}),
        ("PUT /specifications/h", HEIGHT),
        'ada set specification "h" to quantity "peak_height", low 0.6, high 0.9',
    ),
    (("PUT /specifications/h", {"low": 0.7}), ("DELETE /specifications/h",), "low 0.7"),
    (("DELETE /specifications/h",), ("PUT /specifications/h", {"low": 0}), "ada deleted spec"),
    (("PUT /specifications/h", HEIGHT), ("PUT /specifications/h", HEIGHT | {"low": 0}), "ada set"),
    (
        ("PUT /sources/1/name", {"name": "{gap}"}),
        ("PUT /sources/1/name", {"name": "tilt"}),
        'ada changed the name of source 1 from none to "{gap}"',
    ),
    (("PUT /sources/1/name", {"name": "gap"}), ("DELETE /sources/1/name",), 'to "gap"'),
    (("DELETE /events/1",), ("DELETE /events/1",), "ada removed this event"),
    (("POST /alarms/1/acknowledge",), ("POST /alarms/1/acknowledge",), "ada acknowledged alarm 1"),
    (("POST /alarms/1/close", CLOSING), ("POST /alarms/1/close", CLOSING), '"Bent nozzle."'),
    (("POST /limits", NEW_LIMITS), ("POST /limits", NEW_LIMITS), "ada took new limits for model 3"),
    (("POST /limits", NEW_LIMITS), ("POST /rollback",), "ada took new limits"),
    (("POST /models/1/promote",), ("POST /models/2/promote",), "ada made model 1 active"),
    (("POST /models/2/promote",), ("POST /limits", NEW_LIMITS), "ada made model 2 active"),
    (("POST /rollback",), ("POST /jobs", {"kind": "rescoring", "model": 2}), "ada went back"),
    (
        ("POST /rollback",),
        ("PUT /specifications/s", {"quantity": "source_1", "high": 1}),
        "ada went back from model 1 to model 3",
    ),
    (("POST /pause",), ("POST /archive",), "ada paused the stream"),
    (("POST /resume",), ("POST /pause",), "ada resumed the stream"),
    (("POST /archive",), ("POST /resume",), "ada archived the stream"),
    (("POST /resume",), ("DELETE ?confirm=bead",), "ada resumed the stream"),
    (("POST /archive",), ("PUT", {"alarm_budget": 700}), "ada archived the stream"),
    (("DELETE ?confirm=bead",), ("PUT", {"alarm_budget": 700}), "ada deleted the stream"),
    (("PUT", {"kind": "surface"}), ("PUT", {"unit": "m"}), "ada created the stream"),
    (
        ("PUT", {"recipe": {"surface": {"table": True}}}),
        ("PUT", {"recipe": None}),
        "ada changed recipe.surface.table from none to true",
    ),
    (
        ("PUT /nominal?format=stl", trimesh.creation.box().export(file_type="stl")),
        ("DELETE /nominal",),
        "ada changed the nominal mesh",
    ),
]


def test_a_stale_change_is_refused_with_what_happened_and_changes_nothing(line):
    ada, bob = Person(line, "ada"), Person(line, "bob")
    line.send(messages(130, 190))
    for hers, his, words in CLASHES:
        ada.look(), bob.look()
        ada.do(*hers).raise_for_status()
        entries = audit_log(line.database)
        assert words in refusal(bob.do(*his))
        assert audit_log(line.database) == entries


def test_nothing_unrelated_refuses_a_change(line):
    """All of these rest on one look, so each has those before it, and scans, in between."""
    ada = Person(line, "ada")
    line.http.patch(f"{PATH}/parts/p1", json={"tags": {"lot": "B"}}).raise_for_status()
    retrain(line)
    changes = [
        ("PUT", {"alarm_budget": 500}),
        ("PUT", {"alarm_budget": 500, "expected_pace": 9}),
        ("PUT /sources/1/name", {"name": "gap"}),
        ("PUT /sources/2/name", {"name": "tilt"}),
        ("PUT /specifications/s", {"quantity": "source_1", "high": 1}),
        ("POST /alarms/1/acknowledge",),
        ("POST /alarms/1/close", CLOSING),
        ("DELETE /events/1",),
        ("POST /pause",),
        ("POST /rollback",),
        ("POST /jobs", {"kind": "rescoring", "model": 1}),
        ("PUT /specifications/h", {"low": 0.6}),
    ]
    for number, change in enumerate(changes):
        line.send([message(200 + number)])
        assert ada.do(*change).is_success, change


def test_changes_of_different_settings_at_once_all_hold(bead):
    ada, expected, changes = Person(bead, "ada"), settings_of(bead.get()), []
    for path, value in OTHER_VALUES.items():
        put_at(expected, path, value)
        put_at(change := {}, path, value)
        changes.append(lambda change=change: ada.do("PUT", change))
    assert {reply.status_code for reply in at_once(*changes)} == {200}
    assert settings_of(bead.get()) == expected


def test_of_many_who_create_or_change_one_thing_at_once_one_succeeds(http, database):
    for based_on, success in (0, 201), (1, 200):
        replies = at_once(
            *[
                lambda n=n, base=based_on: http.put(
                    PATH, params={"based_on": base}, json={"seed": 10 * base + n}
                )
                for n in range(4)
            ]
        )
        won, *lost = sorted(replies, key=lambda reply: reply.status_code)
        assert won.status_code == success and all(map(refusal, lost))
        assert http.get(PATH).json() == won.json()
    assert column(audit_log(database), "action") == ["stream.created", "stream.changed"]


def test_limits_that_a_colleague_takes_during_the_fit_stand(trained, monkeypatch):
    ada, bob = Person(trained, "ada"), Person(trained, "bob")
    after(monkeypatch, VariationModel, "take_limits", lambda: ada.do("POST /limits", NEW_LIMITS))
    assert "ada took new limits" in refusal(bob.do("POST /limits", NEW_LIMITS))
    assert trained.items("/limits")[0]["origin"]["taken_by"] == "ada"


@on_sqlite
def test_a_refusal_tells_the_latest_changes_in_the_streams_zone(bead):
    bob = Person(bead, "bob")
    for seed in range(1, 6):
        bead.set_up(seed=seed, time_zone="Asia/Tokyo")
    told = refusal(bob.do("PUT", {"seed": 9}))
    assert "among 5 changes" in told
    assert re.findall(r"seed from \d to (\d) at \S+ \S+ JST", told) == ["3", "4", "5"]


@on_sqlite
def test_a_revision_that_a_restore_took_away_is_refused(bead):
    reply = bead.http.put(PATH, params={"based_on": 99}, json=SETTINGS | {"seed": 1})
    assert "has no revision 99" in refusal(reply)
