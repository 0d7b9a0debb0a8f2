import pytest

from tests.integration.harness import PATH, SETTINGS

pytestmark = pytest.mark.parametrize("database", ["sqlite"], indirect=True)
OWN_PAGE = {"X-Requested-With": "varisource", "Sec-Fetch-Site": "same-origin"}


def sign_in(http, role="engineer"):
    token = http.post("/v1/tokens", json={"name": "ada", "role": role}).json()["token"]
    admin = {"Authorization": http.headers.pop("Authorization")}
    return http.post("/v1/session", headers={"Authorization": f"Bearer {token}"}), admin


def test_the_cookie_stands_for_its_token_until_that_is_revoked(http):
    _, admin = sign_in(http)
    assert http.get("/v1/whoami").json()["name"] == "ada"
    assert http.put(PATH, json=SETTINGS, headers=OWN_PAGE).status_code == 201
    assert http.get("/v1/tokens").status_code == 403
    http.delete("/v1/tokens/ada", headers=admin).raise_for_status()
    assert http.get("/v1/whoami").status_code == 401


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


def test_over_tls_the_cookie_is_sent_over_tls_only(http):
    assert "Secure" not in http.post("/v1/session").headers["Set-Cookie"]
    assert "Secure" in http.post("https://testserver/v1/session").headers["Set-Cookie"]


def test_the_pages_may_load_nothing_from_elsewhere(http):
    for path in ("/", "/assets/main.js", "/assets/figures.js"):
        policy = http.get(path).raise_for_status().headers["Content-Security-Policy"]
        assert policy.startswith("default-src 'self'")
    assert http.get("/assets/%2e%2e/site.py").status_code == 404
