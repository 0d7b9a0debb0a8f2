from fastapi import Response

from varisource_schemas.base import Page
from varisource_schemas.streams import Stream, StreamSettings
from varisource_services import stream_setup
from varisource_services.api.context import Paging, Service, StreamName
from varisource_services.api.guard import CHANGE, Actor, guarded_router, open_to
from varisource_services.store import streams

router = guarded_router("streams")


@router.get("/streams")
def list_streams(service: Service, window: Paging) -> Page[Stream]:
    with service.database.read() as connection:
        return streams.page(connection, window)


@router.put(
    "/streams/{stream}",
    responses={201: {"model": Stream, "description": "Created"}},
    openapi_extra=open_to(CHANGE),
)
def set_up_stream(
    service: Service, stream: StreamName, settings: StreamSettings, response: Response, actor: Actor
) -> Stream:
    """Create a stream, or replace its settings. A change that would falsify results gets 409."""
    with service.database.write() as connection:
        if stream_setup.set_up(connection, stream, settings, actor):
            response.status_code = 201
        return streams.describe(connection, stream)


@router.get("/streams/{stream}")
def get_stream(service: Service, stream: StreamName) -> Stream:
    with service.database.read() as connection:
        return streams.describe(connection, stream)
