"""Tags, one row each, so that both databases can index them."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from decimal import Decimal
from itertools import compress

import pyarrow as pa
from pydantic_core import from_json
from sqlalchemy import (
    ColumnElement,
    Connection,
    FromClause,
    and_,
    case,
    delete,
    exists,
    false,
    func,
    or_,
    select,
    update,
)

from varisource_schemas.series import TagCount, TagSummary, TagUse
from varisource_schemas.sizes import MAX_TAG_NAME_LENGTH
from varisource_schemas.tags import TagValue
from varisource_services.store import columns
from varisource_services.store.queries import among, insert_all, upsert
from varisource_services.store.streams import StreamState
from varisource_services.store.tables import former_tags, tags

_EXACT_DIGITS = 15  # a longer whole number is a serial number, which a float would round

TAGGED_SCANS = 5_000
MOST_TAG_NAMES = 100
MOST_TAG_VALUES = 20
_NUMBER = re.compile(r"-?[0-9]")
_DECIMAL = re.compile(r"[-+]?([0-9]+\.?|[0-9]*\.[0-9]+)")

Wanted = Sequence[tuple[str, str]]  # names and values, any of which will do


def add(connection: Connection, tagged: Iterable[tuple[int, int, Mapping[str, TagValue]]]) -> None:
    """Each is a stream's id, a sequence number and that scan's tags."""
    rows = [
        (stream_id, sequence, name, *as_stored(value))
        for stream_id, sequence, values in tagged
        for name, value in values.items()
    ]
    insert_all(connection, tags, ("stream_id", "sequence", "name", "value", "is_text"), rows)


def as_given(value: str, is_text: bool) -> TagValue:
    return value if is_text else from_json(value)


def as_stored(value: TagValue) -> tuple[str, bool]:
    """Its `value` and `is_text`."""
    if isinstance(value, str):
        return value, True
    return str(value) if type(value) is int else json.dumps(value), False  # a tenth of the time


def change(
    connection: Connection, stream_id: int, by_sequence: Mapping[int, Mapping[str, TagValue | None]]
) -> None:
    """None removes a tag."""
    by_name: dict[str, list[int]] = {}
    for sequence, values in by_sequence.items():
        for name in values:
            by_name.setdefault(name, []).append(sequence)
    for name, sequences in by_name.items():
        # IS TRUE, or the planner may read the tag of every scan.
        its = (tags.c.name == name).is_(True)
        connection.execute(delete(tags).where(_of(stream_id, sequences), its))
    given = (
        (stream_id, sequence, {name: value for name, value in values.items() if value is not None})
        for sequence, values in by_sequence.items()
    )
    add(connection, given)


def add_former(
    connection: Connection, stream_id: int, values: Iterable[tuple[int, str, TagValue]]
) -> None:
    """Each is a sequence number, a name and a value."""
    if rows := [{"sequence": n, "name": name, "value": as_stored(v)[0]} for n, name, v in values]:
        statement = upsert(connection, former_tags).values(stream_id=stream_id, overruled=False)
        connection.execute(statement.on_conflict_do_nothing(), rows)


def overrule(
    connection: Connection, stream_id: int, sequences: Collection[int], names: Collection[str]
) -> None:
    """Every former value of these tags."""
    its = former_tags.c
    these = its.stream_id == stream_id, among(its.sequence, sequences), its.name.in_(names)
    connection.execute(update(former_tags).where(*these).values(overruled=True))


def overruled(
    connection: Connection, stream_id: int, sequences: Collection[int]
) -> set[tuple[int, str, str]]:
    """Each is a sequence number, a name and a value as it is stored."""
    its = former_tags.c
    query = select(*its["sequence", "name", "value"]).where(its.overruled)
    rows = connection.execute(
        query.where(its.stream_id == stream_id, among(its.sequence, sequences))
    )
    return {(row.sequence, row.name, row.value) for row in rows}


def load(
    connection: Connection, stream_id: int, sequences: Collection[int]
) -> dict[int, dict[str, TagValue]]:
    found: dict[int, dict[str, TagValue]] = {sequence: {} for sequence in sequences}
    query = select(*tags.c["sequence", "name", "value", "is_text"]).where(_of(stream_id, sequences))
    for sequence, name, value, is_text in connection.execute(query.order_by(tags.c.sequence)):
        found[sequence][name] = as_given(value, is_text)
    return found


def load_columns(
    connection: Connection, stream_id: int, sequences: Collection[int]
) -> pa.RecordBatch:
    """A row for each tag of these scans, as it is stored."""
    query = select(*tags.c["sequence", "name", "value", "is_text"]).where(_of(stream_id, sequences))
    return columns.fetch(connection, query)


def texts_of(
    connection: Connection, stream_id: int, name: str, sequences: Sequence[int]
) -> list[str | None]:
    """One tag's value on each of these scans, or None where a scan lacks it."""
    query = select(tags.c.sequence, tags.c.value).where(
        _of(stream_id, sequences),
        (tags.c.name == name).is_(True),  # or the planner may read the tag of every scan
    )
    return list(map(dict(connection.execute(query).all()).get, sequences))


