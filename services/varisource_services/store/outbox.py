"""Results that Kafka has yet to confirm. A span joins in the transaction that stores its scores.

Writers and relays both change the rows of many streams at once. Each takes its locks in one pass,
by the streams' ids, so that none waits for another in a circle.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from operator import attrgetter
from typing import Any

from sqlalchemy import ColumnElement, Connection, Row, Table, bindparam, delete, select, update

from varisource_services.store import parts, tags
from varisource_services.store.look_ups import LookUp
from varisource_services.store.queries import upsert
from varisource_services.store.scans import SCAN_COLUMNS, SCORE_COLUMNS
from varisource_services.store.streams import DOOMED
from varisource_services.store.tables import outbox, scans, scores, streams
from varisource_services.store.tables import tags as tags_table

MOST_ROWS = 100  # of one stream, in one look

_EXTEND = update(outbox).filter_by(
    stream_id=bindparam("stream"), model_id=bindparam("model"), last_sequence=bindparam("until")
)
_SHORTEN = update(outbox).where(
    outbox.c.stream_id == bindparam("stream"), outbox.c.first_sequence <= bindparam("until")
)
_OLDEST = LookUp(
    lambda stream_id: (
        select(outbox)
        .where(outbox.c.stream_id == stream_id)
        .order_by(outbox.c.last_sequence)
        .limit(MOST_ROWS)
    ),
    outbox.c.stream_id,
)


def _in_spans(table: Table, *columns: ColumnElement[Any]) -> LookUp:
    its = table.c
    return LookUp(
        lambda stream_id, first, last: select(its.stream_id, *columns).where(
            its.stream_id == stream_id, its.sequence.between(first, last)
        ),
        *its["stream_id", "sequence", "sequence"],
    )


_SCANS = _in_spans(scans, *SCAN_COLUMNS, scans.c.digest)
_SCORES = _in_spans(scores, scores.c.sequence, *SCORE_COLUMNS)
_TAGS = _in_spans(tags_table, *tags_table.c["sequence", "name", "value", "is_text"])


@dataclass(frozen=True, order=True)
class Span:
    stream_id: int
    model_id: int
    first: int  # sequence numbers; those of history among them are not to be sent
    last: int


@dataclass(frozen=True)
class Origin:
    stream: str
    station: str | None
    part_number: str | None


def add(connection: Connection, spans: Collection[Span]) -> None:
    """Each extends the span before it, so that the table stays small where no relay runs."""
    extensions = [
        {"stream": s.stream_id, "model": s.model_id, "until": s.first - 1, "last_sequence": s.last}
        for s in sorted(spans)
    ]
    if spans and connection.execute(_EXTEND, extensions).rowcount < len(spans):
        names = "stream_id", "model_id", "first_sequence", "last_sequence"
        rows = [dict(zip(names, vars(each).values(), strict=True)) for each in spans]
        # Only a row that was just extended ends at a new scan.
        connection.execute(upsert(connection, outbox).on_conflict_do_nothing(), rows)


def streams_waiting(connection: Connection) -> dict[int, Origin]:
    """By id."""
    waiting = select(outbox.c.stream_id).where(outbox.c.stream_id == streams.c.id).limit(1)
    query = select(*streams.c["id", "name", "station", "part_number"]).where(
        streams.c.state != DOOMED, waiting.scalar_subquery().is_not(None)
    )
    return {row.id: Origin(*row[1:]) for row in connection.execute(query)}


def oldest(connection: Connection, stream_ids: Collection[int], most: int) -> list[Span]:
    """Of each stream, up to `most` scans that follow one another and share a model."""
    found = _OLDEST.rows(connection, [(each,) for each in stream_ids])
    found.sort(key=attrgetter("stream_id", "last_sequence"))
    spans = []
    for stream_id, (first, *later) in groupby(found, attrgetter("stream_id")):
        last = first.last_sequence
        for row in later:
            if (row.model_id, row.first_sequence) != (first.model_id, last + 1):
                break
            last = row.last_sequence
        start = first.first_sequence
        spans.append(Span(stream_id, first.model_id, start, min(last, start + most - 1)))
    return spans


def live_scans(connection: Connection, spans: Sequence[Span]) -> Iterator[dict[str, Any]]:
    """In order, the fields of each as a `StoredScan`, with its `stream_id` and its `digest`."""
    if connection.dialect.name == "postgresql":  # it would take a span for a share of the table
        connection.exec_driver_sql("SET LOCAL jit = off")
    keys = [(each.stream_id, each.first, each.last) for each in spans]
    models = {each.stream_id: each.model_id for each in spans}
    tagged: defaultdict[tuple[int, int], dict[str, Any]] = defaultdict(dict)
    for stream_id, sequence, name, value, is_text in _TAGS.rows(connection, keys):
        tagged[stream_id, sequence][name] = tags.as_given(value, is_text)
    scored = {
        (row["stream_id"], row["sequence"]): row
        for row in _as_dicts(_SCORES.rows(connection, keys))
        if row["model"] == models[row["stream_id"]]
    }
    by_place = {
        (r["stream_id"], r["sequence"]): r for r in _as_dicts(_SCANS.rows(connection, keys))
    }
    return (
        {**scored.get(place, parts.NO_SCORE_FIELDS), **row, "tags": tagged[place]}
        for place, row in sorted(by_place.items())
        if not row["history"]
    )


def remove(connection: Connection, spans: Collection[Span]) -> None:
    """Forget each stream's results up to the end of its span."""
    sent = [
        {"stream": each.stream_id, "until": each.last, "first_sequence": each.last + 1}
        for each in sorted(spans)
    ]
    connection.execute(_SHORTEN, sent)
    own = outbox.c.stream_id.in_([each.stream_id for each in spans])
    connection.execute(delete(outbox).where(own, outbox.c.first_sequence > outbox.c.last_sequence))


def _as_dicts(rows: Sequence[Row[*tuple[Any, ...]]]) -> list[dict[str, Any]]:
    names = rows[0]._fields if rows else ()
    return [dict(zip(names, row, strict=True)) for row in rows]
