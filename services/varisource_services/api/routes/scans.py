from typing import Annotated

from fastapi import Depends, Request

from varisource_schemas.base import Page
from varisource_schemas.scans import Outcome
from varisource_services.api.batch import split
from varisource_services.api.context import Service, StreamName
from varisource_services.api.guard import SEND, guarded_router, open_to

router = guarded_router("scans")

# Declared by hand, since FastAPI would refuse the whole batch for one bad scan.
_BODY = {
    "required": True,
    "content": {"application/json": {"schema": {"$ref": "#/components/schemas/ScanBatch"}}},
}


async def _body(request: Request) -> bytes:
    return await request.body()


@router.post("/streams/{stream}/scans", openapi_extra=open_to(SEND) | {"requestBody": _BODY})
def send_scans(
    service: Service, stream: StreamName, body: Annotated[bytes, Depends(_body)]
) -> Page[Outcome]:
    """One outcome per scan, in order. Sending the same scans again adds nothing."""
    batch = split(body)
    return Page(items=service.ingestor.ingest(stream, batch.deliveries, batch.history))
