from dataclasses import replace
from datetime import timedelta

import pytest
from sqlalchemy import update

from tests.integration.harness import PATH, SETTINGS, TOKEN, on_sqlite
from tests.integration.trainers import audit_log, rows
from varisource_services.access.gate import Gate
from varisource_services.store import tables, tokens

OWN_PAGE = {"X-Requested-With": "varisource", "Sec-Fetch-Site": "same-origin"}


def sign_in(http, role="engineer"):
    token = http.post("/v1/tokens", json={"name": "ada", "role": role}).json()["token"]
    admin = {"Authorization": http.headers.pop("Authorization")}
    return http.post("/v1/session", headers={"Authorization": f"Bearer {token}"}), admin


def whoami(http, cookie):
    return http.get("/v1/whoami", headers={"Cookie": f"varisource={cookie}"}).status_code


def test_the_cookie_stands_for_its_token_until_that_is_revoked(http, database):
    _, admin = sign_in(http)
    assert http.get("/v1/whoami").json()["name"] == "ada"
    assert http.put(PATH, json=SETTINGS, headers=OWN_PAGE).status_code == 201
    assert http.get("/v1/tokens").status_code == 403
    http.delete("/v1/tokens/ada", headers=admin).raise_for_status()
    assert http.get("/v1/whoami").status_code == 401
    assert rows(database, tables.sessions) == []


def test_the_cookie_is_no_token_cannot_renew_itself_and_ends_at_sign_out(http, database):
    cookie = sign_in(http)[0].cookies["varisource"]
    assert cookie not in str(rows(database, tables.sessions))
    assert http.get("/v1/whoami", headers={"Authorization": f"Bearer {cookie}"}).status_code == 401
    assert whoami(http, TOKEN) == 401
    assert http.post("/v1/session", headers=OWN_PAGE).status_code == 401
    assert whoami(http, cookie) == 200
    http.delete("/v1/session", headers=OWN_PAGE).raise_for_status()
    assert whoami(http, cookie) == 401


@pytest.mark.parametrize(("role", "hours"), [("engineer", 12), ("viewer", 7 * 24)])
def test_a_session_runs_out_and_is_then_removed(http, database, role, hours):
    reply, admin = sign_in(http, role)
    assert f"Max-Age={hours * 3600};" in reply.headers["Set-Cookie"]
    [session] = rows(database, tables.sessions)
    assert session["expires_at"] - session["created_at"] == timedelta(hours=hours)
    with database.write() as connection:
        connection.execute(update(tables.sessions).values(expires_at=session["created_at"]))
    assert whoami(http, reply.cookies["varisource"]) == 401
    http.cookies.clear()
    http.post("/v1/session", headers=admin).raise_for_status()
    assert len(rows(database, tables.sessions)) == 1


def test_replacing_the_admin_token_ends_its_sessions(http, database):
    def issue():
        with database.write() as connection:
            return {"Authorization": f"Bearer {tokens.issue(connection, tokens.ADMIN)}"}

    state, given = http.app.state, http.post("/v1/session").cookies["varisource"]
    del http.headers["Authorization"]
    assert whoami(http, given) == 200
    assert rows(database, tables.sessions)[0]["token_digest"] != tokens.digest(TOKEN)
    state.context = replace(state.context, gate=Gate(database, TOKEN[::-1]))
    assert whoami(http, given) == 401

    state.context = replace(state.context, gate=Gate(database, None))
    stored = http.post("/v1/session", headers=issue()).cookies["varisource"]
    assert whoami(http, stored) == 200
    issue()
    assert (whoami(http, stored), rows(database, tables.sessions)) == (401, [])


def test_a_request_in_the_name_of_the_browsers_earlier_user_is_refused(http, database):
    first, admin = sign_in(http)
    http.post("/v1/session", headers=admin).raise_for_status()
    log, as_ada = audit_log(database), OWN_PAGE | {"X-Signed-In-As": "ada"}
    for method, path in ("PUT", PATH), ("GET", "/v1/tokens"), ("DELETE", "/v1/session"):
        refusal = http.request(method, path, json=SETTINGS, headers=as_ada)
        assert (refusal.status_code, refusal.json()["error"]["code"]) == (409, "other_user")
    assert audit_log(database) == log
    assert whoami(http, first.cookies["varisource"]) == 401


@on_sqlite
@pytest.mark.parametrize(
    "headers",
    [{}, OWN_PAGE | {"Sec-Fetch-Site": "cross-site"}, OWN_PAGE | {"Sec-Fetch-Site": "same-site"}],
)
def test_another_page_can_change_nothing_with_the_cookie(http, headers):
    sign_in(http)
    assert http.put(PATH, json=SETTINGS, headers=headers).status_code == 403
    assert http.get(PATH).status_code == 404
    asking = {"Origin": "http://127.0.0.1:1", "Access-Control-Request-Method": "PUT"}
    assert "access-control-allow-origin" not in http.options(PATH, headers=asking).headers


@on_sqlite
def test_over_tls_the_cookie_is_sent_over_tls_only(http):
    assert "Secure" not in http.post("/v1/session").headers["Set-Cookie"]
    assert "Secure" in http.post("https://testserver/v1/session").headers["Set-Cookie"]


@on_sqlite
def test_the_pages_may_load_nothing_from_elsewhere(http):
    for path in ("/", "/assets/main.js", "/assets/figures.js"):
        policy = http.get(path).raise_for_status().headers["Content-Security-Policy"]
        assert policy.startswith("default-src 'self'")
    assert http.get("/assets/%2e%2e/site.py").status_code == 404
