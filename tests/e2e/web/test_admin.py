"""The admin page, on a service whose only admin token is a stored one."""

from contextlib import closing
from datetime import timedelta

import httpx
import pytest
from playwright.sync_api import expect
from sqlalchemy import update

from varisource_services.runtime.application import create_app
from varisource_services.runtime.http_server import serving
from varisource_services.runtime.listening import bind, url_of
from varisource_services.settings import Settings
from varisource_services.store import tables, tokens, webhooks
from varisource_services.store.database import Database


@pytest.fixture
def database(tmp_path):
    with closing(Database.from_settings(Settings(data_dir=tmp_path, database_url=None))) as opened:
        opened.migrate()
        yield opened


@pytest.fixture
def token(database):
    with database.write() as connection:
        return tokens.issue(connection, tokens.ADMIN)


@pytest.fixture
def api(database, token):
    with (
        bind("127.0.0.1", 0) as listener,
        serving(create_app(database, None), listener),
        httpx.Client(base_url=url_of(listener), timeout=120) as client,
    ):
        client.headers["Authorization"] = f"Bearer {token}"
        yield client


@pytest.fixture
def page(visitor, token):
    expect.set_options(timeout=60_000)
    visitor.goto(f"#token={token}")
    visitor.get_by_role("link", name="Admin").click()
    return visitor


def test_the_last_admin_token_is_revoked_only_after_a_warning(page, api):
    page.expected_statuses |= {401, 409}
    page.get_by_role("button", name="Revoke").click()
    page.get_by_role("dialog").get_by_role("button", name="Revoke").click()
    expect(page.get_by_role("heading", name="admin is the last admin token")).to_be_visible()
    assert api.get("/v1/whoami").status_code == 200
    page.get_by_label("Type its name").fill("admin")
    page.get_by_role("button", name="Revoke it anyway").click()
    expect(page.locator(".sign-in")).to_contain_text("its token was revoked")


def test_a_webhook_says_why_it_waits_and_can_be_resumed(page, api, database):
    asked = {
        "andon": {"stopped_at": tables.now()},
        "chat": {"not_before": tables.now() + timedelta(hours=1)},
    }
    for name, state in asked.items():
        api.put(f"/v1/webhooks/{name}", json={"url": "http://127.0.0.1:1"})  # no courier runs
        with database.write() as connection:
            connection.execute(update(tables.webhooks).filter_by(name=name).values(state))
    page.get_by_role("link", name="Webhooks").click()
    for name, words in ("andon", "410 Gone at 20"), ("chat", "no messages until 20"):
        row = page.get_by_role("row", name=name)
        expect(row).to_contain_text(words)
        row.get_by_role("button", name="Resume").click()
        expect(row).to_contain_text("Active")


def test_an_escalation_by_e_mail_is_made_and_changed_without_giving_the_password_again(
    page, api, database
):
    page.get_by_role("link", name="Webhooks").click()
    page.get_by_role("button", name="New webhook").click()
    page.get_by_label("Goes to").select_option("email")
    typed = {"name": "manager", "server": "127.0.0.1:1", "user": "qc@plant", "password": "a/#b c"}
    typed |= {"sender": "qc@plant.example", "recipients": "a@plant.example, b@plant.example"}
    for name, value in (typed | {"minutes": "15"}).items():
        page.locator(f"dialog [name={name}]").fill(value)
    page.get_by_role("button", name="Create").click()
    row = page.get_by_role("row", name="manager")
    expect(row).to_contain_text("If not acknowledged in 15 minutes")
    row.get_by_role("button", name="Change").click()
    page.locator("dialog [name=minutes]").fill("")
    page.get_by_role("button", name="Save").click()
    expect(row).to_contain_text("At once")

    saved = api.get("/v1/webhooks/manager").json()
    assert saved["recipients"] == ["a@plant.example", "b@plant.example"]
    assert saved["workbench_url"] == str(api.base_url).rstrip("/")
    with database.write() as connection:
        url = httpx.URL(webhooks.credentials_of(connection, database.key, "manager").url)
    assert (url.scheme, url.username, url.password) == ("smtp+starttls", "qc@plant", "a/#b c")
    api.delete("/v1/webhooks/manager")


def test_a_webhook_whose_key_is_lost_says_so_and_can_be_set_again(page, api, database):
    api.put("/v1/webhooks/andon", json={"url": "http://127.0.0.1:1"})
    database.key.file.unlink()
    page.get_by_role("link", name="Webhooks").click()
    row = page.get_by_role("row", name="andon")
    expect(row).to_contain_text("secret.key")
    row.get_by_role("button", name="Set again").click()
    page.get_by_label("Address").fill("http://127.0.0.1:1")
    page.get_by_role("button", name="Save").click()
    expect(page.get_by_text("whsec_")).to_be_visible()
    expect(row).to_contain_text("Active")
