from contextlib import closing

import pytest

from tests import migrated
from tests.integration.harness import BASELINE, Bead, messages
from tests.integration.one_app import http as http
from varisource_services.settings import Settings
from varisource_services.store.database import Database


@pytest.fixture(params=["sqlite", "postgresql"])
def database(request, tmp_path):
    url = None
    if request.param == "postgresql":
        url = migrated.new_on(request.getfixturevalue("postgres"))
    else:
        migrated.put_sqlite_in(tmp_path)
    with closing(Database.from_settings(Settings(data_dir=tmp_path, database_url=url))) as opened:
        opened.migrate()
        yield opened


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
