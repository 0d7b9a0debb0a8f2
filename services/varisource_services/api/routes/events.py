from typing import Annotated

from fastapi import Query

from varisource_schemas.base import Page, Time
from varisource_schemas.events import EventKind, EventRequest, LineEvent
from varisource_services.api.context import Paging, RowId, Service, StreamName
from varisource_services.api.guard import CHANGE, Actor, Editing, guarded_router, open_to
from varisource_services.store import events, streams
from varisource_services.streams import annotating

router = guarded_router("events")


@router.post("/streams/{stream}/events", status_code=201, openapi_extra=open_to(CHANGE))
def log_event(
    service: Service, stream: StreamName, request: EventRequest, actor: Actor
) -> LineEvent:
    """Log an event, such as a tool change.

    The alarms around its time are diagnosed again. It moves no limits and silences no alarm. An
    event at a station is copied to each of its part numbers.
    """
    with service.database.write() as connection:
        return annotating.log_event(connection, stream, request, actor)


@router.get("/streams/{stream}/events")
def list_events(
    service: Service,
    stream: StreamName,
    window: Paging,
    since: Annotated[Time | None, Query(description="Happened at or after.")] = None,
    until: Annotated[Time | None, Query(description="Happened before.")] = None,
    kind: EventKind | None = None,
) -> Page[LineEvent]:
    """List events.

    They come in the order in which they were logged.
    """
    with service.database.read() as connection:
        state = streams.get(connection, stream)
        since, until = (time and state.settings.to_utc(time) for time in (since, until))
        return events.page(connection, state.id, window, since, until, kind)


@router.delete("/streams/{stream}/events/{event}", status_code=204, openapi_extra=open_to(CHANGE))
def delete_event(editor: Editing, stream: StreamName, event: RowId) -> None:
    """Delete an event.

    Its copies in a station's part numbers go with it. The audit log keeps what it said.
    """
    annotating.delete_event(editor, stream, event)
