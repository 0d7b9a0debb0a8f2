import re
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from functools import partial

import pytest
from fastapi.routing import iter_route_contexts
from sqlalchemy import insert, select
from starlette.testclient import TestClient
from typer.testing import CliRunner

from tests.integration.harness import PATH, TOKEN, column, message
from tests.integration.trainers import rows
from varisource.errors import VarisourceError
from varisource_services.cli.tokens import tokens as command
from varisource_services.runtime.application import create_app
from varisource_services.settings import Settings
from varisource_services.store import audit, revisions, tables, tokens
from varisource_services.store.database import Database

HEALTH = {"/healthz", "/readyz", "/metrics"}
# They describe the API and hold no data.
DOCUMENTATION = {"/", "/docs", "/docs/oauth2-redirect", "/openapi.json"}
FOLDERS = {"/static-offline-docs", "/assets"}

# A line and a viewer each may do something that the other may not.
ALLOWED = {
    "any": {"line", "other line", "viewer", "engineer", "admin"},
    "line or viewer": {"line", "viewer", "engineer", "admin"},
    "line": {"line", "engineer", "admin"},
    "viewer": {"viewer", "engineer", "admin"},
    "engineer": {"engineer", "admin"},
    "admin": {"admin"},
}
STREAM = "/v1/streams/{stream}"
WEAKEST_ROLE = {
    "GET /v1/whoami": "any",
    "GET /v1/tokens": "admin",
    "POST /v1/tokens": "admin",
    "DELETE /v1/tokens/{name}": "admin",
    "GET /v1/audit": "engineer",
    "POST /v1/rejections/dismiss": "engineer",
    "GET /v1/streams": "viewer",
    f"GET {STREAM}": "viewer",
    f"PUT {STREAM}": "engineer",
    f"POST {STREAM}/scans": "line",
    f"POST {STREAM}/score": "line or viewer",
    f"GET {STREAM}/scans/{{sequence}}": "viewer",
    f"GET {STREAM}/scans/{{sequence}}/message": "viewer",
    f"POST {STREAM}/blobs": "line",
    f"GET {STREAM}/nominal": "viewer",
    f"PUT {STREAM}/nominal": "engineer",
    f"DELETE {STREAM}/nominal": "engineer",
    f"GET {STREAM}/models/{{model}}/surface": "viewer",
    f"POST {STREAM}/decode": "viewer",
    f"GET {STREAM}/parts": "viewer",
    f"GET {STREAM}/parts.csv": "viewer",
    f"GET {STREAM}/parts.parquet": "viewer",
    f"GET {STREAM}/parts/{{part_id}}": "viewer",
    f"PATCH {STREAM}/parts/{{part_id}}": "engineer",
    f"GET {STREAM}/charts": "viewer",
    f"GET {STREAM}/models": "viewer",
    f"POST {STREAM}/models": "engineer",
    f"GET {STREAM}/models/{{model}}": "viewer",
    f"GET {STREAM}/models/{{model}}/file": "viewer",
    f"GET {STREAM}/models/{{model}}/baseline": "viewer",
    f"POST {STREAM}/models/{{model}}/promote": "engineer",
    f"POST {STREAM}/rollback": "engineer",
    f"GET {STREAM}/jobs": "viewer",
    f"POST {STREAM}/jobs": "engineer",
    f"GET {STREAM}/jobs/{{job}}": "viewer",
    f"POST {STREAM}/jobs/{{job}}/cancel": "engineer",
    f"GET {STREAM}/rejections": "viewer",
    f"POST {STREAM}/rejections/replay": "engineer",
    "GET /v1/rejections": "viewer",
    "GET /v1/rejections/{rejection}/payload": "viewer",
    "GET /v1/losses": "viewer",
    f"GET {STREAM}/series": "viewer",
    f"GET {STREAM}/tags": "viewer",
    "GET /v1/plant": "viewer",
    f"GET {STREAM}/models/{{model}}/sources/{{number}}/sweep": "viewer",
    f"POST {STREAM}/models/{{model}}/moves": "viewer",
    f"GET {STREAM}/models/{{model}}/drawing": "viewer",
    f"GET {STREAM}/scans/{{sequence}}/pictures": "viewer",
    "POST /v1/files/reading": "engineer",
    "POST /v1/files/preview": "engineer",
    f"POST {STREAM}/imports": "engineer",
    "POST /v1/session": "viewer",
    "DELETE /v1/session": "viewer",
    "GET /v1/alarms": "viewer",
    f"GET {STREAM}/charts/{{statistic}}": "viewer",
    f"GET {STREAM}/capability": "viewer",
    f"POST {STREAM}/gauge-studies": "engineer",
    f"GET {STREAM}/gauge-studies": "viewer",
    f"GET {STREAM}/gauge-studies/{{study}}": "viewer",
    f"GET {STREAM}/specifications": "viewer",
    f"GET {STREAM}/specifications/{{name}}": "viewer",
    f"GET {STREAM}/rules": "viewer",
    f"GET {STREAM}/rules/{{version}}": "viewer",
    f"GET {STREAM}/envelope": "viewer",
    f"GET {STREAM}/alarms/{{alarm}}/containment": "viewer",
    f"GET {STREAM}/alarms/{{alarm}}/parts": "viewer",
    f"GET {STREAM}/alarms/{{alarm}}/parts.csv": "viewer",
    f"GET {STREAM}/decisions": "viewer",
    f"POST {STREAM}/decisions": "engineer",
    f"GET {STREAM}/held-parts": "viewer",
    f"GET {STREAM}/part-states/{{part_id}}": "line or viewer",
    f"GET {STREAM}/events": "viewer",
    f"GET {STREAM}/sources": "viewer",
    f"GET {STREAM}/sources/drivers": "viewer",
    f"GET {STREAM}/alarms": "viewer",
    f"GET {STREAM}/alarms/{{alarm}}": "viewer",
    f"GET {STREAM}/limits": "viewer",
    f"PUT {STREAM}/specifications/{{name}}": "engineer",
    f"DELETE {STREAM}/specifications/{{name}}": "engineer",
    f"POST {STREAM}/events": "engineer",
    f"DELETE {STREAM}/events/{{event}}": "engineer",
    f"PUT {STREAM}/sources/{{number}}/name": "engineer",
    f"DELETE {STREAM}/sources/{{number}}/name": "engineer",
    f"POST {STREAM}/pause": "engineer",
    f"POST {STREAM}/resume": "engineer",
    f"POST {STREAM}/archive": "engineer",
    f"POST {STREAM}/alarms/{{alarm}}/acknowledge": "engineer",
    f"POST {STREAM}/alarms/{{alarm}}/close": "engineer",
    f"POST {STREAM}/limits": "engineer",
    f"DELETE {STREAM}": "admin",
    "GET /v1/webhooks": "admin",
    "PUT /v1/webhooks/{name}": "admin",
    "GET /v1/webhooks/{name}": "admin",
    "DELETE /v1/webhooks/{name}": "admin",
    "POST /v1/webhooks/{name}/resume": "admin",
    "POST /v1/webhooks/{name}/trial": "admin",
    "GET /v1/webhooks/{name}/deliveries": "admin",
    "GET /v1/webhooks/{name}/deliveries/{delivery}": "admin",
    "POST /v1/webhooks/{name}/deliveries/{delivery}/redeliver": "admin",
}
on_sqlite = pytest.mark.parametrize("database", ["sqlite"], indirect=True)


