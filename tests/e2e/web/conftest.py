"""A service with its trainer inside the test process, and a browser page that is signed in."""

import threading
from contextlib import closing, contextmanager

import httpx
import pytest

from tests import migrated
from tests.integration.harness import TOKEN
from varisource_services.runtime.application import create_app
from varisource_services.runtime.http_server import serving
from varisource_services.runtime.listening import bind, url_of
from varisource_services.settings import Settings
from varisource_services.store.database import Database
from varisource_services.training.trainer import Trainer


@pytest.fixture(scope="module")
def database(request, tmp_path_factory):
    """SQLite, unless a test's parameter names PostgreSQL."""
    folder, url = tmp_path_factory.mktemp("workbench"), None
    if getattr(request, "param", None) == "postgresql":
        url = migrated.new_on(request.getfixturevalue("postgres"))
    else:
        migrated.put_sqlite_in(folder)
    settings = Settings(data_dir=folder, database_url=url, blob_url=str(folder / "blobs"))
    with closing(Database.from_settings(settings)) as opened:
        opened.migrate()
        yield opened


@pytest.fixture(scope="module")
def api(database):
    """An admin's client. The tests of one file share the service."""
    with bind("127.0.0.1", 0) as listener:
        trainer = Trainer(database)
        training = threading.Thread(target=trainer.run, daemon=True)
        training.start()
        url, headers = url_of(listener), {"Authorization": f"Bearer {TOKEN}"}
        with (
            serving(create_app(database, TOKEN), listener),
            httpx.Client(base_url=url, headers=headers, timeout=120) as client,
        ):
            yield client
        trainer.hand_back()
        training.join()


@contextmanager
def visiting(api, browser):
    """It fails at its end on any console error, and on any request to another host.

    A test that provokes a refusal names its status in `page.expected_statuses`.
    """
    home, faults = str(api.base_url).rstrip("/") + "/", []
    with browser.new_context(base_url=home, viewport={"width": 1366, "height": 800}) as context:
        page = context.new_page()
        page.set_default_timeout(60_000)
        page.expected_statuses = set()

        def on_console(message):
            expected = any(f"status of {n}" in message.text for n in page.expected_statuses)
            if message.type == "error" and not expected:
                faults.append(message.text)

        def on_request(request):
            if not request.url.startswith((home, "data:", "blob:")):
                faults.append(request.url)

        page.on("console", on_console)
        page.on("pageerror", lambda error: faults.append(str(error)))
        context.on("request", on_request)
        yield page
    assert faults == []


def signed_in(visitor):
    from playwright.sync_api import expect

    expect.set_options(timeout=60_000)
    visitor.goto(f"#token={TOKEN}")
    visitor.get_by_role("button", name="Sign out").wait_for()
    return visitor


@pytest.fixture
def visitor(api, browser):
    """Not signed in."""
    with visiting(api, browser) as page:
        yield page


@pytest.fixture
def page(visitor):
    """Signed in as an admin. Go on with `page.goto("#/...")`."""
    return signed_in(visitor)
