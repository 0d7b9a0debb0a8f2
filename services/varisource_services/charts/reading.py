"""One pass over a span, a few blocks at a time. It packs any block that is not yet packed."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import structlog

from varisource.spc.charts.thinning import Marks, Values, Whole
from varisource_schemas.series import SeriesPeriod
from varisource_services.errors import UnavailableError
from varisource_services.store import charts, streams
from varisource_services.store.charts import Block
from varisource_services.store.database import Database
from varisource_services.store.parts import PartFilter, Search
from varisource_services.store.streams import StreamState

BLOCKS_AT_ONCE = 16

log = structlog.get_logger()


@dataclass(frozen=True)
class Reader:
    database: Database
    stream: StreamState
    periods: Sequence[SeriesPeriod]  # of all the blocks that the span touches
    statistics: Sequence[str]

    def passing(self, span: range, only: PartFilter) -> Iterator[tuple[Whole, Marks, Values]]:
        """The sequence numbers, flags and (statistics, scans) values of those that pass."""
        to_utc = self.stream.settings.to_utc
        since = to_utc(only.since).timestamp() if only.since else -np.inf
        until = to_utc(only.until).timestamp() if only.until else np.inf
        with self.database.read() as connection:
            search = Search.plan(connection, self.stream, PartFilter(tags=only.tags))
            span = search.narrowed(connection, span)
        every = charts.blocks_around(span)
        for at in range(0, len(every), BLOCKS_AT_ONCE):
            some = every[at : at + BLOCKS_AT_ONCE]
            piece = range(max(some[0].start, span.start), min(some[-1].stop, span.stop))
            sequences = np.arange(piece.start, piece.stop)
            if only.tags:
                with self.database.read() as connection:
                    sequences = np.array(search.within(connection, piece, len(piece)), np.int64)
                if not len(sequences):
                    continue
            read = self._blocks(some)
            places = sequences - some[0].start
            if only.since or only.until:
                times = np.concatenate([block.times for block in read])[places]
                places = places[(times >= since) & (times < until)]
            flags = np.concatenate([block.flags for block in read])
            values = np.concatenate([self._values(block) for block in read], axis=1)
            yield places + some[0].start, flags[places], values.take(places, axis=1)

    def _values(self, block: Block) -> Values:
        none = np.full(len(block.flags), np.nan, np.float32)
        rows = [block.values.get(name, none) for name in self.statistics]
        return np.array(rows, np.float32).reshape(len(rows), len(none))

    def _blocks(self, spans: Sequence[range]) -> list[Block]:
        stream, made = self.stream, {}
        with self.database.read() as connection:
            stored = charts.load_blocks(connection, stream.id, [span[-1] for span in spans])
            for span in spans:
                if span[-1] not in stored:
                    so_far = span[: stream.last_sequence + 1 - span.start]
                    made[span[-1]] = charts.make_block(connection, stream.id, self.periods, so_far)
        full = {last: block for last, block in made.items() if last <= stream.last_sequence}
        if full and stream.period:
            try:
                keep(self.database, stream, full)
            except UnavailableError as error:
                log.warning("chart blocks were not kept", stream=stream.name, cause=str(error))
        return [stored.get(span[-1]) or made[span[-1]] for span in spans]


def keep(database: Database, stream: StreamState, full: dict[int, Block]) -> None:
    """Under the lock, so that none is added to a stream whose deletion has begun."""
    with database.write() as connection:
        still = streams.find(connection, stream.name, lock=True)
        if still and still.id == stream.id:
            charts.keep_blocks(connection, still.id, full)