def routes_of(app):
    """Also those that the OpenAPI document leaves out."""
    return {
        f"{method} {route.path_format}"
        for route in iter_route_contexts(app.routes)
        if route.path not in HEALTH | DOCUMENTATION | FOLDERS
        for method in route.methods or ["ANY"]
    }


def call(http, route, headers=None, stream="bead", number=1):
    method, template = route.split()
    path = re.sub(r"{\w+}", str(number), template.replace("{stream}", stream))
    return http.request(method, path, headers=headers, content="{")


def bearer(token):
    return {"Authorization": f"Bearer {token}"}


def new_token(http, name, role="viewer", **rights):
    response = http.post("/v1/tokens", json={"name": name, "role": role, **rights})
    return response.raise_for_status().json()["token"]


@on_sqlite
def test_every_route_has_its_weakest_role_stated(http):
    assert routes_of(http.app) == WEAKEST_ROLE.keys()


@on_sqlite
def test_every_route_refuses_a_query_parameter_that_it_does_not_know(bead, http):
    for route in routes_of(http.app) | {f"GET {path}" for path in HEALTH}:
        response = call(http, f"{route}?cavity=1")
        assert response.status_code == 422, route
        assert "no query parameter 'cavity'" in response.json()["error"]["message"]
    assert http.get(f"{PATH}/parts?alarm=1").status_code == 422
    assert "Did you mean verdict?" in http.get(f"{PATH}/parts?verdicts=fail").text
    assert http.get(f"{PATH}/specifications?limit=5&order=newest").status_code == 200


