"""Scores. Each belongs to one scan and one model, and is never overwritten."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from operator import attrgetter
from typing import Any

import pyarrow as pa
from sqlalchemy import ColumnElement, Connection, Row, and_, bindparam, select, update

from varisource_schemas.parts import Score
from varisource_schemas.verdicts import Judgement
from varisource_services.store import columns
from varisource_services.store.queries import among, insert_all
from varisource_services.store.scans import scored_by
from varisource_services.store.tables import models, scans, scores

_OF_SURFACES = ("pose", "spot")
_OFTEN_NULL = ("adjusted", "t2_limit", "residual_limit")
_JUDGED = tuple(Judgement.model_fields)
_FIELDS = [
    name
    for name in Score.model_fields
    if name not in ("model", *_OF_SURFACES, *_OFTEN_NULL, *_JUDGED)
]
_COUNT = update(models).where(models.c.id == bindparam("its_id"))
_COUNT = _COUNT.values(scored=models.c.scored + bindparam("more"))


def add(connection: Connection, scored: Iterable[tuple[int, int, Mapping[int, Score]]]) -> None:
    """Each is a stream's id, a model's, and scores by sequence number. Needs the streams' locks."""
    alike: defaultdict[tuple[str, ...], list[tuple[Any, ...]]] = defaultdict(list)
    counts = []
    for stream_id, model_id, by_sequence in scored:
        if by_sequence:
            names, rows = _as_rows(stream_id, model_id, by_sequence)
            alike[names] += rows
            counts.append({"its_id": model_id, "more": len(rows)})
    for names, rows in alike.items():
        insert_all(connection, scores, names, rows)
    if counts:
        connection.execute(_COUNT, counts)


def _as_rows(
    stream_id: int, model_id: int, by_sequence: Mapping[int, Score]
) -> tuple[tuple[str, ...], list[tuple[Any, ...]]]:
    """With the names of their columns. Those that none of them needs are left out."""
    used = [name for name in _OFTEN_NULL if any(map(attrgetter(name), by_sequence.values()))]
    values_of = attrgetter(*_FIELDS, *used)
    rows = [(stream_id, n, model_id, *values_of(score)) for n, score in by_sequence.items()]
    names = ["stream_id", "sequence", "model_id", *_FIELDS, *used]
    if any(score.pose or score.spot for score in by_sequence.values()):
        names += _OF_SURFACES
        rows = [
            (*row, *(each and dict(each) for each in (score.pose, score.spot)))
            for row, score in zip(rows, by_sequence.values(), strict=True)
        ]
    if any(score.rules for score in by_sequence.values()):
        names += _JUDGED
        rows = [
            (*row, each.verdict, list(map(dict, each.verdict_reasons)), each.rules, each.quantities)
            for row, each in zip(rows, by_sequence.values(), strict=True)
        ]
    return tuple(names), rows


def judgements(
    connection: Connection, stream_id: int, sequences: Collection[int]
) -> dict[int, Judgement]:
    """Of those that are shown with a score."""
    query = select(*scores.c["sequence", *_JUDGED]).join_from(scans, scores, scored_by())
    these = among(scans.c.sequence, sequences), among(scores.c.sequence, sequences)
    rows = connection.execute(query.where(scans.c.stream_id == stream_id, *these))
    return {row["sequence"]: Judgement(**row) for row in rows.mappings()}


def of_model(
    connection: Connection, stream_id: int, model_id: int, sequences: Collection[int], *names: str
) -> Sequence[Row[*tuple[Any, ...]]]:
    """Rows of `sequence` and the named columns, in no order, where the model has scored."""
    query = select(*scores.c["sequence", *names]).where(_of(stream_id, model_id, sequences))
    return connection.execute(query).all()


def columns_of_model(
    connection: Connection, stream_id: int, model_id: int, sequences: Collection[int], *names: str
) -> pa.RecordBatch:
    """As `of_model`, for thousands."""
    query = select(*scores.c["sequence", *names]).where(_of(stream_id, model_id, sequences))
    return columns.fetch(connection, query)


def scored_among(
    connection: Connection, stream_id: int, model_id: int, sequences: Collection[int]
) -> set[int]:
    return {row.sequence for row in of_model(connection, stream_id, model_id, sequences)}


def unscored_among(
    connection: Connection, stream_id: int, model_id: int, sequences: Collection[int]
) -> dict[int, str]:
    """Those that the model tried in vain to score, each with the reason."""
    query = select(scores.c.sequence, scores.c.reason).where(
        _of(stream_id, model_id, sequences), scores.c.coordinates.is_(None)
    )
    return dict(connection.execute(query.order_by(scores.c.sequence)).all())


def show(connection: Connection, stream_id: int, model_id: int, first: int, last: int) -> None:
    """Show a span of scans with this model's scores, which they must all have."""
    span = update(scans).where(
        scans.c.stream_id == stream_id, scans.c.sequence.between(first, last)
    )
    connection.execute(span.values(model_id=model_id))


def _of(stream_id: int, model_id: int, sequences: Collection[int]) -> ColumnElement[bool]:
    return and_(
        scores.c.stream_id == stream_id,
        among(scores.c.sequence, sequences),
        scores.c.model_id == model_id,
    )
