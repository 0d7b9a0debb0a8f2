"""What Kafka says of a partition: the offsets that it holds, and the group's commit."""

from collections.abc import Collection
from dataclasses import dataclass

from kafka import KafkaConsumer, OffsetAndMetadata, TopicPartition


@dataclass(frozen=True)
class PartitionState:
    oldest: int
    end: int
    commit: OffsetAndMetadata | None  # that of an idle group expires

    @property
    def lag(self) -> int:
        return max(self.end - max(self.commit.offset if self.commit else 0, self.oldest), 0)


def states_of(
    consumer: KafkaConsumer, partitions: Collection[TopicPartition], timeout_ms: int
) -> dict[int, PartitionState]:
    commits = {p: consumer.committed(p, metadata=True, timeout_ms=timeout_ms) for p in partitions}
    oldest = consumer.beginning_offsets(list(partitions), timeout_ms)
    ends = consumer.end_offsets(list(partitions), timeout_ms)
    return {p.partition: PartitionState(oldest[p], ends[p], commits[p]) for p in partitions}