def wanted(connection: Connection, stream_id: int, filters: Iterable[str]) -> list[Wanted]:
    """Filters `name:value`, grouped by name: a scan has one lot, so two lots mean either."""
    by_names: defaultdict[tuple[str, ...], list[tuple[str, str]]] = defaultdict(list)
    for tag in filters:
        readings = [  # either half may hold colons of its own
            (tag[:at], tag[at + 1 :])
            for at, character in enumerate(tag[: MAX_TAG_NAME_LENGTH + 1])
            if character == ":"
        ]
        if len(readings) > 1:  # as a rule only one is in use, and the index serves one best
            of_stream = exists().where(tags.c.stream_id == stream_id)
            uses = (of_stream.where(tags.c.name == name) for name, _ in readings)
            readings = list(compress(readings, connection.execute(select(*uses)).one()))
        by_names[tuple(name for name, _ in readings)] += readings
    return list(by_names.values())


def is_any(rows: FromClause, pairs: Wanted) -> ColumnElement[bool]:
    """A condition on `rows` of tags. 41.50 finds the number 41.5, but not the text."""
    conditions = []
    for name in dict(pairs):
        texts = {value for its_name, value in pairs if its_name == name}
        numbers = {_as_number(text) for text in texts} - texts
        condition = and_(rows.c.name == name, rows.c.value.in_(sorted(texts | numbers)))
        if numbers:
            condition &= ~rows.c.is_text | rows.c.value.in_(sorted(texts))
        conditions.append(condition)
    return or_(false(), *conditions)


def _as_number(text: str) -> str:
    """As it would be stored, if it is one."""
    if not _DECIMAL.fullmatch(text):
        return text
    number = Decimal(text)
    return json.dumps(int(number) if number == int(number) else float(number))


def types_among(
    connection: Connection, stream_id: int, sequences: Collection[int], limit: int
) -> set[tuple[str, type]]:
    """Up to `limit` pairs of a name and a type that its values have on these scans."""
    value = tags.c.value
    kind = case(
        (tags.c.is_text, "text"),
        (value.in_(["true", "false"]), "truth"),
        (value.contains(".") | value.contains("e"), "number"),
        (func.length(value) > _EXACT_DIGITS, "text"),
        else_="whole",
    )
    query = select(tags.c.name, kind.label("kind")).where(_of(stream_id, sequences))
    types = {"text": str, "truth": bool, "number": float, "whole": int}
    return {
        (row.name, types[row.kind]) for row in connection.execute(query.distinct().limit(limit))
    }


def summary(connection: Connection, stream: StreamState) -> TagSummary:
    latest = range(1, stream.last_sequence + 1)[-TAGGED_SCANS:]
    query = select(*tags.c["name", "value", "is_text"]).where(
        tags.c.stream_id == stream.id, tags.c.sequence.between(latest.start, latest.stop - 1)
    )
    counts: defaultdict[str, Counter[str]] = defaultdict(Counter)
    worded = set()
    # Counted here: to group them, a planner walks the index by name through the whole stream.
    for name, value, is_text in connection.execute(query):
        counts[name][value] += 1
        if is_text or not _NUMBER.match(value):
            worded.add(name)
    commonest = sorted(counts, key=lambda name: (-counts[name].total(), name))[:MOST_TAG_NAMES]
    items = [
        TagUse(
            name=name,
            distinct=len(counts[name]),
            numeric=name not in worded,
            values=[
                TagCount(value=v, scans=n) for v, n in counts[name].most_common(MOST_TAG_VALUES)
            ],
        )
        for name in sorted(commonest)
    ]
    return TagSummary(scans=len(latest), items=items)


def _of(stream_id: int, sequences: Collection[int]) -> ColumnElement[bool]:
    return and_(tags.c.stream_id == stream_id, among(tags.c.sequence, sequences))
