"""Creating a stream, and which of its settings may change when."""

from pydantic_core import to_json
from sqlalchemy import Connection

from varisource.models import METHODS
from varisource_schemas.streams import StreamChange, StreamSettings
from varisource_services.errors import ConflictError, ServiceError
from varisource_services.store import audit, jobs, streams
from varisource_services.store.streams import StreamState
from varisource_services.streams import edits
from varisource_services.streams.edits import Editor

# They say what the stored numbers and times mean.
FIXED_BY_SCANS = ("kind", "unit", "x_unit", "time_zone")
FIXED_BY_MODEL = ("kind", "unit", "x_unit", "recipe", "method", "n_sources", "seed")
APART_FROM_TRAINING = {"alarm_budget", "expected_pace"}


def set_up(editor: Editor, connection: Connection, name: str, change: StreamChange) -> bool:
    """Create the stream or change its settings, and return whether it is new."""
    if streams.find(connection, name) is None:
        if editor.based_on:  # whoever saw a stream doesn't mean to make a new one
            editor.check(connection, name)
        settings = _settings_after(None, change)
        if streams.create(connection, name, settings):
            values = settings.model_dump(mode="json")
            audit.record(connection, editor.actor, "stream.created", name, settings=values)
            return True
    if streams.find_doomed(connection, name):
        raise ConflictError(
            f"Stream {name!r} is being deleted. Try again when that is done; if it was cut "
            f"short, an admin finishes it with DELETE /v1/streams/{name}?confirm={name}."
        )
    stream = streams.get_in_any_state(connection, name)
    settings = _settings_after(stream.settings, change)
    before, values = (each.model_dump(mode="json") for each in (stream.settings, settings))
    fields = [field for field, *_ in edits.differences(before, values)]
    editor.check(connection, name, edits.Subject("stream.changed", fields=fields))
    streams.writable(stream)
    if fields:
        _check_change(stream, settings, _has_model(connection, stream))
        streams.change(connection, stream, settings)
        changed = [field for field in values if values[field] != before[field]]
        old, new = ({field: side[field] for field in changed} for side in (before, values))
        audit.record(connection, editor.actor, "stream.changed", name, old=old, new=new)
        if set(changed) - APART_FROM_TRAINING:
            restart_first_model(connection, stream, settings)
        if settings.expected_pace and not stream.settings.expected_pace:
            streams.reset_silence(connection, stream)
    return False


def restart_first_model(
    connection: Connection, stream: StreamState, settings: StreamSettings
) -> None:
    """After a change to what it would be fitted with. Needs the stream's lock."""
    if not _has_model(connection, stream):
        jobs.withdraw(connection, stream.id)
        if stream.last_sequence >= settings.baseline_parts:
            jobs.request(connection, stream.id)


def check_method(method: str) -> None:
    if method not in METHODS:
        raise ServiceError(f"method: must be one of {', '.join(METHODS)}.")


def _settings_after(present: StreamSettings | None, change: StreamChange) -> StreamSettings:
    settings = edits.apply(StreamSettings, present, change)
    check_method(settings.method)
    return settings


def _has_model(connection: Connection, stream: StreamState) -> bool:
    return bool(stream.active_model or jobs.pending_promotion(connection, stream.id))


def _check_change(stream: StreamState, settings: StreamSettings, has_model: bool) -> None:
    for field, old in stream.settings:
        if getattr(settings, field) == old:
            continue
        # A unit that was never stated may still be, since nothing has relied on it.
        if field in FIXED_BY_SCANS and stream.last_sequence and old:
            holds = "scans"
        elif field in FIXED_BY_MODEL and has_model:
            holds = "a model"
        else:
            continue
        current = to_json(old, exclude_none=True).decode()
        raise ConflictError(
            f"Stream {stream.name!r} has {holds}, so its {field} can't change from {current}. "
            "Keep that setting, or start a new stream."
        )
