from collections.abc import Iterator, Sequence
from typing import Annotated

from fastapi import Query

from varisource_schemas.base import Page
from varisource_schemas.blobs import BlobAddress, BlobError
from varisource_schemas.scans import Outcome
from varisource_schemas.wire import BINARY_MEDIA_TYPE, is_binary
from varisource_services.api.batch import split
from varisource_services.api.bodies import FILE_BODY, Body
from varisource_services.api.context import Context, Service, StreamName
from varisource_services.api.guard import LARGE_BODY, SCORE, SEND, Actor, guarded_router, open_to
from varisource_services.errors import ConflictError, ServiceError, UnavailableError
from varisource_services.ingest.arrivals import Arrival, Delivery, fetched, in_batches, receive_for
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


@router.post("/streams/{stream}/scans", openapi_extra=open_to(SEND) | _BODY)
def send_scans(service: Service, stream: StreamName, body: Body, actor: Actor) -> Page[Outcome]:
    """One outcome per scan, in order. Sending the same scans again adds only their new tags."""
    deliveries = split(body, actor)
    with service.database.read() as connection:
        streams.get(connection, stream)
    outcomes = []
    for batch in _batches(service, stream, deliveries):
        outcomes += service.ingestor.ingest(stream, batch)
    return Page(items=outcomes)


@router.post(
    "/streams/{stream}/blobs", status_code=201, openapi_extra=open_to(SEND) | FILE_BODY | LARGE_BODY
)
def upload_blob(service: Service, stream: StreamName, body: Body) -> BlobAddress:
    """Keep a scan message in the blob store. It becomes a scan when a reference names it."""
    with service.database.read() as connection:
        streams.check_writable(streams.get(connection, stream))
    if service.database.blobs is None:
        raise ConflictError("This service has no blob store. Set its VARISOURCE_BLOB_URL.")
    if not is_binary(body):
        raise ServiceError("The body must be one scan message, in the binary form.")
    if refusal := receive_for(Delivery(body, "upload"), stream).refusal:
        raise ServiceError(f"The body is no scan of this stream. {refusal.message}")
    try:
        with service.ingestor.readiness.storing():
            return service.database.blobs.put(stream, body)
    except BlobError as error:
        raise UnavailableError(f"The blob {error}.") from error


@router.post("/streams/{stream}/score", openapi_extra=open_to(SCORE) | _BODY)
def score_scans(
    service: Service,
    stream: StreamName,
    body: Body,
    actor: Actor,
    model: Annotated[int | None, Query(ge=1, description="The active one by default.")] = None,
) -> Page[Outcome]:
    """Score without storing. Each outcome is `scored` or `rejected`."""
    deliveries = split(body, actor)
    with service.database.read() as connection:
        state = streams.get(connection, stream)
        model = models.get(connection, state.id, model).id if model else state.active_model
    if model is None:
        raise ConflictError(f"Stream {stream!r} has no active model yet. Send its baseline first.")
    outcomes = []
    for batch in _batches(service, stream, deliveries):
        outcomes += service.ingestor.try_out(state, model, batch)
    return Page(items=outcomes)


def _batches(
    service: Context, stream: str, deliveries: list[Delivery]
) -> Iterator[Sequence[Arrival]]:
    """A small body may refer to many large blobs."""
    for batch in in_batches(receive_for(each, stream) for each in deliveries):
        yield fetched(batch, service.database.blobs)
