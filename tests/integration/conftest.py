from contextlib import closing

import pytest
from starlette.testclient import TestClient

from tests.integration.harness import BASELINE, TOKEN, Bead, messages
from varisource_services.api.app import create_app
from varisource_services.settings import Settings
from varisource_services.store.database import Database


@pytest.fixture(params=["sqlite", "postgresql"])
def database(request, tmp_path):
    on_server = request.param == "postgresql"
    url = request.getfixturevalue("postgres").new_database() if on_server else None
    with closing(Database.from_settings(Settings(data_dir=tmp_path, database_url=url))) as opened:
        opened.migrate()
        yield opened


@pytest.fixture
def http(database):
    app = create_app(database, TOKEN)
    with TestClient(app, headers={"Authorization": f"Bearer {TOKEN}"}) as client:
        yield client


@pytest.fixture
def bead(http, database):
    """An empty stream."""
    stream = Bead(http, database)
    stream.set_up().raise_for_status()
    return stream


@pytest.fixture
def trained(bead):
    bead.send(messages(0, BASELINE))
    assert bead.train()
    return bead
