"""For probes and scrapers, which send no token."""

from fastapi import APIRouter, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_LATEST

from varisource_services.api.context import Service
from varisource_services.store import streams
from varisource_services.store.paging import Window

router = APIRouter(tags=["health"])


@router.get("/healthz")
async def is_alive() -> dict[str, str]:
    return {"status": "ok"}


@router.get("/readyz")
def is_ready(service: Service) -> dict[str, str]:
    """503 while the database can't be read."""
    with service.database.read() as connection:
        streams.page(connection, Window(limit=1))
    return {"status": "ok"}


@router.get("/metrics", response_class=PlainTextResponse)
def get_metrics(service: Service) -> Response:
    return Response(service.metrics.render(), media_type=CONTENT_TYPE_LATEST)
