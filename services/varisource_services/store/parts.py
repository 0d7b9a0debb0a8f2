"""Stored scans, with their tags and scores."""

import hashlib
from collections.abc import Collection, Mapping
from operator import attrgetter
from typing import Any

from sqlalchemy import ColumnElement, Connection, Table, select

from varisource_schemas.base import Page
from varisource_schemas.parts import Part, Score, StoredScan
from varisource_schemas.sizes import MAX_PAGE_ITEMS
from varisource_services.errors import NotFoundError
from varisource_services.store import tags
from varisource_services.store.paging import Window, among
from varisource_services.store.scans import SCAN_COLUMNS, SCORE_COLUMNS
from varisource_services.store.search import PartFilter, Search
from varisource_services.store.streams import StreamState
from varisource_services.store.tables import scans, scores

_NO_SCORE = dict.fromkeys(Score.model_fields)


def page(
    connection: Connection, stream: StreamState, only: PartFilter, window: Window
) -> Page[StoredScan]:
    sequences, cursor = Search.plan(connection, stream, only).page(connection, window)
    items = load(connection, stream, sequences, only.model)
    return Page(items=items[::-1] if window.newest_first else items, next=cursor)


def load(
    connection: Connection, stream: StreamState, sequences: Collection[int], model: int | None
) -> list[StoredScan]:
    return list(map(StoredScan.model_validate, load_fields(connection, stream, sequences, model)))


def load_fields(
    connection: Connection, stream: StreamState, sequences: Collection[int], model: int | None
) -> list[dict[str, Any]]:
    """In order of arrival, with this model's scores or else the shown ones.

    They are joined here, since a planner with poor statistics rereads the scores for each scan.
    """
    if not sequences:
        return []

    def rows_of(table: Table, *columns: ColumnElement[Any]) -> list[dict[str, Any]]:
        query = select(*columns).where(
            table.c.stream_id == stream.id, among(table.c.sequence, sequences)
        )
        result = connection.execute(query.order_by(table.c.sequence))
        names = list(result.keys())
        return [dict(zip(names, row, strict=True)) for row in result.all()]

    tagged = tags.load(connection, stream.id, sequences)
    # Scans first: by the time one names a model, that model's score is stored.
    rows = rows_of(scans, *SCAN_COLUMNS, scans.c.model_id, scans.c.digest)
    scored = {
        (row["sequence"], row["model"]): row
        for row in rows_of(scores, scores.c.sequence, *SCORE_COLUMNS)
    }
    return [
        {**scored.get((row["sequence"], model or row["model_id"]), _NO_SCORE), **row}
        | {"tags": tagged[row["sequence"]]}
        for row in rows
    ]


def get(
    connection: Connection, stream: StreamState, part_id: str, model: int | None = None
) -> Part:
    found = load(
        connection, stream, sequences_of(connection, stream, part_id, MAX_PAGE_ITEMS), model
    )
    if all(scan.measured_at for scan in found):  # otherwise the last to arrive is the latest
        found.sort(key=attrgetter("measured_at"))
    latest, *others = found[::-1]
    every_score = scores_of(connection, stream, latest.sequence)
    return Part(**dict(latest), other_scans=others, scores=every_score)


def get_scan(
    connection: Connection, stream: StreamState, sequence: int, model: int | None
) -> StoredScan:
    if sequence > stream.last_sequence:
        raise NotFoundError(
            f"Stream {stream.name!r} has {stream.last_sequence} scans, so no scan {sequence}."
        )
    return load(connection, stream, [sequence], model)[0]


def scores_of(connection: Connection, stream: StreamState, sequence: int) -> list[Score]:
    query = select(*SCORE_COLUMNS).where(
        scores.c.stream_id == stream.id, scores.c.sequence == sequence
    )
    return [
        Score(**row) for row in connection.execute(query.order_by(scores.c.model_id)).mappings()
    ]


def shown_models(
    connection: Connection, stream: StreamState, sequences: Collection[int]
) -> set[int]:
    query = select(scans.c.model_id).where(
        scans.c.stream_id == stream.id, among(scans.c.sequence, sequences)
    )
    return {model for model in connection.scalars(query.distinct()) if model}


def sequences_of(
    connection: Connection, stream: StreamState, part_id: str, limit: int | None = None
) -> list[int]:
    """Those of a part's scans, the last measured first."""
    # With `=`, the index on time gives this order too, and PostgreSQL may walk that one instead.
    query = (
        select(scans.c.sequence)
        .where(scans.c.stream_id == stream.id, scans.c.part_id.between(part_id, part_id))
        .order_by(scans.c.part_id.desc(), scans.c.measured_at.desc(), scans.c.sequence.desc())
    )
    found = list(connection.scalars(query.limit(limit)))
    if not found:
        raise NotFoundError(f"Stream {stream.name!r} has no part {part_id!r}.")
    return found


def lasting_id(stream: StreamState, fields: Mapping[str, Any]) -> str:
    """For a row of `load_fields`. The same scan gets the same in any database."""
    time = fields["measured_at"]
    identity = f"{stream.name} {time and time.isoformat()} {fields['part_id']}".encode()
    return hashlib.sha256(fields["digest"] + identity).hexdigest()[:32]
