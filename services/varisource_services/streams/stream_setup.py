"""Creating a stream, and which of its settings may change when."""

from pydantic_core import to_json
from sqlalchemy import Connection

from varisource.models.methods import METHODS
from varisource_schemas.streams import StreamChange, StreamSettings
from varisource_services.errors import ConflictError, ServiceError
from varisource_services.store import audit, jobs, models, rules, stations, streams
from varisource_services.store.streams import StreamState
from varisource_services.streams import edits, life_cycle
from varisource_services.streams.edits import Editor

# They say what the stored numbers and times mean.
FIXED_BY_SCANS = ("kind", "unit", "x_unit", "time_zone")
FIXED_BY_MODEL = ("kind", "unit", "x_unit", "recipe", "method", "n_sources", "seed")
# A part number's stream has none of these: it isn't silent just because another is being made.
OF_THE_STATION = ("part_number_tag", "own_part_number", "max_part_numbers", "expected_pace")
# A station reads a scan by these before it knows which stream has it.
SHARED_WITH_THE_STATION = ("kind", "time_zone")
APART_FROM_TRAINING = {"alarm_budget", "fail_flagged", *OF_THE_STATION}


def set_up(editor: Editor, connection: Connection, name: str, change: StreamChange) -> bool:
    """Create the stream or change its settings, and return whether it is new."""
    if streams.find(connection, name) is None:
        if editor.based_on:  # whoever saw a stream doesn't mean to make a new one
            editor.check(connection, name)
        settings = _settings_after(None, change)
        if streams.create(connection, name, settings):
            values = settings.model_dump(mode="json")
            audit.record(connection, editor.actor, "stream.created", name, settings=values)
            if settings.fail_flagged:
                rules.revise(connection, name, editor.actor)
            _set_up_station(connection, name, settings)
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
        _check_change(connection, stream, settings)
        _change(connection, stream, settings, editor.actor)
        _set_up_station(connection, name, settings)
        for each in stations.lock_part_numbers(connection, stream):
            _pass_on(connection, each, stream.settings, settings, editor.actor)
    return False


def restart_first_model(
    connection: Connection, stream: StreamState, settings: StreamSettings
) -> None:
    """After a change to what it would be fitted with. Needs the stream's lock."""
    if not _has_model(connection, stream):
        jobs.withdraw(connection, stream.id)
        if stream.last_sequence >= settings.baseline_parts:
            jobs.request(connection, stream.id)


def take_pins(connection: Connection, stream: StreamState, model_id: int, actor: str) -> None:
    """Where the model that becomes active has other pins than the one before, later trainings
    get them too. A setting that waits for the next model stays otherwise. Needs the lock."""
    new, settings = models.get(connection, stream.id, model_id), stream.settings
    old = models.get(connection, stream.id, stream.active_model) if stream.active_model else None
    pins = {
        name: getattr(new, name)
        for name in ("causes", "movements")
        if getattr(new, name) != getattr(old or StreamSettings(), name)
    }
    if (taken := settings.model_copy(update=pins)) != settings:
        _record_change(connection, stream, taken, actor)


def check_method(method: str) -> None:
    if method not in METHODS:
        raise ServiceError(f"method: must be one of {', '.join(METHODS)}.")


def _settings_after(present: StreamSettings | None, change: StreamChange) -> StreamSettings:
    settings = edits.apply(StreamSettings, present, change)
    check_method(settings.method)
    return settings


def _has_model(connection: Connection, stream: StreamState) -> bool:
    return bool(stream.active_model or jobs.pending_promotion(connection, stream.id))


def _record_change(
    connection: Connection, stream: StreamState, settings: StreamSettings, actor: str
) -> set[str]:
    """Return the names of the settings that differ."""
    before, values = (each.model_dump(mode="json") for each in (stream.settings, settings))
    changed = [field for field in values if values[field] != before[field]]
    old, new = ({field: side[field] for field in changed} for side in (before, values))
    streams.change(connection, stream, settings)
    audit.record(connection, actor, "stream.changed", stream.name, old=old, new=new)
    if "fail_flagged" in changed:
        rules.revise(connection, stream.name, actor)
    return set(changed)


def _change(
    connection: Connection, stream: StreamState, settings: StreamSettings, actor: str
) -> None:
    if _record_change(connection, stream, settings, actor) - APART_FROM_TRAINING:
        restart_first_model(connection, stream, settings)
    if settings.expected_pace and not stream.settings.expected_pace:
        streams.reset_silence(connection, stream)


def _set_up_station(connection: Connection, name: str, settings: StreamSettings) -> None:
    """It stays one while it has part numbers, so that their scans are known if they come again."""
    others = [each for each in stations.members(connection, name) if each.name != name]
    own = settings.own_part_number if settings.part_number_tag else None
    for other in others:
        if other.part_number == own:
            raise ConflictError(
                f"Part number {own!r} has the stream {other.name!r}, so it can't be the station's "
                "own_part_number. Archive and delete that stream first."
            )
    if settings.part_number_tag or others:
        stations.assign(connection, name, name, own)
    elif streams.get(connection, name).is_station:
        stations.assign(connection, name, None, None)


def _pass_on(
    connection: Connection,
    part_number: StreamState,
    old: StreamSettings,
    new: StreamSettings,
    actor: str,
) -> None:
    """A station's change reaches a part number that had its old value, and may still change it."""
    if part_number.state == "archived":
        return
    fixed, own = _fixed(connection, part_number), part_number.settings
    taken = {
        field: getattr(new, field)
        for field, was in old
        if getattr(new, field) != was == getattr(own, field) and field not in fixed
    }
    if taken:
        _change(connection, part_number, own.model_copy(update=taken), actor)
    # Values of a tag that was named by mistake must not use up the station's room.
    if new.part_number_tag != old.part_number_tag and not _has_model(connection, part_number):
        life_cycle.move(connection, part_number, "archived", actor)


def _fixed(connection: Connection, stream: StreamState) -> dict[str, str]:
    """The settings that can't change now, each with what the stream has that fixes it."""
    fixed = dict.fromkeys(FIXED_BY_MODEL, "a model") if _has_model(connection, stream) else {}
    if stream.last_sequence:
        # A unit that was never stated may still be, since nothing has relied on it.
        fixed |= {field: "scans" for field in FIXED_BY_SCANS if getattr(stream.settings, field)}
    if stream.station and not stream.is_station:
        return fixed | dict.fromkeys(OF_THE_STATION + SHARED_WITH_THE_STATION, "a station")
    if len(stations.members(connection, stream.name)) > 1:
        return fixed | dict.fromkeys(SHARED_WITH_THE_STATION, "part numbers")
    return fixed


def _check_change(connection: Connection, stream: StreamState, settings: StreamSettings) -> None:
    fixed = _fixed(connection, stream)
    for field, old in stream.settings:
        if field in fixed and getattr(settings, field) != old:
            current = to_json(old, exclude_none=True).decode()
            other = (
                f"set it on {stream.station!r}" if field in OF_THE_STATION else "start a new stream"
            )
            raise ConflictError(
                f"Stream {stream.name!r} has {fixed[field]}, so its {field} can't change from "
                f"{current}. Keep that setting, or {other}."
            )
