"""What people tell a stream: events, and names for its sources. Diagnoses use both."""

from datetime import timedelta

from sqlalchemy import Connection

from varisource_schemas.events import EventRequest, LineEvent
from varisource_schemas.sizes import MAX_PAGE_ITEMS
from varisource_services.errors import ConflictError, NotFoundError
from varisource_services.store import alarms, audit, events, models, stations, streams
from varisource_services.store.queries import Window, clock
from varisource_services.store.streams import StreamState
from varisource_services.streams import edits
from varisource_services.streams.edits import Editor


def log_event(connection: Connection, name: str, request: EventRequest, actor: str) -> LineEvent:
    """What happens at a station happens to each of its part numbers, so each gets a copy."""
    stream = streams.get(connection, name, lock=True)
    at = stream.settings.to_utc(request.at) if request.at else clock(connection)
    logged = []
    for each in _with_part_numbers(connection, stream):
        logged.append(events.add(connection, each.id, at, request.kind, request.note, actor))
        _after_event(connection, each, logged[-1], actor, "event.logged")
    return logged[0]


def delete_event(editor: Editor, name: str, event_id: int) -> None:
    deleted = edits.Subject("event.deleted", event=event_id)
    with editor.changing(name, deleted) as (connection, stream):
        event = events.get(connection, stream.id, event_id)
        for each in _with_part_numbers(connection, stream):
            if own := event if each is stream else _copy_of(connection, event, each):
                events.remove(connection, own)
                _after_event(connection, each, own, editor.actor, "event.deleted")


def name_source(editor: Editor, name: str, number: int, given: str | None) -> None:
    """With None, the source goes back to the name that its model made up."""
    named = edits.Subject("source.named", source=number)
    with editor.changing(name, named) as (connection, stream):
        if number not in models.source_numbers(connection, stream.id):
            raise NotFoundError(f"No model of stream {name!r} has a source {number}.")
        names = models.given_names(connection, stream.id)
        previous = names.pop(number, None)
        if given == previous:
            return
        for other, taken in names.items():
            if given and taken.casefold() == given.casefold():
                raise ConflictError(
                    f"Source {other} has this name. Choose another, or rename that."
                )
        models.name_source(connection, stream.id, number, given)
        alarms.outdate(connection, stream.id)
        detail = {"source": number, "name": given, "previous": previous}
        audit.record(connection, editor.actor, "source.named", name, **detail)


def _with_part_numbers(connection: Connection, stream: StreamState) -> list[StreamState]:
    others = stations.lock_part_numbers(connection, stream)
    return [stream, *(each for each in others if each.state != "archived")]


def _copy_of(connection: Connection, event: LineEvent, stream: StreamState) -> LineEvent | None:
    instant = event.at, event.at + timedelta.resolution
    alike = events.page(connection, stream.id, Window(MAX_PAGE_ITEMS), *instant, event.kind)
    return next((each for each in alike.items if each.note == event.note), None)


def _after_event(
    connection: Connection, stream: StreamState, event: LineEvent, actor: str, action: str
) -> None:
    # History may have come between the live parts, so the event's own part is no sure guide.
    first, last = events.live_parts_around(connection, stream.id, event.at)
    alarms.outdate(connection, stream.id, first, last)
    said = event.model_dump(mode="json", include={"kind", "note", "at"})
    audit.record(connection, actor, action, stream.name, event=event.id, **said)