@on_sqlite
def test_every_route_refuses_a_missing_wrong_or_revoked_token(bead, http):
    revoked = new_token(http, "gone", "admin")
    http.delete("/v1/tokens/gone").raise_for_status()
    del http.headers["Authorization"]
    unreadable, basic = {"Authorization": b"Bearer \xe9"}, {"Authorization": f"Basic {TOKEN}"}
    for route in routes_of(http.app):
        for headers in ({}, bearer("vs_wrong"), bearer(revoked), unreadable, basic):
            response = call(http, route, headers)
            assert response.status_code == 401, (route, headers)
            assert "vs_" not in response.text


@on_sqlite
def test_every_route_refuses_exactly_the_tokens_that_are_too_weak(bead, http):
    held = {role: new_token(http, f"a-{role}", role) for role in ("viewer", "engineer", "admin")}
    held["line"] = new_token(http, "press-1", "line", streams=["seal", "bead"])
    held["other line"] = new_token(http, "press-2", "line", streams=["beads", "BEAD"])
    for route in routes_of(http.app):
        statuses = {who: call(http, route, bearer(held[who])).status_code for who in held}
        let_in = {who for who, status in statuses.items() if status not in (401, 403)}
        assert let_in == ALLOWED[WEAKEST_ROLE[route]], route


def test_every_route_refuses_a_bad_stream_name_and_an_id_past_its_column(bead, http):
    for route in routes_of(http.app):
        if "{stream}" in route:
            for name in ("a%00b", "a%0A", "%ED%A0%80", "x" * 65):
                assert call(http, route, stream=name).status_code == 422, (route, name)
        if "{" in route.replace("{stream}", ""):
            refusals = (409,) if "{statistic}" in route else (404, 422)  # there is no model yet
            for number in (2**31, 2**63):
                assert call(http, route, number=number).status_code in refusals, route
        if route.startswith("GET"):
            for query in (f"cursor={10**18 - 1}", "stream=%00&actor=%00&part_id=%00"):
                assert call(http, f"{route}?{query}").status_code < 500, route


@on_sqlite
def test_the_open_pages_hold_no_data(bead, http):
    bead.send([message(0, part_id="secret-part")])
    del http.headers["Authorization"]
    for path in HEALTH | DOCUMENTATION:
        assert "secret-part" not in http.get(path).raise_for_status().text


def test_a_token_is_shown_once_and_knows_its_holder(bead, http, database, capfd):
    token = new_token(http, "press-1", "line", streams=["bead"])
    me = http.get("/v1/whoami", headers=bearer(token)).json()
    assert me == {"name": "press-1", "role": "line", "streams": ["bead"]}
    sent = http.post(f"{PATH}/scans", json={"scans": [message(0)]}, headers=bearer(token))
    assert column(sent.json()["items"], "status") == ["waiting"]

    mistaken = [
        http.delete(f"/v1/tokens/{token}"),
        http.post("/v1/tokens", json={"name": token, "role": "viewer"}),
    ]
    assert [response.status_code for response in mistaken] == [404, 422]
    with database.read() as connection:
        stored = connection.execute(select(tables.tokens)).all()
    replies = [http.get("/v1/tokens"), http.get("/v1/audit"), *mistaken]
    assert token not in str([stored, [reply.text for reply in replies], capfd.readouterr()])


