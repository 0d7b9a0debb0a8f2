"""The scores that charts and diagnoses read, as arrays.

What a chart shows is also packed for each full block of sequence numbers. A scan is charted with
the score of its period's model. That is never overwritten, and a new period starts after the last
scan, so nothing can outdate a block. Tags, which may come late, stay out.

History, and what came while the stream was paused, is never among the live scans.
"""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Protocol

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from sqlalchemy import ColumnElement, Connection, Row, func, select

from varisource.scoring.readings import Readings
from varisource.scoring.statistics import CHARTED, source_name
from varisource.spc.causes.history import History
from varisource_schemas.series import SeriesPeriod
from varisource_schemas.tags import TagValue
from varisource_services.store import columns, events, tags
from varisource_services.store import scores as stored_scores
from varisource_services.store.queries import pieces, upsert
from varisource_services.store.streams import StreamState
from varisource_services.store.tables import (
    IN_USE,
    chart_periods,
    scans,
    score_blocks,
    scores,
    streams,
)

BLOCK_SCANS = 2_048
_LARGEST = float(np.finfo(np.float32).max)
PIECE_SCANS = 5_000
_WATCHED = ~scans.c.history & ~scans.c.paused
_SCORE = ("coordinates", "adjusted", "residual", "residual_limit", "local", "missing", "reason")


@dataclass(frozen=True)
class Block:
    """Single precision is enough to choose the points. Their values are then read exactly."""

    times: NDArray[np.float64]  # seconds since 1970; NaN for none
    flags: NDArray[np.bool_]
    values: Mapping[str, NDArray[np.float32]]  # by statistic


class Scored(Protocol):
    @property
    def coordinates(self) -> Sequence[float | None] | None: ...
    @property
    def adjusted(self) -> Sequence[float | None] | None: ...
    @property
    def residual(self) -> float | None: ...
    @property
    def residual_limit(self) -> float | None: ...
    @property
    def local(self) -> float | None: ...
    @property
    def missing(self) -> float | None: ...


def assessed(
    connection: Connection,
    stream_id: int,
    model_id: int,
    sources: Sequence[int],
    sequences: NDArray[np.int64],
    statistics: Collection[str] = CHARTED,
    adjusted: bool = True,
) -> dict[str, NDArray[np.float64]]:
    """The flag, sources and `statistics` of these scans, by name. All are NaN where this model
    has not scored. The sources are as control charts show them, unless `adjusted` is false."""
    names = ["flag", *statistics, *map(source_name, sources)]
    wanted = ("coordinates", "adjusted", "flag", *statistics)
    table, order = np.full((len(names), len(sequences)), np.nan), np.argsort(sequences)
    for piece in pieces(range(len(sequences)), PIECE_SCANS):
        some = sequences[piece.start : piece.stop].tolist()
        rows = stored_scores.columns_of_model(connection, stream_id, model_id, some, *wanted)
        found, places, net, *values = rows.columns
        places = columns.number_lists(pc.coalesce(net, places) if adjusted else places)
        values += [columns.nth(places, number) for number in sources]
        at = order[np.searchsorted(sequences, found.to_numpy(), sorter=order)]
        table[:, at] = [each.cast(pa.float64()).to_numpy(zero_copy_only=False) for each in values]
    return dict(zip(names, table, strict=True))


