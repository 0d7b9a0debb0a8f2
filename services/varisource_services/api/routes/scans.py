from typing import Annotated

from fastapi import Depends, Query, Request

from varisource_schemas.base import Page
from varisource_schemas.scans import Outcome
from varisource_schemas.wire import BINARY_MEDIA_TYPE
from varisource_services.api.batch import split
from varisource_services.api.context import Service, StreamName
from varisource_services.api.guard import SCORE, SEND, guarded_router, open_to
from varisource_services.errors import ConflictError
from varisource_services.ingest.arrivals import receive_for
from varisource_services.store import models, streams

router = guarded_router("scans")

# Declared by hand, since FastAPI would refuse the whole batch for one bad scan.
_BODY = {
    "requestBody": {
        "required": True,
        "content": {
            "application/json": {"schema": {"$ref": "#/components/schemas/ScanBatch"}},
            BINARY_MEDIA_TYPE: {"schema": {"type": "string", "format": "binary"}},
        },
    }
}


async def _body(request: Request) -> bytes:
    return await request.body()


Body = Annotated[bytes, Depends(_body)]


@router.post("/streams/{stream}/scans", openapi_extra=open_to(SEND) | _BODY)
def send_scans(service: Service, stream: StreamName, body: Body) -> Page[Outcome]:
    """One outcome per scan, in order. Sending the same scans again adds nothing."""
    deliveries = split(body)
    with service.database.read() as connection:
        streams.get(connection, stream)
    arrivals = [receive_for(delivery, stream) for delivery in deliveries]
    return Page(items=service.ingestor.ingest(stream, arrivals) if arrivals else [])


@router.post("/streams/{stream}/score", openapi_extra=open_to(SCORE) | _BODY)
def score_scans(
    service: Service,
    stream: StreamName,
    body: Body,
    model: Annotated[int | None, Query(ge=1, description="The active one by default.")] = None,
) -> Page[Outcome]:
    """Score without storing. Each outcome is `scored` or `rejected`."""
    arrivals = [receive_for(delivery, stream) for delivery in split(body)]
    with service.database.read() as connection:
        state = streams.get(connection, stream)
        model = models.get(connection, state.id, model).id if model else state.active_model
    if model is None:
        raise ConflictError(f"Stream {stream!r} has no active model yet. Send its baseline first.")
    return Page(items=service.ingestor.try_out(state, model, arrivals))
