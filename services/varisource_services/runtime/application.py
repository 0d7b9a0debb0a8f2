"""The API and the workbench as one application, on one ingest path."""

from fastapi import FastAPI

from varisource_services.access.gate import Gate
from varisource_services.api.app import create_api
from varisource_services.api.context import Context
from varisource_services.ingest.ingestor import Ingestor
from varisource_services.metrics import Metrics
from varisource_services.store.database import Database
from varisource_services.web.site import add_workbench


def create_app(database: Database, admin_token: str | None) -> FastAPI:
    """`admin_token` takes the place of the stored token named `admin`."""
    metrics = Metrics(database)
    context = Context(database, Ingestor(database, metrics), metrics, Gate(database, admin_token))
    return create_api(context, add_workbench)
