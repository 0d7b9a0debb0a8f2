"""Scores. Each belongs to one scan and one model, and is never overwritten."""

from collections.abc import Collection, Mapping
from operator import attrgetter

from sqlalchemy import Connection, select, update

from varisource_schemas.parts import Score
from varisource_schemas.streams import Kind
from varisource_services.store.bulk import insert_all
from varisource_services.store.paging import among
from varisource_services.store.tables import models, scans, scores

_OF_SURFACES = ("pose", "spot")
_FIELDS = [name for name in Score.model_fields if name not in ("model", *_OF_SURFACES)]
_values_of = attrgetter(*_FIELDS)


def add(
    connection: Connection,
    stream_id: int,
    model_id: int,
    by_sequence: Mapping[int, Score],
    kind: Kind = "profile",
) -> None:
    """Needs the stream's lock."""
    if not by_sequence:
        return
    rows = [(stream_id, n, model_id, *_values_of(score)) for n, score in by_sequence.items()]
    names = ["stream_id", "sequence", "model_id", *_FIELDS]
    if kind == "surface":
        names += _OF_SURFACES
        rows = [
            (*row, *(each and dict(each) for each in (score.pose, score.spot)))
            for row, score in zip(rows, by_sequence.values(), strict=True)
        ]
    insert_all(connection, scores, names, rows)
    scored = models.c.scored + len(rows)
    connection.execute(update(models).where(models.c.id == model_id).values(scored=scored))


def scored_among(
    connection: Connection, stream_id: int, model_id: int, first: int, last: int
) -> set[int]:
    """The sequence numbers in this span that the model has scored."""
    query = select(scores.c.sequence).where(
        scores.c.stream_id == stream_id,
        scores.c.sequence.between(first, last),
        scores.c.model_id == model_id,
    )
    return set(connection.scalars(query))


def unscored_among(
    connection: Connection, stream_id: int, model_id: int, sequences: Collection[int]
) -> dict[int, str]:
    """Those that the model tried in vain to score, each with the reason."""
    query = select(scores.c.sequence, scores.c.reason).where(
        scores.c.stream_id == stream_id,
        among(scores.c.sequence, sequences),
        scores.c.model_id == model_id,
        scores.c.coordinates.is_(None),
    )
    return dict(connection.execute(query.order_by(scores.c.sequence)).all())


def show(connection: Connection, stream_id: int, model_id: int, first: int, last: int) -> None:
    """Show a span of scans with this model's scores, which they must all have."""
    span = update(scans).where(
        scans.c.stream_id == stream_id, scans.c.sequence.between(first, last)
    )
    connection.execute(span.values(model_id=model_id))