def test_revoking_holds_at_once_in_another_process(http, database):
    token = new_token(http, "ada")
    with closing(Database(database.url)) as same:
        other = TestClient(create_app(same, None), headers=bearer(token))
        assert other.get("/v1/streams").status_code == 200
        first, again = (http.delete("/v1/tokens/ada").json() for _ in range(2))
        assert other.get("/v1/streams").status_code == 401
    assert first["revoked_at"]
    assert [first] == [again] == http.get("/v1/tokens").json()["items"]


def test_a_token_needs_sound_rights_and_a_name_of_its_own(http):
    new_token(http, "used")
    http.delete("/v1/tokens/used")
    for changes, status in (
        ({"name": "(trainer)"}, 422),
        ({"name": "a\n"}, 422),
        ({"name": "admin"}, 409),
        ({"name": "used"}, 409),
        ({"role": "root"}, 422),
        ({"role": "line"}, 422),
        ({"role": "line", "streams": ["*"]}, 422),
        ({"streams": ["bead"]}, 422),
    ):
        response = http.post("/v1/tokens", json={"name": "ada", "role": "viewer"} | changes)
        assert response.status_code == status, changes
    assert column(http.get("/v1/tokens").json()["items"], "name") == ["used"]


def test_the_token_in_the_settings_replaces_the_stored_admin_and_cannot_be_revoked(http, database):
    with database.write() as connection:
        stored = tokens.issue(connection, tokens.ADMIN)
    assert http.get("/v1/whoami", headers=bearer(stored)).status_code == 401
    assert http.delete("/v1/tokens/admin").status_code == 409


def test_the_audit_log_names_who_changed_tokens_and_tags(bead, http):
    bead.send([message(0, tags={"lot": "A"})])
    ada = bearer(new_token(http, "ada", "engineer"))
    http.patch(f"{PATH}/parts/p0", json={"tags": {"lot": "B", "leak": 2}}, headers=ada)
    http.patch(f"{PATH}/parts/nobody", json={"tags": {"lot": "B"}}, headers=ada)
    for _ in range(2):
        http.delete("/v1/tokens/ada")

    def entries(**query):
        return http.get("/v1/audit", params=query).json()["items"]

    assert [(e["actor"], e["action"]) for e in entries(order="newest", limit=3)] == [
        ("admin", "token.revoked"),
        ("ada", "part.tagged"),
        ("admin", "token.created"),
    ]
    assert column(entries(actor="ada"), "detail") == [
        {"part_id": "p0", "tags": {"lot": "B", "leak": 2}, "before": {"lot": "A"}}
    ]
    assert set(column(entries(stream="bead"), "stream")) == {"bead"}
    assert column(entries(action="token.revoked"), "detail") == [{"name": "ada"}]


def run_on(database, *words):
    url = {"VARISOURCE_DATABASE_URL": database.url.render_as_string()}
    return CliRunner().invoke(command, words, env=url, catch_exceptions=False).stdout


def test_a_deleted_streams_tokens_do_not_hold_for_a_new_one_of_its_name(bead, http):
    only = bearer(new_token(http, "press-1", "line", streams=["bead"]))
    both = bearer(new_token(http, "press-2", "line", streams=["bead", "beads"]))
    http.post(f"{PATH}/archive").raise_for_status()
    http.delete(PATH, params={"confirm": "bead"}).raise_for_status()
    later = bearer(new_token(http, "press-3", "line", streams=["bead"]))
    bead.set_up().raise_for_status()
    sent = [
        http.post(f"{PATH}/scans", json={"scans": [message(0)]}, headers=each).status_code
        for each in (only, both, later)
    ]
    assert sent == [401, 403, 200]
    assert http.get("/v1/whoami", headers=both).json()["streams"] == ["beads"]


