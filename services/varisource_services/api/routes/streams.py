from typing import Annotated

from fastapi import Query, Response

from varisource_schemas.base import Page
from varisource_schemas.streams import Stream, StreamSettings
from varisource_services.api.context import Paging, Service, States, StreamName
from varisource_services.api.guard import CHANGE, Actor, guarded_router, open_to
from varisource_services.managing import life_cycle, stream_setup
from varisource_services.store import streams

router = guarded_router("streams")


@router.get("/streams")
def list_streams(service: Service, window: Paging, states: States) -> Page[Stream]:
    with service.database.read() as connection:
        return streams.page(connection, window, states)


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


@router.post("/streams/{stream}/pause", openapi_extra=open_to(CHANGE))
def pause_stream(service: Service, stream: StreamName, actor: Actor) -> Stream:
    """Scans are still stored and scored, but neither they nor silence raise an alarm."""
    with service.database.write() as connection:
        life_cycle.pause(connection, stream, actor)
        return streams.describe(connection, stream)


@router.post("/streams/{stream}/resume", openapi_extra=open_to(CHANGE))
def resume_stream(service: Service, stream: StreamName, actor: Actor) -> Stream:
    """End a pause, or bring an archived stream back. The charts go on from where they stood."""
    with service.database.write() as connection:
        life_cycle.resume(connection, stream, actor)
        return streams.describe(connection, stream)


@router.post("/streams/{stream}/archive", openapi_extra=open_to(CHANGE))
def archive_stream(service: Service, stream: StreamName, actor: Actor) -> Stream:
    """Make it read-only, cancel its jobs and leave it out of the list. Nothing is removed."""
    with service.database.write() as connection:
        life_cycle.archive(connection, stream, actor)
        return streams.describe(connection, stream)


@router.delete("/streams/{stream}", status_code=204)
def delete_stream(
    service: Service,
    stream: StreamName,
    actor: Actor,
    confirm: Annotated[str | None, Query(description="The stream's name, once more.")] = None,
) -> None:
    """Remove an archived stream for good, with all its scans, models and alarms."""
    life_cycle.delete(service.database, stream, confirm, actor)
