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
    """List streams."""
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
    """Create a stream, or change its settings.

    A setting that gives stored results their meaning gets 409 once it is fixed. `kind`,
    `time_zone`, `unit` and `x_unit` are fixed by the first scan, but a unit that was never stated
    only by the first model. `recipe`, `method`, `n_sources` and `seed` are fixed by the first
    model. Until there is one, a change to what it would be fitted with starts its training again.

    A change at a station reaches each of its part numbers that had the old value, unless that
    stream is archived or has the setting fixed. All share the station's `kind` and `time_zone`.
    Changing or removing `part_number_tag` archives the part numbers that have no model yet.
    """
    with editor.database.write() as connection:
        if stream_setup.set_up(editor, connection, stream, change):
            response.status_code = 201
        return edits.describe(connection, stream)


@router.get("/streams/{stream}")
def get_stream(service: Service, stream: StreamName) -> StreamDetail:
    """Get a stream's settings and state."""
    with service.database.snapshot() as connection:
        return edits.describe(connection, stream)


@router.post("/streams/{stream}/pause", openapi_extra=open_to(CHANGE))
def pause_stream(editor: Editing, stream: StreamName) -> StreamDetail:
    """Pause a stream's alarms.

    Scans are still stored and scored, but neither they nor silence raise an alarm. A pause and its
    end each start a chart period with the same limits. A station's part numbers are paused with it.
    """
    return life_cycle.set_state(editor, stream, "paused")


@router.post("/streams/{stream}/resume", openapi_extra=open_to(CHANGE))
def resume_stream(editor: Editing, stream: StreamName) -> StreamDetail:
    """Resume a paused or archived stream.

    The charts go on from where they stood, and the wait for a silent line starts again. A part
    number that was paused or archived by itself stays so when its station is resumed.
    """
    return life_cycle.set_state(editor, stream, "running")


@router.post("/streams/{stream}/archive", openapi_extra=open_to(CHANGE))
def archive_stream(editor: Editing, stream: StreamName) -> StreamDetail:
    """Make a stream read-only.

    Its jobs are cancelled, and it is left out of the lists of streams and alarms. New scans are
    kept as rejections, and changes get 409. Nothing is removed, and pending webhook messages still
    go out.
    """
    return life_cycle.set_state(editor, stream, "archived")


@router.delete("/streams/{stream}", status_code=204)
def delete_stream(
    editor: Editing,
    stream: StreamName,
    confirm: Annotated[str | None, Query(description="The stream's name, once more.")] = None,
) -> None:
    """Delete an archived stream for good.

    This removes all that belongs to it, its part numbers and the blobs that varisource has named,
    and takes it off tokens and webhooks. The audit log and the messages in Kafka stay. The reply
    comes when the name is free again. If the service stops halfway, send the request again.

    The blobs stay if another stream's name differs only in case or in trailing dots, since the two
    may share a folder. Those of a part number that is deleted alone stay until they are 30 days
    old.
    """
    life_cycle.delete(editor, stream, confirm)
