"""One member of the consumer group. An offset is committed only after the database has."""

import threading
from collections.abc import Mapping, Sequence
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import suppress

import structlog
from kafka import KafkaConsumer, OffsetAndMetadata, TopicPartition, errors
from kafka.consumer.fetcher import ConsumerRecord

from varisource_schemas.kafka import KafkaSettings
from varisource_services.ingest.ingestor import Ingestor
from varisource_services.store import losses
from varisource_services.store.database import Database
from varisource_services.streaming.clients import (
    REQUEST_SECONDS,
    consumer_of,
    create_missing_topics,
)
from varisource_services.streaming.records import RecordStore, StoppedError, decoded
from varisource_services.streaming.relay import Share

BATCH_RECORDS = 2000
BATCH_BYTES = 8 * 2**20
POLL_MS = 1000  # polls follow back to back, since a join that ends between two is thrown away

log = structlog.get_logger()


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
        self.share = Share()

    def run(self) -> None:
        """Consume until told to stop. On any error it leaves the group, so that others take its
        partitions, and the next run starts from the committed offsets."""
        self._database.check()
        create_missing_topics(self._kafka)
        session_ms = int(self._kafka.session_seconds * 1000)
        options = {"session_timeout_ms": session_ms, "heartbeat_interval_ms": session_ms // 10}
        options |= {"max_poll_records": BATCH_RECORDS, "max_partition_fetch_bytes": BATCH_BYTES}
        options |= {"fetch_max_bytes": 2 * BATCH_BYTES, "fetch_max_wait_ms": 100}
        try:
            with (
                consumer_of(self._kafka, **options) as consumer,
                ThreadPoolExecutor(1) as writer,
                suppress(StoppedError),
            ):
                consumer.subscribe([self._kafka.scans_topic])
                self._consume(consumer, writer)
        finally:
            self.share = Share()

    def _consume(self, consumer: KafkaConsumer, writer: Executor) -> None:
        """The next batch is fetched and scored while `writer` stores the one before."""
        begun: set[TopicPartition] = set()
        in_hand: list[tuple[Future[object], dict[TopicPartition, int]]] = []

        def finish() -> None:
            while in_hand:
                storing, offsets = in_hand.pop()
                storing.result()
                _commit(consumer, offsets)

        while not self._stopping.is_set():
            batches = self._poll(consumer, 0 if in_hand else POLL_MS)
            self._note_share(consumer)
            if not batches:
                finish()
            for partition, records in batches.items():
                if partition not in begun:
                    finish()
                    self._records.store_warily(records)
                    _commit(consumer, {partition: records[-1].offset + 1})
                    begun.add(partition)
                    continue
                done = 0
                for arrivals in decoded(records):
                    done += len(arrivals)
                    store = self._records.begin(arrivals)
                    finish()
                    in_hand.append(
                        (writer.submit(store), {partition: records[done - 1].offset + 1})
                    )
        finish()

    def _poll(
        self, consumer: KafkaConsumer, wait_ms: int
    ) -> Mapping[TopicPartition, Sequence[ConsumerRecord]]:
        try:
            return dict(consumer.poll(wait_ms))
        except errors.NoOffsetForPartitionError as error:
            for partition in error.args[0]:
                consumer.seek(partition, 0)  # if that is gone, the next poll says so
        except errors.OffsetOutOfRangeError as error:
            self._skip_gaps(consumer, error.args[0])
        except errors.LogTruncationError as error:
            self._skip_gaps(consumer, dict.fromkeys(error.divergent_offsets))
        return {}

    def _skip_gaps(self, consumer: KafkaConsumer, at: Mapping[TopicPartition, int | None]) -> None:
        """Go on from the oldest message left. Reading one twice does no harm."""
        timeout_ms = REQUEST_SECONDS * 1000
        resumed = consumer.beginning_offsets(list(at), timeout_ms)
        for partition, offset in resumed.items():
            expected = at[partition]
            if expected is None:
                expected = consumer.committed(partition, timeout_ms=timeout_ms) or 0
            with self._database.write() as connection:
                losses.add(connection, partition.topic, partition.partition, expected, offset)
            place = partition._asdict()
            log.error("Kafka has lost scans", **place, expected=expected, resumed=offset)
            consumer.seek(partition, offset)
        _commit(consumer, resumed)

    def _note_share(self, consumer: KafkaConsumer) -> None:
        held = frozenset(each.partition for each in consumer.assignment())
        if held != self.share.held:
            log.info("partitions assigned", partitions=sorted(held))
        if held:
            count = len(consumer.partitions_for_topic(self._kafka.scans_topic))
            self.share = Share(held=held, partitions=max(count, 1))
        else:
            self.share = Share()


def _commit(consumer: KafkaConsumer, offsets: Mapping[TopicPartition, int]) -> None:
    """If the group has moved on, the partition's next holder finds duplicates, and no more."""
    marks = {partition: OffsetAndMetadata(offset, "", -1) for partition, offset in offsets.items()}
    with suppress(errors.CommitFailedError, errors.RebalanceInProgressError):
        consumer.commit(marks, timeout_ms=REQUEST_SECONDS * 1000)
