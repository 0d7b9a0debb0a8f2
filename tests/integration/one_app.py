"""One app for many short tests: building it would be most of each."""

from functools import cache
from types import SimpleNamespace
from unittest.mock import patch

import pytest
from sqlalchemy import make_url
from starlette.testclient import TestClient

from tests.integration.harness import TOKEN
from varisource_services.access.gate import Gate
from varisource_services.api import app as wiring
from varisource_services.api.context import Context
from varisource_services.api.probes import probes
from varisource_services.ingest.ingestor import Ingestor
from varisource_services.metrics import Metrics
from varisource_services.runtime import application
from varisource_services.store.database import Database


@pytest.fixture
def http(database):
    with client_of(database) as client:
        yield client


def client_of(database):
    return TestClient(app_on(database), headers={"Authorization": f"Bearer {TOKEN}"})


def app_on(database):
    """From now on it serves this database. For two apps at once, use `create_app`."""
    app, metrics = _app(), Metrics(database)
    app.state.context = Context(
        database, Ingestor(database, metrics), metrics, Gate(database, TOKEN)
    )
    return app


@cache
def _app():
    following = probes(  # the real ones are tied to the first database
        SimpleNamespace(render=lambda: app.state.context.metrics.render()),
        lambda: app.state.context.ingestor.readiness.check(),
    )
    with patch.object(wiring, "probes", return_value=following):
        app = application.create_app(Database(make_url("sqlite://")), None)
    return app
