from typing import Annotated

from fastapi import Query, Response

from varisource_schemas.base import Page
from varisource_schemas.streams import StreamChange, StreamDetail
from varisource_services.api.context import Paging, Service, States, StreamName
from varisource_services.api.editing import BasedOn
from varisource_services.api.guard import CHANGE, Actor, guarded_router, open_to
from varisource_services.store import plant
from varisource_services.streams import edits, life_cycle, stream_setup

router = guarded_router("streams")


@router.get("/streams")
def list_streams(service: Service, window: Paging, states: States) -> Page[StreamDetail]:
    with service.database.snapshot() as connection:
        page = plant.page(connection, window, states)
        items = [edits.with_revision(connection, each) for each in page.items]
        return Page(items=items, next=page.next)


@router.put(
    "/streams/{stream}",
    responses={201: {"model": StreamDetail, "description": "Created"}},
    openapi_extra=open_to(CHANGE),
)
def set_up_stream(
    service: Service,
    stream: StreamName,
    change: StreamChange,
    response: Response,
    actor: Actor,
    based_on: BasedOn = None,
) -> StreamDetail:
    """Create a stream, or change the given settings. What would falsify results gets 409."""
    with service.database.write() as connection:
        if stream_setup.set_up(connection, stream, change, actor, based_on):
            response.status_code = 201
        return edits.describe(connection, stream)


@router.get("/streams/{stream}")
def get_stream(service: Service, stream: StreamName) -> StreamDetail:
    with service.database.snapshot() as connection:
        return edits.describe(connection, stream)


@router.post("/streams/{stream}/pause", openapi_extra=open_to(CHANGE))
def pause_stream(
    service: Service, stream: StreamName, actor: Actor, based_on: BasedOn = None
) -> StreamDetail:
    """Scans are still stored and scored, but neither they nor silence raise an alarm."""
    with service.database.write() as connection:
        edits.check(connection, stream, based_on, edits.STATE)
        life_cycle.pause(connection, stream, actor)
        return edits.describe(connection, stream)


@router.post("/streams/{stream}/resume", openapi_extra=open_to(CHANGE))
def resume_stream(
    service: Service, stream: StreamName, actor: Actor, based_on: BasedOn = None
) -> StreamDetail:
    """End a pause, or bring an archived stream back. The charts go on from where they stood."""
    with service.database.write() as connection:
        edits.check(connection, stream, based_on, edits.STATE)
        life_cycle.resume(connection, stream, actor)
        return edits.describe(connection, stream)


@router.post("/streams/{stream}/archive", openapi_extra=open_to(CHANGE))
def archive_stream(
    service: Service, stream: StreamName, actor: Actor, based_on: BasedOn = None
) -> StreamDetail:
    """Make it read-only, cancel its jobs and leave it out of the list. Nothing is removed."""
    with service.database.write() as connection:
        edits.check(connection, stream, based_on, edits.STATE)
        life_cycle.archive(connection, stream, actor)
        return edits.describe(connection, stream)


@router.delete("/streams/{stream}", status_code=204)
def delete_stream(
    service: Service,
    stream: StreamName,
    actor: Actor,
    confirm: Annotated[str | None, Query(description="The stream's name, once more.")] = None,
    based_on: BasedOn = None,
) -> None:
    """Remove an archived stream for good, with all its scans, models and alarms."""
    life_cycle.delete(service.database, stream, confirm, actor, based_on)
