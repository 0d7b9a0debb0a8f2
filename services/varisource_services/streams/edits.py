"""Refusing a change that rests on something which someone else has changed since.

A stream's revision is the id of its latest audit entry among the actions below. Each of those is
recorded under the stream's lock, so their ids are in the order of their commits.
"""

from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any
from zoneinfo import ZoneInfo

from pydantic import BaseModel, ValidationError
from pydantic_core import to_json
from sqlalchemy import Connection

from varisource_schemas.access import AuditEntry
from varisource_schemas.base import Page, explain
from varisource_schemas.changes import Settings, changed
from varisource_schemas.streams import RunState, Stream, StreamDetail
from varisource_services.errors import ConflictError, ServiceError, StaleError
from varisource_services.store import audit, plant, streams
from varisource_services.store.database import Database
from varisource_services.store.queries import Window
from varisource_services.store.streams import StreamState

MOST_TOLD = 3

# The actions that can make a change stale, in words. Their entries' details fill the gaps.
_WORDS = {
    "stream.created": "created the stream",
    "stream.deleted": "deleted the stream",
    "stream.changed": "changed {fields}",
    "stream.paused": "paused the stream",
    "stream.resumed": "resumed the stream",
    "stream.archived": "archived the stream",
    "promotion.requested": "promoted model {model}",
    "model.promoted": "made model {model} active",
    "model.rolled_back": "went back from model {previous} to model {model}",
    "limits.taken": "took new limits for model {model} ({reason})",
    "nominal.changed": "changed the nominal mesh",
    "specification.set": "set specification {name} to {definition}",
    "specification.confirmed": "confirmed specification {name} for model {model}",
    "specification.deleted": "deleted specification {name}",
    "source.named": "changed the name of source {source} from {previous} to {name}",
    "event.deleted": "removed this event",
    "alarm.acknowledged": "acknowledged alarm {alarm}",
    "alarm.closed": "closed alarm {alarm} with the cause {cause}",
    "parts.held": "held {parts} of these parts ({reason})",
    "parts.released": "released {parts} of these parts ({reason})",
    "parts.scrapped": "scrapped {parts} of these parts ({reason})",
    "part.tagged": "changed {fields} on part {part_id}",
}
# Where an entry that is about several fields has their old and their new values.
_OLD_AND_NEW = {"stream.changed": ("old", "new"), "part.tagged": ("before", "tags")}


class Subject:
    """What a change rests on: the entries of these actions whose detail has the values `which`.

    Of an entry that is about several fields, only `fields` count.
    """

    def __init__(self, *actions: str, fields: Collection[str] = (), **which: object) -> None:
        self.actions, self._fields, self._which = actions, fields, which

    def change_in(self, entry: AuditEntry) -> str | None:
        """In words, or None if the entry is about something else."""
        detail: dict[str, Any] = entry.detail
        if entry.action not in self.actions or not self._which.items() <= detail.items():
            return None
        gaps = {name: _shown(value) for name, value in detail.items()}
        if entry.action in _OLD_AND_NEW:
            gaps["fields"] = " and ".join(
                f"{field} from {_shown(old)} to {_shown(new)}"
                for field, old, new in differences(*(detail[k] for k in _OLD_AND_NEW[entry.action]))
                if field in self._fields
            )
            if not gaps["fields"]:
                return None
        return _WORDS[entry.action].format_map(gaps)


EXISTENCE = Subject("stream.created", "stream.deleted")
STATE = Subject("stream.paused", "stream.resumed", "stream.archived")
MODEL = Subject("promotion.requested", "model.promoted", "model.rolled_back")
LIMITS = Subject("limits.taken")


@dataclass(frozen=True)
class Editor:
    """Whoever changes a stream, and the revision of it that they saw, if they say."""

    database: Database
    actor: str
    based_on: int | None = None

    @contextmanager
    def changing(
        self, stream: str | StreamState, *subjects: Subject
    ) -> Iterator[tuple[Connection, StreamState]]:
        """A transaction with the stream's lock. After work outside the lock, give its state."""
        name = stream if isinstance(stream, str) else stream.name
        with self.database.write() as connection:
            self.check(connection, name, *subjects)
            locked = streams.get(connection, name, lock=True)
            if isinstance(stream, StreamState) and stream.id != locked.id:
                raise ConflictError(
                    f"Stream {name!r} was deleted and made anew meanwhile. Try again."
                )
            yield connection, locked

    def check(self, connection: Connection, name: str, *subjects: Subject) -> None:
        """Take the stream's lock, and raise `StaleError` if a subject changed after the revision.

        Call it in the transaction that makes the change. With no revision, it does nothing.
        """
        if (based_on := self.based_on) is None:
            return
        stream = streams.find(connection, name, lock=True)
        if based_on > audit.latest_id(connection, name, _WORDS):
            raise StaleError(
                f"Nothing was changed: stream {name!r} has no revision {based_on}. It may have "
                "been restored from a backup. Look at it as it is now, and decide again."
            )
        subjects += (EXISTENCE, STATE) if stream and stream.state == "archived" else (EXISTENCE,)
        zone = ZoneInfo(stream.settings.time_zone if stream else "UTC")
        told = []
        for entry in audit.after(
            connection, based_on, name, {a for s in subjects for a in s.actions}
        ):
            if words := next(filter(None, (each.change_in(entry) for each in subjects)), None):
                told.append(
                    f"{entry.actor} {words} at {entry.at.astimezone(zone):%Y-%m-%d %H:%M:%S %Z}"
                )
        if told:
            among = f", among {len(told)} changes," if len(told) > MOST_TOLD else ""
            raise StaleError(
                f"Nothing was changed, because meanwhile{among} "
                f"{'; then '.join(told[-MOST_TOLD:])}. Look at it as it is now, and decide again."
            )


def describe(connection: Connection, name: str) -> StreamDetail:
    """Needs the lock or a snapshot, or the revision might cover a change that isn't shown."""
    return _with_revision(connection, plant.describe(connection, streams.get(connection, name)))


def page(
    connection: Connection, window: Window, states: Collection[RunState], station: str | None
) -> Page[StreamDetail]:
    """As `describe`."""
    listed = plant.page(connection, window, states, station)
    return Page(items=[_with_revision(connection, each) for each in listed.items], next=listed.next)


def apply(kind: type[Settings], present: Settings | None, change: BaseModel) -> Settings:
    """Read `present` under the lock, or a change to another field may be lost."""
    try:
        return changed(kind, present, change)
    except ValidationError as error:
        raise ServiceError(explain(error.errors())) from None


def differences(
    old: Mapping[str, Any], new: Mapping[str, Any], within: str = ""
) -> Iterator[tuple[str, Any, Any]]:
    """Each field of `new` that differs, named like `recipe.crop`, with its old and new value."""
    for name, value in new.items():
        if isinstance(value, dict):
            yield from differences(old.get(name, {}), value, f"{within}{name}.")
        elif value != old.get(name):
            yield within + name, old.get(name), value


def _with_revision(connection: Connection, stream: Stream) -> StreamDetail:
    return StreamDetail(**dict(stream), revision=audit.latest_id(connection, stream.name, _WORDS))


def _shown(value: object) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{name} {_shown(each)}" for name, each in value.items())
    if isinstance(value, list) and value and isinstance(value[0], list):  # an envelope's outline
        return f"{len(value)} points"
    return "none" if value is None else to_json(value).decode()
