"""An `http` fixture for modules of many short tests: building the app would be most of each."""

import pytest
from starlette.testclient import TestClient

from tests.integration.harness import TOKEN
from varisource_services.api.app import create_app
from varisource_services.api.context import Context
from varisource_services.ingest.ingestor import Ingestor
from varisource_services.metrics import Metrics

_apps = []


@pytest.fixture
def http(database):
    """Its /v1 routes serve this test's database. The probes don't, so test those elsewhere."""
    if not _apps:
        _apps.append(create_app(database, TOKEN))
    app, metrics = _apps[0], Metrics(database)
    app.state.context = Context(database, Ingestor(database, metrics), metrics, TOKEN)
    with TestClient(app, headers={"Authorization": f"Bearer {TOKEN}"}) as client:
        yield client
