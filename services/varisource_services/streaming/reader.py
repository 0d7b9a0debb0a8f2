"""Reading the scans topic without skipping an offset in silence."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress

import structlog
from kafka import KafkaConsumer, OffsetAndMetadata, TopicPartition, errors
from kafka.consumer.fetcher import ConsumerRecord

from varisource_services.store import losses
from varisource_services.store.database import Database
from varisource_services.streaming.clients import REQUEST_SECONDS
from varisource_services.streaming.topics import Topic

_TIMEOUT_MS = REQUEST_SECONDS * 1000

log = structlog.get_logger()


class Reader:
    """Each commit names the topic's id. A late one from before the topic was made anew would
    otherwise skip as many of the new messages."""

    def __init__(self, consumer: KafkaConsumer, topic: Topic, database: Database) -> None:
        self._consumer, self._topic, self._database = consumer, topic, database
        self.held: frozenset[TopicPartition] = frozenset()
        consumer.subscribe([topic.name])

    def poll(self, wait_ms: int) -> Mapping[TopicPartition, Sequence[ConsumerRecord]]:
        batches = self._fetch(wait_ms)
        before, self.held = self.held, frozenset(self._consumer.assignment())
        if self.held != before:
            log.info("partitions assigned", partitions=sorted(p.partition for p in self.held))
        stale = [each for each in self.held - before if self._is_of_another_topic(each)]
        self._start_over(stale)
        return {each: records for each, records in batches.items() if each not in stale}

    def commit(self, offsets: Mapping[TopicPartition, int]) -> None:
        """If the group has moved on, the partition's next holder finds duplicates, and no more."""
        marks = {p: OffsetAndMetadata(offset, self._topic.id, -1) for p, offset in offsets.items()}
        with suppress(errors.CommitFailedError, errors.RebalanceInProgressError):
            self._consumer.commit(marks, timeout_ms=_TIMEOUT_MS)

    def report_loss(self, partition: TopicPartition, expected: int, resumed: int) -> None:
        with self._database.write() as connection:
            losses.add(connection, partition.topic, partition.partition, expected, resumed)
        log.error("Kafka has lost scans", **partition._asdict(), expected=expected, resumed=resumed)

    def _fetch(self, wait_ms: int) -> Mapping[TopicPartition, Sequence[ConsumerRecord]]:
        try:
            return dict(self._consumer.poll(wait_ms))
        except errors.NoOffsetForPartitionError as error:
            for partition in error.args[0]:
                self._consumer.seek(partition, 0)  # if that is gone, the next poll says so
        except errors.OffsetOutOfRangeError as error:
            self._skip_gaps(error.args[0])
        except errors.LogTruncationError as error:
            self._start_over(error.divergent_offsets)
        return {}

    def _is_of_another_topic(self, partition: TopicPartition) -> bool:
        mark = self._consumer.committed(partition, metadata=True, timeout_ms=_TIMEOUT_MS)
        return mark is not None and not self._topic.owns(mark)

    def _start_over(self, partitions: Iterable[TopicPartition]) -> None:
        committed = self._consumer.committed
        if expected := {p: committed(p, timeout_ms=_TIMEOUT_MS) or 0 for p in partitions}:
            self._skip_gaps(expected)

    def _skip_gaps(self, expected: Mapping[TopicPartition, int]) -> None:
        """Go on from the oldest message left. Reading one twice does no harm."""
        resumed = self._consumer.beginning_offsets(list(expected), _TIMEOUT_MS)
        for partition, offset in resumed.items():
            self.report_loss(partition, expected[partition], offset)
            self._consumer.seek(partition, offset)
        self.commit(resumed)
