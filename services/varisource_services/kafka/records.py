"""From a partition's records to stored scans, past any that kills the process."""

import re
import threading
import time
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import TypeVar

import structlog
from kafka.consumer.fetcher import ConsumerRecord

from varisource_schemas.rejections import Refusal
from varisource_schemas.streams import STREAM_NAME_PATTERN
from varisource_services.errors import UnavailableError
from varisource_services.ingest.arrivals import Arrival, Delivery, fetched, in_batches, receive
from varisource_services.ingest.ingestor import Ingestor
from varisource_services.store import messaging
from varisource_services.store.database import Database

# Deaths over one batch before its records are taken singly, and over one before it is parked.
DEATHS = 2
OLDEST_SECONDS = 30 * 86_400  # an older timestamp is missing, or from a clock that is wrong
# Work on one poll stops after this long. A rebalance waits for every member's next poll, and the
# group drops one that stays away for five minutes.
TURN_SECONDS = 2
WARY_TURN_SECONDS = 60  # long enough to get to the record that the workers died on
FATAL = Refusal(
    cause="internal",
    message=f"A worker died on this message {DEATHS} times, perhaps for lack of memory. "
    "Replay it once that is mended.",
)

_STREAM_NAME = re.compile(STREAM_NAME_PATTERN.encode())
_Step = TypeVar("_Step")

log = structlog.get_logger()


class StoppedError(Exception):
    """The worker was told to stop before all the records were stored."""


class RecordStore:
    def __init__(self, database: Database, ingestor: Ingestor, stopping: threading.Event) -> None:
        self._database, self._ingestor, self._stopping = database, ingestor, stopping
        self._ended: set[str] = set()  # attempts that an outage kept from being cleared

    def begin(self, arrivals: Sequence[Arrival]) -> Callable[[], object]:
        """Score one of `decoded`'s batches, and return the storing."""
        return self._ingestor.begin_each(fetched(arrivals, self._database.blobs))

    def store_warily(self, records: Sequence[ConsumerRecord], polled_at: float) -> int:
        """For a partition's first batch, which is where its last worker may have died.

        Return how many of the records were stored in this turn.
        """
        done = 0
        with self._attempt(f"from {_place(records[0])}") as deaths:
            if deaths < DEATHS:
                for arrivals in decoded(records, polled_at):
                    self.begin(arrivals)()
                    done += len(arrivals)
                return done
            log.warning("workers died here; taking one at a time", place=_place(records[0]))
            for record in _until(polled_at + WARY_TURN_SECONDS, records):
                if self._stopping.is_set():
                    raise StoppedError
                self._store_or_park(record)
                done += 1
        return done

    def _store_or_park(self, record: ConsumerRecord) -> None:
        with self._attempt(_place(record)) as deaths:
            if deaths < DEATHS:
                self.begin([_received(record)])()
            else:
                log.error("message parked", place=_place(record))
                self.begin([Arrival(_delivery(record), _stream(record), None, None, FATAL)])()

    @contextmanager
    def _attempt(self, key: str) -> Iterator[int]:
        """Yield how many processes died in this block. An outage doesn't count as a death."""
        self._clear_ended()
        try:
            with self._database.write() as connection:
                deaths = messaging.begin_attempt(connection, key)
            yield deaths
        finally:
            self._ended.add(key)
            with suppress(UnavailableError):
                self._clear_ended()

    def _clear_ended(self) -> None:
        if self._ended:
            with self._database.write() as connection:
                messaging.end_attempts(connection, self._ended)
            self._ended.clear()


def decoded(records: Sequence[ConsumerRecord], polled_at: float) -> Iterator[list[Arrival]]:
    """As many batches as this turn has time for."""
    return _until(polled_at + TURN_SECONDS, in_batches(map(_received, records)))


def _until(deadline: float, steps: Iterable[_Step]) -> Iterator[_Step]:
    """Always the first, so that a slow partition can't keep another from its turn."""
    for step in steps:
        yield step
        if time.monotonic() > deadline:
            return


def _received(record: ConsumerRecord) -> Arrival:
    return receive(_delivery(record), _stream(record))


def _place(record: ConsumerRecord) -> str:
    return f"kafka:{record.topic}:{record.partition}:{record.offset}"


def _delivery(record: ConsumerRecord) -> Delivery:
    """The key has a checksum too, since a topic that is made anew uses the same offsets again."""
    payload = record.value or b""
    sent_at, now = record.timestamp / 1000, time.time()
    if sent_at < now - OLDEST_SECONDS:
        sent_at = now
    return Delivery(payload, f"{_place(record)}:{zlib.crc32(payload):08x}", False, sent_at)


def _stream(record: ConsumerRecord) -> str:
    return record.key.decode() if record.key and _STREAM_NAME.fullmatch(record.key) else ""
