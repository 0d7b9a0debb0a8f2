"""Tags, one row each, so that both databases can index them."""

import json
from collections.abc import Collection, Mapping

from sqlalchemy import ColumnElement, Connection, and_, delete, false, insert, or_, select

from varisource_schemas.tags import TagValue
from varisource_services.store.tables import scans, tags


def add(
    connection: Connection, stream_id: int, by_sequence: Mapping[int, Mapping[str, TagValue]]
) -> None:
    rows = [
        {
            "sequence": sequence,
            "name": name,
            "value": value if isinstance(value, str) else json.dumps(value),
            "is_text": isinstance(value, str),
        }
        for sequence, values in by_sequence.items()
        for name, value in values.items()
    ]
    if rows:
        connection.execute(insert(tags).values(stream_id=stream_id), rows)


def replace(
    connection: Connection,
    stream_id: int,
    sequences: Collection[int],
    values: Mapping[str, TagValue],
) -> None:
    connection.execute(delete(tags).where(_of(stream_id, sequences), tags.c.name.in_(values)))
    add(connection, stream_id, dict.fromkeys(sequences, values))


def load(
    connection: Connection, stream_id: int, sequences: Collection[int]
) -> dict[int, dict[str, TagValue]]:
    found: dict[int, dict[str, TagValue]] = {sequence: {} for sequence in sequences}
    for row in connection.execute(select(tags).where(_of(stream_id, sequences))):
        found[row.sequence][row.name] = row.value if row.is_text else json.loads(row.value)
    return found


def scan_has(stream_id: int, tag: str) -> ColumnElement[bool]:
    """A condition on `scans`, for `name:value`. Either half may hold colons of its own."""
    readings = [
        and_(tags.c.name == tag[:at], tags.c.value == tag[at + 1 :])
        for at, character in enumerate(tag)
        if character == ":"
    ]
    tagged = select(tags.c.sequence).where(tags.c.stream_id == stream_id, or_(false(), *readings))
    return scans.c.sequence.in_(tagged)


def _of(stream_id: int, sequences: Collection[int]) -> ColumnElement[bool]:
    return and_(tags.c.stream_id == stream_id, tags.c.sequence.in_(sequences))
