"""What every service answers to probes and scrapers, which send no token."""

from collections.abc import Callable

from fastapi import APIRouter, FastAPI, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_LATEST

from varisource_services.api.errors import handle_errors
from varisource_services.api.parameters import StrictRoute
from varisource_services.metrics import Metrics


def probes(metrics: Metrics, check_ready: Callable[[], None]) -> APIRouter:
    router = APIRouter(tags=["health"], route_class=StrictRoute)

    @router.get("/healthz")
    async def is_alive() -> dict[str, str]:
        """Check that the process runs."""
        return {"status": "ok"}

    @router.get("/readyz")
    def is_ready() -> dict[str, str]:
        """Check that scans can be stored.

        It gives 503 while the database is away, while a disk that the service can see has under 1
        MiB free, and after scans were refused until a trial write succeeds. A worker also needs
        Kafka and its topics.
        """
        check_ready()
        return {"status": "ok"}

    @router.get("/metrics", response_class=PlainTextResponse)
    def get_metrics() -> Response:
        """Get Prometheus metrics."""
        return Response(metrics.render(), media_type=CONTENT_TYPE_LATEST)

    return router


def probes_alone(metrics: Metrics, check_ready: Callable[[], None]) -> FastAPI:
    app = FastAPI(openapi_url=None)
    handle_errors(app)
    app.include_router(probes(metrics, check_ready))
    return app
