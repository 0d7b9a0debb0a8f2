"""What charts show, as arrays, and packed for each full block of sequence numbers.

A scan is charted with the score of its period's model. That is never overwritten, and a new period
starts after the last scan, so nothing can outdate a block. Tags, which may come late, stay out.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import Connection, select

from varisource_schemas.series import SeriesPeriod
from varisource_services.store import scores
from varisource_services.store.bulk import upsert
from varisource_services.store.scores import STATISTICS
from varisource_services.store.tables import scans, score_blocks

SCANS = 2_048
_LARGEST = float(np.finfo(np.float32).max)


@dataclass(frozen=True)
class Block:
    """Single precision is enough to choose the points. Their values are then read exactly."""

    times: NDArray[np.float64]  # seconds since 1970; NaN for none
    flags: NDArray[np.bool_]
    values: Mapping[str, NDArray[np.float32]]  # by statistic


def around(span: range) -> list[range]:
    """The blocks that hold these sequence numbers."""
    starts = range((span.start - 1) // SCANS * SCANS + 1, span.stop, SCANS)
    return [range(start, start + SCANS) for start in starts] if span else []


def judged(
    connection: Connection,
    stream_id: int,
    periods: Sequence[SeriesPeriod],
    sequences: NDArray[np.int64],
) -> tuple[NDArray[np.bool_], dict[str, NDArray[np.float64]]]:
    """The flags and the statistics of these ascending scans, with NaN for no value."""
    flags = np.zeros(len(sequences), bool)
    values: dict[str, NDArray[np.float64]] = {}
    for period in periods:
        its = sequences[(sequences >= period.first_sequence) & (sequences <= period.last_sequence)]
        if not len(its):
            continue
        wanted = "flag", "coordinates", *STATISTICS
        if not (
            rows := scores.of_model(connection, stream_id, period.model, its.tolist(), *wanted)
        ):
            continue
        found, flagged, coordinates, *others = zip(*rows, strict=True)
        columns = dict(zip(STATISTICS, others, strict=True))
        for name in period.limits.keys() - STATISTICS:
            at = int(name.removeprefix("source_")) - 1
            columns[name] = tuple(each[at] if each else None for each in coordinates)
        places = np.searchsorted(sequences, found)
        flags[places] = flagged
        for name, column in columns.items():
            values.setdefault(name, np.full(len(sequences), np.nan))[places] = column
    return flags, values


def make(
    connection: Connection, stream_id: int, periods: Sequence[SeriesPeriod], span: range
) -> Block:
    query = select(scans.c.measured_at).where(
        scans.c.stream_id == stream_id, scans.c.sequence.between(span[0], span[-1])
    )
    found = [
        time.timestamp() if time else np.nan
        for time in connection.scalars(query.order_by(scans.c.sequence))
    ]
    times = np.full(len(span), np.nan)
    times[: len(found)] = found  # they are fewer only while the stream is being deleted
    flags, values = judged(connection, stream_id, periods, np.arange(span.start, span.stop))
    singles = {name: v.clip(-_LARGEST, _LARGEST).astype(np.float32) for name, v in values.items()}
    return Block(times, flags, singles)


def load(connection: Connection, stream_id: int, lasts: Collection[int]) -> dict[int, Block]:
    """Those that are stored, by their last sequence number."""
    query = select(*score_blocks.c["last_sequence", "statistics", "content"]).where(
        score_blocks.c.stream_id == stream_id, score_blocks.c.last_sequence.in_(lasts)
    )
    return {last: _unpack(names, content) for last, names, content in connection.execute(query)}


def keep(connection: Connection, stream_id: int, by_last: Mapping[int, Block]) -> None:
    """Only full blocks of a stream with a model. Another request may have stored the same."""
    rows = [
        {"last_sequence": last, "statistics": list(block.values), "content": _pack(block)}
        for last, block in by_last.items()
    ]
    statement = upsert(connection, score_blocks).values(stream_id=stream_id)
    connection.execute(statement.on_conflict_do_nothing(), rows)


def _pack(block: Block) -> bytes:
    values = np.array(list(block.values.values()), "<f4")
    return block.times.astype("<f8").tobytes() + block.flags.tobytes() + values.tobytes()


def _unpack(names: Sequence[str], content: bytes) -> Block:
    times = np.frombuffer(content, "<f8", SCANS)
    flags = np.frombuffer(content, bool, SCANS, times.nbytes)
    values = np.frombuffer(content, "<f4", offset=times.nbytes + flags.nbytes).reshape(-1, SCANS)
    return Block(times, flags, dict(zip(names, values, strict=True)))
