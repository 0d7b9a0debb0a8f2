"""Pausing, resuming, archiving and deleting a stream."""

import time

import structlog
from sqlalchemy import Connection

from varisource_schemas.limits import PeriodCause
from varisource_schemas.streams import RunState, StreamDetail
from varisource_services.errors import ConflictError, ServiceError, UnavailableError
from varisource_services.store import (
    audit,
    jobs,
    periods,
    raw,
    removal,
    stations,
    streams,
    tokens,
    webhooks,
)
from varisource_services.store.database import Database
from varisource_services.store.streams import StreamState
from varisource_services.streams import edits
from varisource_services.streams.edits import Editor

_ACTIONS = {"running": "stream.resumed", "paused": "stream.paused", "archived": "stream.archived"}

log = structlog.get_logger()


def set_state(editor: Editor, name: str, state: RunState) -> StreamDetail:
    """An archived stream can be resumed, but not paused. A station's part numbers follow it."""
    with editor.database.write() as connection:
        editor.check(connection, name, edits.STATE)
        stream = streams.get_in_any_state(connection, name)
        if state == "paused":
            streams.writable(stream)
        if stream.station and not stream.is_station and state != "archived":
            streams.writable(streams.get(connection, stream.station))
        if state != stream.state:
            move(connection, stream, state, editor.actor)
            for each in stations.lock_part_numbers(connection, stream):
                if _follows(connection, each, state):
                    move(connection, each, state, editor.actor, station=name)
        return edits.describe(connection, name)


def delete(editor: Editor, name: str, confirmation: str | None) -> None:
    """The stream vanishes in the first transaction, and its name is free after the last.
    A station takes the streams of its part numbers with it.

    If this is cut short between them, calling it again finishes the work.
    """
    if confirmation != name:
        raise ServiceError(
            f"Deleting a stream can't be undone, so repeat its name: add ?confirm={name}."
        )
    database = editor.database
    with database.write() as connection:
        editor.check(connection, name, edits.STATE)
        if not streams.find_doomed(connection, name):
            stream = streams.get_in_any_state(connection, name)
            for each in stream, *stations.lock_part_numbers(connection, stream):
                _doom(editor, connection, each)
        names = [*stations.doomed_part_numbers(connection, name), name]
        doomed = [streams.find_doomed(connection, each) for each in names]
    for stream in filter(None, doomed):
        _remove(database, stream)


def move(
    connection: Connection, stream: StreamState, state: RunState, actor: str, **detail: str
) -> None:
    """Needs the stream's lock. `detail` is for the audit log."""
    if (period := stream.period) and "running" in (stream.state, state):
        cause: PeriodCause = "resumed" if state == "running" else "paused"
        first = stream.last_sequence + 1  # the same limits and charts carry on
        periods.start(connection, stream.id, period.limits_id, first, cause, period.state)
    streams.set_state(connection, stream, state)
    audit.record(connection, actor, _ACTIONS[state], stream.name, previous=stream.state, **detail)
    has_baseline = stream.last_sequence >= stream.settings.baseline_parts
    if state == "archived":
        for job_id, kind in jobs.end_all(connection, stream.id):
            audit.record(connection, actor, "job.cancelled", stream.name, job=job_id, kind=kind)
    elif stream.state == "archived" and has_baseline and not stream.active_model:
        jobs.request(connection, stream.id)


def _follows(connection: Connection, part_number: StreamState, state: RunState) -> bool:
    """One that was paused or archived by itself doesn't resume with its station."""
    if part_number.state == state:
        return False
    if state != "running":
        return part_number.state != "archived"
    moves = audit.after(connection, 0, part_number.name, edits.STATE.actions)
    return "station" in moves[-1].detail


def _remove(database: Database, stream: StreamState) -> None:
    name = stream.name
    with database.read() as connection:
        twin = streams.sharing_a_folder_with(connection, stream)
    if database.blobs and twin:
        log.warning("blobs are kept, as they may be another stream's", stream=name, other=twin)
    elif database.blobs:
        for remove in database.blobs.removals(name):
            if not _is_still_there(database, stream):
                return
            remove()
    for table in removal.tables_in_order():
        more = True
        while more:
            began = time.monotonic()
            with database.write() as connection:
                if not streams.hold(connection, stream):
                    return
                more = removal.remove_some(connection, stream, table)
            if more:  # SQLite has no queue for its one lock, so others get as long a turn
                time.sleep(time.monotonic() - began)
    with database.write() as connection:
        streams.remove(connection, stream)


def _doom(editor: Editor, connection: Connection, stream: StreamState) -> None:
    name, actor = stream.name, editor.actor
    if stream.state != "archived":
        raise ConflictError(
            f"Stream {name!r} is {stream.state}, and only an archived one can be deleted. "
            f"First POST /v1/streams/{name}/archive."
        )
    if editor.database.blobs is None and raw.has_blobs(connection, stream.id):
        raise UnavailableError(
            f"Stream {name!r} has scans in the blob store, and this service has none. "
            "Give every service the same VARISOURCE_BLOB_URL."
        )
    streams.doom(connection, stream)
    tokens.forget_stream(connection, actor, name)
    webhooks.forget_stream(connection, actor, name)
    settings = stream.settings.model_dump(mode="json")
    audit.record(
        connection, actor, "stream.deleted", name, scans=stream.last_sequence, settings=settings
    )


def _is_still_there(database: Database, stream: StreamState) -> bool:
    """A second request may have finished the work, and a new stream have taken the name."""
    with database.write() as connection:
        return streams.hold(connection, stream)
