"""One member of the consumer group. An offset is committed only after the database has."""

import gc
import threading
import time
from collections.abc import Callable
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import suppress

from kafka import TopicPartition

from varisource_schemas.kafka import KafkaSettings
from varisource_services.ingest.ingestor import Ingestor
from varisource_services.store.database import Database
from varisource_services.streaming import topics
from varisource_services.streaming.clients import admin_of, consumer_of
from varisource_services.streaming.reader import Reader
from varisource_services.streaming.records import RecordStore, StoppedError, decoded
from varisource_services.streaming.relay import Share

BATCH_RECORDS = 2000
BATCH_BYTES = 8 * 2**20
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
        self._reached: dict[TopicPartition, int] = {}
        self.share = Share()

    def run(self) -> None:
        """Consume until told to stop, or until the topic changes. On any error it leaves the
        group, so that others take its partitions. The next run starts from the commits."""
        self._database.check()
        session_ms = int(self._kafka.session_seconds * 1000)
        options = {"session_timeout_ms": session_ms, "heartbeat_interval_ms": session_ms // 10}
        options |= {"max_poll_records": BATCH_RECORDS, "max_partition_fetch_bytes": BATCH_BYTES}
        options |= {"fetch_max_bytes": 2 * BATCH_BYTES, "fetch_max_wait_ms": 100}
        with admin_of(self._kafka) as admin, consumer_of(self._kafka, **options) as consumer:
            if self._topic is None:  # later, one that is missing has been deleted on purpose
                topics.create_missing(admin, self._kafka)
            topic = topics.describe(admin, self._kafka.scans_topic)
            reader = Reader(consumer, topic, self._database)
            if self._topic and self._topic.id != topic.id:
                for partition, offset in self._reached.items():
                    reader.report_loss(partition, offset, 0)
                self._reached = {}
            self._topic = topic
            try:
                with ThreadPoolExecutor(1) as writer, suppress(StoppedError):
                    self._consume(reader, writer, lambda: topics.describe(admin, topic.name))
            finally:
                self.share = Share()

    def _consume(self, reader: Reader, writer: Executor, look: Callable[[], topics.Topic]) -> None:
        """The next batch is fetched and scored while `writer` stores the one before."""
        begun: set[TopicPartition] = set()
        in_hand: list[tuple[Future[object], TopicPartition, int]] = []

        def commit(partition: TopicPartition, offset: int) -> None:
            self._reached[partition] = offset
            reader.commit({partition: offset})

        def finish() -> None:
            while in_hand:
                storing, partition, offset = in_hand.pop()
                storing.result()
                commit(partition, offset)

        topic, looked_at = look(), time.monotonic()
        while topic == self._topic and not self._stopping.is_set():
            batches = reader.poll(0 if in_hand else POLL_MS)
            held = frozenset(each.partition for each in reader.held)
            self.share = Share(held=held, partitions=topic.partitions)
            if not batches:
                finish()
            for partition, records in batches.items():
                if partition not in begun:
                    finish()
                    self._records.store_warily(records)
                    commit(partition, records[-1].offset + 1)
                    begun.add(partition)
                    continue
                done = 0
                for arrivals in decoded(records):
                    done += len(arrivals)
                    store = self._records.begin(arrivals)
                    finish()
                    in_hand.append((writer.submit(store), partition, records[done - 1].offset + 1))
            if time.monotonic() > looked_at + TOPIC_CHECK_SECONDS:
                gc.collect()  # by itself it now runs so seldom that garbage would pile up
                topic, looked_at = look(), time.monotonic()
        finish()
