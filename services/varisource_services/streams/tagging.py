"""Tags that change after their scan is stored: by a person, or as the scan is sent again.

Both need the stream's lock, and the audit log keeps the values that they replace.
"""

from collections.abc import Collection, Mapping
from typing import Any

from sqlalchemy import Connection

from varisource_schemas.parts import Part
from varisource_schemas.sizes import MAX_PAGE_ITEMS, MAX_TAGS
from varisource_schemas.tags import TagValue, is_blank
from varisource_services.errors import ServiceError
from varisource_services.store import alarms, audit, parts, tags
from varisource_services.store.queries import pieces
from varisource_services.store.streams import StreamState
from varisource_services.streams import edits
from varisource_services.streams.edits import Editor


def tag_part(
    editor: Editor, name: str, part_id: str, values: Mapping[str, TagValue | None]
) -> Part:
    """On every scan of the part. None removes a tag."""
    its_tags = edits.Subject("part.tagged", part_id=part_id, fields=values)
    with editor.changing(name, its_tags) as (connection, stream):
        sequences = parts.sequences_of(connection, stream, part_id)
        before: dict[str, TagValue] = {}
        for some in pieces(sequences, MAX_PAGE_ITEMS):
            replaced = []
            for sequence, own in tags.load(connection, stream.id, some).items():
                if sum(value is not None for value in {**own, **values}.values()) > MAX_TAGS:
                    raise ServiceError(f"Part {part_id!r} would have more than {MAX_TAGS} tags.")
                before = {tag: own[tag] for tag in values if tag in own} | before
                replaced += [
                    (sequence, k, was) for k, was in own.items() if values.get(k, was) != was
                ]
            tags.add_former(connection, stream.id, replaced)
            tags.overrule(connection, stream.id, some, values)
            tags.change(connection, stream.id, dict.fromkeys(some, values))
        if values:
            alarms.outdate(connection, stream.id, min(sequences), max(sequences))
            detail: dict[str, Any] = {"part_id": part_id, "tags": values, "before": before}
            audit.record(connection, editor.actor, "part.tagged", stream.name, **detail)
        return parts.get(connection, stream, part_id)


class Retagging:
    """The tags of stored scans that have come again. Nothing is written until `save`."""

    def __init__(
        self, connection: Connection, stream: StreamState, sequences: Collection[int]
    ) -> None:
        self._connection, self._stream = connection, stream
        self._present = tags.load(connection, stream.id, sequences)
        self._overruled = tags.overruled(connection, stream.id, sequences)
        self._changes: dict[int, dict[str, TagValue]] = {}
        self._former: list[tuple[int, str, TagValue]] = []
        self._entries: list[tuple[str, dict[str, Any]]] = []

    def news(self, sequence: int, sent: Mapping[str, TagValue]) -> dict[str, TagValue]:
        """A blank says nothing, nor does a value that a person has already overruled."""
        present = {name: tags.as_stored(own)[0] for name, own in self._present[sequence].items()}
        return {
            name: value
            for name, value in sent.items()
            if (text := tags.as_stored(value)[0]) != present.get(name)
            and not is_blank(value)
            and (sequence, name, text) not in self._overruled
        }

    def fit(self, sequence: int, news: Mapping[str, TagValue]) -> bool:
        return len(self._present[sequence].keys() | news.keys()) <= MAX_TAGS

    def take(self, actor: str, part_id: str, sequence: int, news: Mapping[str, TagValue]) -> None:
        present = self._present[sequence]
        before = {name: present[name] for name in news if name in present}
        detail = {"part_id": part_id, "sequence": sequence, "tags": news, "before": before}
        self._entries.append((actor, detail))
        self._former += [(sequence, name, was) for name, was in before.items()]
        self._changes.setdefault(sequence, {}).update(news)
        present.update(news)

    def save(self) -> None:
        if changes := self._changes:
            tags.change(self._connection, self._stream.id, changes)
            tags.add_former(self._connection, self._stream.id, self._former)
            alarms.outdate(self._connection, self._stream.id, min(changes), max(changes))
            audit.record_all(self._connection, "part.tagged", self._stream.name, self._entries)
