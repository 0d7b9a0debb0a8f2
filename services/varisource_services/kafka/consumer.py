"""One member of the consumer group. An offset is committed only after the database has."""

import gc
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import suppress

from kafka import TopicPartition
from kafka.consumer.fetcher import ConsumerRecord

from varisource_schemas.kafka import KafkaSettings
from varisource_services.ingest.arrivals import Arrival, is_full
from varisource_services.ingest.ingestor import Ingestor
from varisource_services.kafka import topics
from varisource_services.kafka.checkpoints import Checkpoints
from varisource_services.kafka.clients import admin_of, consumer_of
from varisource_services.kafka.ordering import Ordering
from varisource_services.kafka.reader import Reader
from varisource_services.kafka.records import RecordStore, StoppedError, decoded
from varisource_services.kafka.relay import Share
from varisource_services.store.database import Database

# As a rule a poll takes all of a fetch. A remainder would make batches large and small by turns,
# and the storing of a large one would then overlap with little scoring.
BATCH_RECORDS = 16_000
BATCH_BYTES = 8 * 2**20
# The broker holds back less than this for that long, so that live scans share a transaction.
FETCH_BYTES, FETCH_MS = 2**18, 100
POLL_MS = 1000  # polls follow back to back, since a join that ends between two is thrown away
TOPIC_CHECK_SECONDS = 2


class Consumer:
    def __init__(
        self,
        database: Database,
        ingestor: Ingestor,
        kafka: KafkaSettings,
        stopping: threading.Event,
    ) -> None:
        self._database, self._kafka, self._stopping = database, kafka, stopping
        self._records = RecordStore(database, ingestor, stopping)
        self._topic: topics.Topic | None = None
        self.share = Share()

    def run(self) -> None:
        """Consume until told to stop, or until the topic changes. On any error it leaves the
        group, so that others take its partitions. The next run starts from the checkpoints."""
        self._database.check()
        session_ms = int(self._kafka.session_seconds * 1000)
        options = {"session_timeout_ms": session_ms, "heartbeat_interval_ms": session_ms // 10}
        options |= {"max_poll_records": BATCH_RECORDS, "max_partition_fetch_bytes": BATCH_BYTES}
        options |= {"fetch_max_bytes": 2 * BATCH_BYTES, "fetch_max_wait_ms": FETCH_MS}
        options |= {"fetch_min_bytes": FETCH_BYTES}
        with admin_of(self._kafka) as admin, consumer_of(self._kafka, **options) as consumer:
            if self._topic is None:  # later, one that is missing has been deleted on purpose
                topics.create_missing(admin, self._kafka)
            self._topic = topic = topics.describe(admin, self._kafka.scans_topic)
            reader = Reader(consumer, topic, Checkpoints(self._database, self._kafka.group, topic))
            try:
                with ThreadPoolExecutor(1) as writer, suppress(StoppedError):
                    self._consume(reader, writer, lambda: topics.describe(admin, topic.name))
            finally:
                self.share = Share()

    def _consume(self, reader: Reader, writer: Executor, look: Callable[[], topics.Topic]) -> None:
        """The next batch is fetched and scored while `writer` stores the one before."""
        begun: set[int] = set()
        in_hand: list[tuple[Future[object], dict[TopicPartition, int]]] = []
        # A poll's partitions share a batch until it is full.
        gathered: list[Arrival] = []
        reached: dict[TopicPartition, int] = {}

        def finish() -> None:
            while in_hand:
                storing, offsets = in_hand.pop()
                storing.result()
                reader.commit(offsets)

        def hand_over() -> None:
            if gathered:
                store = self._records.begin(list(gathered))
                finish()
                in_hand.append((writer.submit(store), dict(reached)))
                gathered.clear()
                reached.clear()

        def take_turn(records: Sequence[ConsumerRecord], polled_at: float) -> int:
            if records[0].partition not in begun:
                hand_over()
                finish()
                done = self._records.store_warily(records, polled_at)
                reader.commit(_offsets_after(records[:done]))
                begun.add(records[0].partition)
                return done
            done = 0
            for arrivals in decoded(records, polled_at):
                reached.update(_offsets_after(records[done : done + len(arrivals)]))
                gathered.extend(arrivals)
                if is_full(gathered):
                    hand_over()
                done += len(arrivals)
            return done

        topic, looked_at = look(), time.monotonic()
        ordering = Ordering(topic.partitions)
        while topic == self._topic and not self._stopping.is_set():
            batches, polled_at = reader.poll(0 if in_hand else POLL_MS), time.monotonic()
            held = frozenset(each.partition for each in reader.held)
            self.share = Share(held=held, partitions=topic.partitions)
            if not batches:
                finish()
            for records in ordering.runs(batches.values()):
                reader.put_back(records[take_turn(records, polled_at) :])
            hand_over()
            if time.monotonic() > looked_at + TOPIC_CHECK_SECONDS:
                gc.collect()  # by itself it now runs so seldom that garbage would pile up
                reader.commit_idle(busy=[each for _, offsets in in_hand for each in offsets])
                topic, looked_at = look(), time.monotonic()
        finish()
        reader.commit_idle(busy=())


def _offsets_after(records: Sequence[ConsumerRecord]) -> dict[TopicPartition, int]:
    last = {record.partition: record for record in records}
    return {TopicPartition(each.topic, n): each.offset + 1 for n, each in last.items()}