def test_the_last_admin_token_is_revoked_only_on_confirmation(http, database):
    ada = new_token(http, "ada", "admin")
    for name, role in ("bob", "admin"), ("eve", "engineer"):
        new_token(http, name, role)
    own = TestClient(create_app(database, None), headers=bearer(ada))
    assert own.delete("/v1/tokens/bob").status_code == 200
    for query in {}, {"confirm": "yes"}:
        refusal = own.delete("/v1/tokens/ada", params=query)
        assert (refusal.status_code, refusal.json()["error"]["code"]) == (409, "last_admin")
    with pytest.raises(VarisourceError, match=r"last admin token.*--last-admin"):
        run_on(database, "revoke", "ada")
    assert own.delete("/v1/tokens/ada", params={"confirm": "ada"}).status_code == 200
    run_on(database, "create", "cat", "--role", "admin")
    assert run_on(database, "revoke", "cat", "--last-admin") == "Revoked cat.\n"


def test_of_two_admins_who_revoke_each_other_at_once_one_is_left(http, database, monkeypatch):
    held = {name: bearer(new_token(http, name, "admin")) for name in ("ada", "bob")}
    own, revoke, both_in = (
        TestClient(create_app(database, None)),
        tokens.revoke,
        threading.Barrier(2),
    )

    def once_both_have_checked(*arguments):
        with suppress(threading.BrokenBarrierError):
            both_in.wait(0.5)
        return revoke(*arguments)

    def ends(actor, other):
        return own.delete(f"/v1/tokens/{other}", headers=held[actor]).is_success

    monkeypatch.setattr(tokens, "revoke", once_both_have_checked)
    with ThreadPoolExecutor(2) as admins:
        assert sum(admins.map(ends, ("ada", "bob"), ("bob", "ada"))) == 1
    assert column(http.get("/v1/tokens").json()["items"], "revoked_at").count(None) == 1


def test_the_command_works_straight_on_the_database(http, database):
    run = partial(run_on, database)
    token = run("create", "press-1", "--role", "line", "--stream", "a", "--stream", "b").strip()
    assert http.get("/v1/whoami", headers=bearer(token)).json()["streams"] == ["a", "b"]
    assert run("list").splitlines()[1].split()[:4] == ["press-1", "line", "a", "b"]
    run("revoke", "press-1")
    assert http.get("/v1/whoami", headers=bearer(token)).status_code == 401
    assert column(http.get("/v1/audit").json()["items"], "actor") == ["(command line)"] * 2
    with pytest.raises(VarisourceError, match="needs at least one stream"):
        run("create", "press-2", "--role", "line")


def test_the_command_sets_up_a_new_database_but_not_in_a_mistyped_folder(tmp_path):
    def create(folder):
        words = ["create", "ada", "--role", "admin", "--data-dir", str(folder)]
        return CliRunner().invoke(command, words)

    assert create(tmp_path).stdout.startswith("vs_")
    assert "is no folder" in str(create(tmp_path / "typo").exception)


@pytest.mark.parametrize("kind", ["sqlite", "postgresql"])
def test_an_upgrade_ends_the_rights_to_streams_that_were_deleted_before(kind, request, tmp_path):
    def grant(name, *streams):
        given = {"name": name, "streams": list(streams)}
        token = {"role": "line", "digest": name.encode()}
        hook = {"url": "https://andon.example", "secret": "whsec_"}
        for table, more in (tables.tokens, token), (tables.webhooks, hook):
            connection.execute(insert(table).values(**given, **more))
            audit.record(connection, "admin", f"{table.name[:-1]}.created", None, name=name)

    url = request.getfixturevalue("postgres").new_database() if kind == "postgresql" else None
    with closing(Database.from_settings(Settings(data_dir=tmp_path, database_url=url))) as old:
        with old.write() as connection:
            revisions.upgrade(connection, "0007")
            grant("a", "gone")
            grant("b", "gone", "made-anew", "to-come")
            for stream in "gone", "made-anew":
                audit.record(connection, "admin", "stream.deleted", stream)
            grant("c", "gone")
            connection.execute(insert(tables.streams).values(name="made-anew", settings={}))
        old.migrate()
        held, hooks = rows(old, tables.tokens), rows(old, tables.webhooks)
    assert column(hooks, "streams") == [[], ["made-anew", "to-come"], ["gone"]]
    assert column(held, "streams")[1:] == column(hooks, "streams")[1:]
    assert [bool(token["revoked_at"]) for token in held] == [True, False, False]
