from typing import Annotated

from fastapi import Query

from varisource_schemas.base import Page
from varisource_schemas.blobs import BlobAddress
from varisource_schemas.scans import Outcome
from varisource_schemas.wire import BINARY_MEDIA_TYPE
from varisource_services.api.batch import split
from varisource_services.api.bodies import FILE_BODY, Body
from varisource_services.api.context import Service, StreamName
from varisource_services.api.guard import LARGE_BODY, SCORE, SEND, Actor, guarded_router, open_to
from varisource_services.ingest import requests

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
    """Store and score scans.

    The reply has one outcome per scan, in order, and comes once they are on disk. A rejected scan
    doesn't stop the others. Sending a scan again adds only its new or changed tags. If the stream
    doesn't exist, the request gets 404 and nothing is kept.
    """
    return Page(items=requests.send(service.ingestor, stream, split(body, actor)))


@router.post(
    "/streams/{stream}/blobs", status_code=201, openapi_extra=open_to(SEND) | FILE_BODY | LARGE_BODY
)
def upload_blob(service: Service, stream: StreamName, body: Body) -> BlobAddress:
    """Upload a large scan, to send by reference.

    The body is one valid scan of this stream, in the binary form. It is kept in the blob store, and
    becomes a scan when a reference names it.
    """
    return requests.keep_blob(service.ingestor, stream, body)


@router.post("/streams/{stream}/score", openapi_extra=open_to(SCORE) | _BODY)
def score_scans(
    service: Service,
    stream: StreamName,
    body: Body,
    actor: Actor,
    model: Annotated[int | None, Query(ge=1, description="The active one by default.")] = None,
) -> Page[Outcome]:
    """Score scans without storing them.

    Each outcome is `scored` or `rejected`.
    """
    return Page(items=requests.try_out(service.ingestor, stream, split(body, actor), model))