def blocks_around(span: range) -> list[range]:
    """The blocks that hold these sequence numbers."""
    starts = range((span.start - 1) // BLOCK_SCANS * BLOCK_SCANS + 1, span.stop, BLOCK_SCANS)
    return [range(start, start + BLOCK_SCANS) for start in starts] if span else []


def judged(
    connection: Connection,
    stream_id: int,
    periods: Sequence[SeriesPeriod],
    sequences: NDArray[np.int64],
    statistics: Collection[str] = CHARTED,
) -> tuple[NDArray[np.bool_], dict[str, NDArray[np.float64]]]:
    """The flags and the statistics of these ascending scans, with NaN for no value."""
    flags = np.zeros(len(sequences), bool)
    values: dict[str, NDArray[np.float64]] = {}
    for period in periods:
        its = slice(*np.searchsorted(sequences, [period.first_sequence, period.last_sequence + 1]))
        sources = [int(name.removeprefix("source_")) for name in period.limits.keys() - CHARTED]
        table = assessed(connection, stream_id, period.model, sources, sequences[its], statistics)
        flags[its] = table.pop("flag") == 1
        for name, column in table.items() if len(sequences[its]) else ():
            values.setdefault(name, np.full(len(sequences), np.nan))[its] = column
    return flags, values


def make_block(
    connection: Connection, stream_id: int, periods: Sequence[SeriesPeriod], span: range
) -> Block:
    query = select(*scans.c["sequence", "measured_at"]).where(*_within(stream_id, span))
    sequences, measured = columns.fetch(connection, query).columns
    times = np.full(len(span), np.nan)
    since_1970 = measured.to_numpy(zero_copy_only=False) - np.datetime64(0, "us")
    times[sequences.to_numpy() - span.start] = since_1970 / np.timedelta64(1, "s")
    flags, values = judged(connection, stream_id, periods, np.arange(span.start, span.stop))
    singles = {name: v.clip(-_LARGEST, _LARGEST).astype(np.float32) for name, v in values.items()}
    return Block(times, flags, singles)


def load_blocks(connection: Connection, stream_id: int, lasts: Collection[int]) -> dict[int, Block]:
    """Those that are stored, by their last sequence number."""
    query = select(*score_blocks.c["last_sequence", "statistics", "content"]).where(
        score_blocks.c.stream_id == stream_id, score_blocks.c.last_sequence.in_(lasts)
    )
    return {last: _unpack(names, content) for last, names, content in connection.execute(query)}


def streams_to_pack(connection: Connection) -> Sequence[str]:
    """Those in use that have a model, and a full block that is not packed."""
    packed = select(func.count()).where(score_blocks.c.stream_id == streams.c.id).scalar_subquery()
    query = select(streams.c.name).where(
        streams.c.state.in_(IN_USE),
        select(chart_periods).where(chart_periods.c.stream_id == streams.c.id).exists(),
        streams.c.last_sequence >= (packed + 1) * BLOCK_SCANS,
    )
    return connection.scalars(query).all()


def unpacked(connection: Connection, stream: StreamState) -> list[range]:
    """Its full blocks that are not stored."""
    query = select(score_blocks.c.last_sequence).where(score_blocks.c.stream_id == stream.id)
    packed, every = (
        set(connection.scalars(query)),
        blocks_around(range(1, stream.last_sequence + 1)),
    )
    return [span for span in every if span[-1] <= stream.last_sequence and span[-1] not in packed]


def keep_blocks(connection: Connection, stream_id: int, by_last: Mapping[int, Block]) -> None:
    """Only full blocks of a stream with a model. Another request may have stored the same."""
    rows = [
        {"last_sequence": last, "statistics": list(block.values), "content": _pack(block)}
        for last, block in by_last.items()
    ]
    statement = upsert(connection, score_blocks).values(stream_id=stream_id)
    connection.execute(statement.on_conflict_do_nothing(), rows)


def as_readings(
    sequences: Collection[int],
    scored: Collection[Scored],
    source_numbers: Sequence[int],
    part_ids: Iterable[str],
    tagged: Iterable[Mapping[str, TagValue]],
) -> Readings:
    """In one pass over the scores, since every live scan comes this way."""
    unscored = [None] * max(source_numbers)
    rows = [
        (s.residual, s.local, s.missing, *(s.adjusted or s.coordinates or unscored)) for s in scored
    ]
    table = np.array(rows, dtype=np.float64).reshape(len(rows), 3 + len(unscored))
    return Readings(
        numbers=np.fromiter(sequences, np.int64, len(sequences)),
        coordinates=table[:, [2 + number for number in source_numbers]],
        residual=table[:, 0],
        local=table[:, 1],
        missing=table[:, 2],
        part_ids=np.fromiter(part_ids, object, len(rows)),
        tags=np.fromiter(tagged, object, len(rows)),
        residual_limit=np.array([s.residual_limit for s in scored], dtype=np.float64),
    )


def history(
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
    part_ids, times = [row.part_id for row in found], [row.measured_at for row in found]
    dated = list(filter(None, times))
    return History(
        readings=as_readings(tagged.keys(), scored, source_numbers, part_ids, tagged.values()),
        part_ids=part_ids,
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
    """As `history`, for the charts alone and a piece at a time."""
    for piece in pieces(span, PIECE_SCANS):
        found, scored = _read(connection, stream_id, model_id, piece)
        if found:
            tagged = tags.load(connection, stream_id, [row.sequence for row in found])
            part_ids = (row.part_id for row in found)
            yield as_readings(tagged.keys(), scored, source_numbers, part_ids, tagged.values())


def first_live(connection: Connection, stream_id: int, span: range, most: int) -> Sequence[int]:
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


def _pack(block: Block) -> bytes:
    values = np.array(list(block.values.values()), "<f4")
    return block.times.astype("<f8").tobytes() + block.flags.tobytes() + values.tobytes()


def _unpack(names: Sequence[str], content: bytes) -> Block:
    times = np.frombuffer(content, "<f8", BLOCK_SCANS)
    flags = np.frombuffer(content, bool, BLOCK_SCANS, times.nbytes)
    values = np.frombuffer(content, "<f4", offset=times.nbytes + flags.nbytes).reshape(
        -1, BLOCK_SCANS
    )
    return Block(times, flags, dict(zip(names, values, strict=True)))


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
