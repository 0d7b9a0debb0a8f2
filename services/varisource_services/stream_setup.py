"""Creating a stream, and which of its settings may change when."""

from pydantic_core import to_json
from sqlalchemy import Connection

from varisource.models import METHODS
from varisource_schemas.streams import StreamSettings
from varisource_services.errors import ConflictError, ServiceError
from varisource_services.store import jobs, streams
from varisource_services.store.streams import StreamState

# They say what the stored numbers and times mean.
FIXED_BY_SCANS = ("kind", "unit", "x_unit", "time_zone")
FIXED_BY_MODEL = ("unit", "x_unit", "recipe", "method", "n_sources")


def set_up(connection: Connection, name: str, settings: StreamSettings) -> bool:
    """Create the stream or replace its settings, and return whether it is new."""
    if settings.method not in METHODS:
        raise ServiceError(f"method: must be one of {', '.join(METHODS)}.")
    stream = streams.find(connection, name, lock=True)
    if stream is None:
        streams.create(connection, name, settings)
        return True
    if settings != stream.settings:
        _check_change(stream, settings)
        streams.change(connection, stream, settings)
        if not stream.active_model:
            jobs.withdraw(connection, stream.id)
            if stream.last_sequence >= settings.baseline_parts:
                jobs.request(connection, stream.id)
    return False


def _check_change(stream: StreamState, settings: StreamSettings) -> None:
    for field, old in stream.settings:
        if getattr(settings, field) == old:
            continue
        # A unit that was never stated may still be, since nothing has relied on it.
        if field in FIXED_BY_SCANS and stream.last_sequence and old:
            holds = "scans"
        elif field in FIXED_BY_MODEL and stream.active_model:
            holds = "a model"
        else:
            continue
        current = to_json(old, exclude_none=True).decode()
        raise ConflictError(
            f"Stream {stream.name!r} has {holds}, so its {field} can't change from {current}. "
            "Keep that setting, or start a new stream."
        )
