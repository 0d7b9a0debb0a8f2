"""Reading the scans topic without skipping an offset in silence."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial

import structlog
from kafka import (
    ConsumerRebalanceListener,
    KafkaConsumer,
    OffsetAndMetadata,
    TopicPartition,
    errors,
)
from kafka.consumer.fetcher import ConsumerRecord

from varisource_services.kafka.checkpoints import Checkpoints
from varisource_services.kafka.clients import REQUEST_SECONDS
from varisource_services.kafka.topics import Topic, states_of

_TIMEOUT_MS = REQUEST_SECONDS * 1000

log = structlog.get_logger()


class Reader(ConsumerRebalanceListener):  # type: ignore[misc]
    """After each rebalance and each gap, it seeks to where the checkpoints say."""

    def __init__(self, consumer: KafkaConsumer, topic: Topic, checkpoints: Checkpoints) -> None:
        self._consumer, self._checkpoints = consumer, checkpoints
        self.held: frozenset[TopicPartition] = frozenset()
        self._is_joining, self._must_seek = True, False
        self._refused: set[int] = set()
        self._committed: dict[TopicPartition, int] = {}
        checkpoints.set_up(states_of(consumer, topic.each_partition(), _TIMEOUT_MS))
        consumer.subscribe([topic.name], listener=self)

    def on_partitions_revoked(self, _: object) -> None:
        self._is_joining = True

    def on_partitions_assigned(self, _: object) -> None:
        """This must not block, or the heartbeats would stop."""
        self._is_joining, self._must_seek = False, True

    def poll(self, wait_ms: int) -> Mapping[TopicPartition, Sequence[ConsumerRecord]]:
        """After one that gives nothing, commit all that is in hand before the next."""
        if self._must_seek and not self._is_joining:
            self._seek()
        batches = {}
        with self._noticing_gaps():
            batches = self._consumer.poll(wait_ms)
        before, self.held = self.held, frozenset(self._consumer.assignment())
        if self.held != before:
            log.info("partitions assigned", partitions=sorted(p.partition for p in self.held))
        return {} if self._must_seek else batches

    def put_back(self, records: Sequence[ConsumerRecord]) -> None:
        """The rest of a poll, for a later one to give again."""
        for first in {record.partition: record for record in reversed(records)}.values():
            self._consumer.seek(TopicPartition(first.topic, first.partition), first.offset)

    def commit(self, offsets: Mapping[TopicPartition, int]) -> None:
        """All before these is stored. A partition's next holder may find duplicates, no more."""
        if not (own := {p: offset for p, offset in offsets.items() if p in self.held}):
            return
        self._checkpoints.advance({p.partition: offset for p, offset in own.items()})
        try:
            marks = {p: OffsetAndMetadata(offset, "", -1) for p, offset in own.items()}
            self._consumer.commit(marks, timeout_ms=_TIMEOUT_MS)
            self._committed |= own
        except (errors.CommitFailedError, errors.RebalanceInProgressError) as error:
            log.warning("offsets are committed after the rebalance", cause=str(error))

    def commit_idle(self, busy: Collection[TopicPartition]) -> None:
        """Transactions' markers and aborted messages take up offsets, and no poll gives them."""
        if self._must_seek or self._is_joining:
            return
        self._checkpoints.check(p.partition for p in self.held)
        with self._noticing_gaps():
            now = {p: self._consumer.position(p, _TIMEOUT_MS) for p in self.held if p not in busy}
            self.commit({p: at for p, at in now.items() if at != self._committed.get(p)})

    def _seek(self) -> None:
        look = partial(states_of, self._consumer, self.held, _TIMEOUT_MS)
        starts = self._checkpoints.resume(look, self._refused)
        for each in self.held:
            self._consumer.seek(each, starts[each.partition])
        self._must_seek, self._refused, self._committed = False, set(), {}
        self.commit({each: starts[each.partition] for each in self.held})

    @contextmanager
    def _noticing_gaps(self) -> Iterator[None]:
        refused: Collection[TopicPartition]
        try:
            yield
            return
        except errors.NoOffsetForPartitionError:
            refused = ()
        except errors.OffsetOutOfRangeError as error:
            refused = error.args[0]
        except errors.LogTruncationError as error:
            refused = error.divergent_offsets
        if not self._must_seek:  # or else the offset was only the group's commit
            self._refused = {each.partition for each in refused}
        self._must_seek = True
