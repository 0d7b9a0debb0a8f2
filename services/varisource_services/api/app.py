"""Wires the API together."""

from collections.abc import Callable
from importlib.metadata import version

from fastapi import FastAPI
from fastapi_offline import FastAPIOffline

from varisource_schemas.batches import ScanBatch
from varisource_services.api.context import Context
from varisource_services.api.errors import handle_errors
from varisource_services.api.probes import probes
from varisource_services.api.routes import (
    alarms,
    audit,
    capability,
    charts,
    containment,
    events,
    exports,
    gauge_studies,
    imports,
    jobs,
    limits,
    models,
    nominal,
    parts,
    rejections,
    rules,
    scans,
    shapes,
    sources,
    streams,
    tokens,
    webhooks,
)

DESCRIPTION = """Create a stream and send it scans. Once its baseline is complete it trains a model,
and from then on every part gets its coordinates on the sources of variation.

To try a request, press **Authorize** and paste your token."""

ROUTES = (
    streams,
    scans,
    parts,
    shapes,
    exports,
    imports,
    charts,
    alarms,
    containment,
    events,
    sources,
    limits,
    capability,
    gauge_studies,
    rules,
    models,
    nominal,
    jobs,
    rejections,
    tokens,
    webhooks,
    audit,
)


def create_api(context: Context, add_pages: Callable[[FastAPI], None]) -> FastAPI:
    app = FastAPIOffline(
        title="varisource",
        version=version("varisource"),
        description=DESCRIPTION,
        redoc_url=None,
        swagger_ui_parameters={"validatorUrl": None, "defaultModelsExpandDepth": 0},
        generate_unique_id_function=lambda route: route.name,
    )
    app.state.context = context
    handle_errors(app)
    for routes in ROUTES:
        app.include_router(routes.router)
    app.include_router(probes(context.metrics, context.ingestor.readiness.check))

    add_pages(app)
    # Last, since FastAPI makes the document anew when a route is added.
    batch = ScanBatch.model_json_schema(ref_template="#/components/schemas/{model}")
    app.openapi()["components"]["schemas"].update(batch.pop("$defs"), ScanBatch=batch)
    return app
