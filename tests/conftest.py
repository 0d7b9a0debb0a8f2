import gc
import os
import shutil
from pathlib import Path

import pytest
import structlog
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")

SHARED_DATA = Path(__file__).parents[2] / "shared" / "data"
SLOW_FIXTURES = {"browser", "gasket_model", "kafka", "postgres", "shared_data"}


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """A test on both databases asks for the server only as it runs, so its id is looked at."""
    for item in items:
        parameters = item.callspec.id.split("-") if hasattr(item, "callspec") else ()
        on_postgresql = any(each.endswith("postgresql") for each in parameters)
        if on_postgresql or SLOW_FIXTURES.intersection(item.fixturenames):
            item.add_marker("slow")


def pytest_collection_finish():
    """Full collections took a tenth of the time, mostly in looking through the imports."""
    gc.freeze()
    gc.set_threshold(*gc.get_threshold()[:2], 100)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """CI has every server, browser and data set, so a skip there hides a broken set-up."""
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome = "failed"
        report.longrepr = f"Skipping is a failure in CI: {report.longrepr}"
    return report


@pytest.fixture(autouse=True)
def fresh_logging():
    """A command that runs inside a test binds the log to that test's captured output."""
    yield
    structlog.reset_defaults()


@pytest.fixture(scope="session")
def shared_data():
    if not SHARED_DATA.is_dir():
        pytest.skip("the public data sets are not in ../shared/data")
    return SHARED_DATA


@pytest.fixture(scope="module")
def browser():
    """Per file, since Playwright keeps an event loop running, which `asyncio.run` refuses."""
    from playwright.sync_api import sync_playwright

    chromium = shutil.which("chromium")
    if not chromium:
        pytest.skip("chromium is not on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture(scope="session")
def pki(tmp_path_factory):
    from tests.servers.certificates import make_certificates

    return make_certificates(tmp_path_factory.mktemp("pki"))


@pytest.fixture(scope="session")
def postgres():
    from tests.servers.postgres import find_programs, running_postgres

    if not find_programs():
        pytest.skip("PostgreSQL is not installed")
    with running_postgres(fsync=False) as server:
        yield server


@pytest.fixture(scope="session")
def kafka():
    from tests.servers.kafka import installed, running_kafka

    if not installed():
        pytest.skip("Java or Kafka's jars are not installed; ./run test installs them")
    with running_kafka() as server:
        yield server
