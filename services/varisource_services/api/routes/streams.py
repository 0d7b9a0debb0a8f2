from typing import Annotated

from fastapi import Query, Response

from varisource_schemas.base import Page
from varisource_schemas.streams import StreamChange, StreamDetail
from varisource_services.api.context import Paging, Service, States, StreamName
from varisource_services.api.guard import CHANGE, Editing, guarded_router, open_to
from varisource_services.streams import edits, life_cycle, stream_setup

router = guarded_router("streams")


@router.get("/streams")
def list_streams(
    service: Service,
    window: Paging,
    states: States,
    station: Annotated[
        str | None, Query(description="Only this station, and the streams of its part numbers.")
    ] = None,
) -> Page[StreamDetail]:
    with service.database.snapshot() as connection:
        return edits.page(connection, window, states, station)


@router.put(
    "/streams/{stream}",
    responses={201: {"model": StreamDetail, "description": "Created"}},
    openapi_extra=open_to(CHANGE),
)
def set_up_stream(
    editor: Editing, stream: StreamName, change: StreamChange, response: Response
) -> StreamDetail:
    """Create a stream, or change the given settings. What would falsify results gets 409."""
    with editor.database.write() as connection:
        if stream_setup.set_up(editor, connection, stream, change):
            response.status_code = 201
        return edits.describe(connection, stream)


@router.get("/streams/{stream}")
def get_stream(service: Service, stream: StreamName) -> StreamDetail:
    with service.database.snapshot() as connection:
        return edits.describe(connection, stream)


@router.post("/streams/{stream}/pause", openapi_extra=open_to(CHANGE))
def pause_stream(editor: Editing, stream: StreamName) -> StreamDetail:
    """Scans are still stored and scored, but neither they nor silence raise an alarm."""
    return life_cycle.set_state(editor, stream, "paused")


@router.post("/streams/{stream}/resume", openapi_extra=open_to(CHANGE))
def resume_stream(editor: Editing, stream: StreamName) -> StreamDetail:
    """End a pause, or bring an archived stream back. The charts go on from where they stood."""
    return life_cycle.set_state(editor, stream, "running")


@router.post("/streams/{stream}/archive", openapi_extra=open_to(CHANGE))
def archive_stream(editor: Editing, stream: StreamName) -> StreamDetail:
    """Make it read-only, cancel its jobs and leave it out of the list. Nothing is removed."""
    return life_cycle.set_state(editor, stream, "archived")


@router.delete("/streams/{stream}", status_code=204)
def delete_stream(
    editor: Editing,
    stream: StreamName,
    confirm: Annotated[str | None, Query(description="The stream's name, once more.")] = None,
) -> None:
    """Remove an archived stream for good, with all its scans, models and alarms."""
    life_cycle.delete(editor, stream, confirm)
