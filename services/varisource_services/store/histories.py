"""A stream's live scans, as the charts and a diagnosis read them.

History, and what came while the stream was paused, is never among them.
"""

from collections.abc import Collection, Iterator, Sequence
from datetime import datetime
from typing import Any, Protocol

import numpy as np
from sqlalchemy import ColumnElement, Connection, Row, func, select

from varisource.scoring.readings import Readings
from varisource.spc.causes.history import History
from varisource_schemas.tags import TagValue
from varisource_services.store import events, tags
from varisource_services.store import scores as stored_scores
from varisource_services.store.paging import pieces
from varisource_services.store.streams import StreamState
from varisource_services.store.tables import scans, scores

PIECE_SCANS = 5_000

_WATCHED = ~scans.c.history & ~scans.c.paused
_SCORE = ("coordinates", "residual", "local", "missing", "reason")


class Scored(Protocol):
    @property
    def coordinates(self) -> Sequence[float | None] | None: ...
    @property
    def residual(self) -> float | None: ...
    @property
    def local(self) -> float | None: ...
    @property
    def missing(self) -> float | None: ...


def as_readings(
    sequences: Collection[int], scored: Collection[Scored], source_numbers: Sequence[int]
) -> Readings:
    """In one pass over the scores, since every live scan comes this way."""
    unscored = [None] * max(source_numbers)
    rows = [(s.residual, s.local, s.missing, *(s.coordinates or unscored)) for s in scored]
    table = np.array(rows, dtype=np.float64).reshape(len(rows), 3 + len(unscored))
    return Readings(
        numbers=np.fromiter(sequences, np.int64, len(sequences)),
        coordinates=table[:, [2 + number for number in source_numbers]],
        residual=table[:, 0],
        local=table[:, 1],
        missing=table[:, 2],
    )


def load(
    connection: Connection,
    stream: StreamState,
    model_id: int,
    source_numbers: Sequence[int],
    first: int,
    last: int,
) -> History:
    """Those from `first` to `last` that this model has scored, with their tags and events."""
    found, scored = [], []
    tagged: dict[int, dict[str, TagValue]] = {}
    for span in pieces(range(first, last + 1), PIECE_SCANS):
        its_scans, its_scores = _read(connection, stream.id, model_id, span)
        found += its_scans
        scored += its_scores
        tagged |= tags.load(connection, stream.id, [row.sequence for row in its_scans])
    times = [row.measured_at for row in found]
    dated = list(filter(None, times))
    return History(
        readings=as_readings(tagged.keys(), scored, source_numbers),
        part_ids=[row.part_id for row in found],
        times=times,
        tags=list(tagged.values()),
        reasons=[row.reason for row in scored],
        events=events.between(connection, stream.id, min(dated), max(dated)) if dated else (),
    )


def readings_of(
    connection: Connection,
    stream_id: int,
    model_id: int,
    source_numbers: Sequence[int],
    span: range,
) -> Iterator[Readings]:
    """As `load`, for the charts alone and a piece at a time."""
    for piece in pieces(span, PIECE_SCANS):
        if scored := _read(connection, stream_id, model_id, piece)[1]:
            yield as_readings([row.sequence for row in scored], scored, source_numbers)


def first_of(connection: Connection, stream_id: int, span: range, most: int) -> Sequence[int]:
    """The first sequence numbers of live scans in `span`, which may descend."""
    if not span:
        return []
    query = select(scans.c.sequence).where(*_within(stream_id, span), _WATCHED)
    order = scans.c.sequence if span.step > 0 else scans.c.sequence.desc()
    return connection.scalars(query.order_by(order).limit(most)).all()


def part_at(connection: Connection, stream_id: int, sequence: int) -> tuple[str, datetime | None]:
    """Its id, and when it was measured."""
    query = select(scans.c.part_id, scans.c.measured_at)
    row = connection.execute(query.filter_by(stream_id=stream_id, sequence=sequence)).one()
    return row.part_id, row.measured_at


def count_parts(connection: Connection, stream: StreamState, model_id: int) -> tuple[int, int]:
    """The stream's scans but for history, and how many of them this model has flagged."""
    own = scans.c.stream_id == stream.id, ~scans.c.history
    its_scan = select(scans.c.sequence).where(*own, scans.c.sequence == scores.c.sequence)
    flagged = select(func.count()).where(
        scores.c.stream_id == stream.id,
        scores.c.model_id == model_id,
        scores.c.flag,
        its_scan.scalar_subquery().is_not(None),
    )
    parts = select(func.count()).where(*own)
    return connection.execute(parts).scalar_one(), connection.execute(flagged).scalar_one()


def _read(
    connection: Connection, stream_id: int, model_id: int, span: range
) -> tuple[list[Row[*tuple[Any, ...]]], list[Any]]:
    """Scans and their scores. They are joined here, as in `parts`."""
    query = select(*scans.c["sequence", "part_id", "measured_at"])
    query = query.where(*_within(stream_id, span), _WATCHED).order_by(scans.c.sequence)
    live = connection.execute(query).all()
    its_scores = stored_scores.of_model(connection, stream_id, model_id, span, *_SCORE)
    scored = {row.sequence: row for row in its_scores}
    found = [row for row in live if row.sequence in scored]
    return found, [scored[row.sequence] for row in found]


def _within(stream_id: int, span: range) -> tuple[ColumnElement[bool], ...]:
    low, high = sorted((span[0], span[-1]))
    return scans.c.stream_id == stream_id, scans.c.sequence.between(low, high)
