"""The two topics: making them, telling when one has changed, and their partitions' offsets."""

from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import structlog
from kafka import KafkaAdminClient, KafkaConsumer, OffsetAndMetadata, TopicPartition, errors

from varisource_schemas.kafka import KafkaSettings
from varisource_services.errors import UnavailableError

NEW_TOPIC_PARTITIONS = 6
NEW_TOPIC_REPLICAS = 3
# Messages are keyed by stream, so compaction would drop them. Retention goes by their times.
SETTINGS = {"cleanup.policy": "delete", "message.timestamp.type": "LogAppendTime"}

log = structlog.get_logger()


@dataclass(frozen=True)
class Topic:
    name: str
    id: str  # another for a topic that was deleted and made anew
    partitions: int
    replicas: int = field(compare=False)  # of the partition with the fewest

    def each_partition(self) -> list[TopicPartition]:
        return [TopicPartition(self.name, n) for n in range(self.partitions)]

    def is_named_by(self, commit: OffsetAndMetadata) -> bool:
        """Only release 0.1.0, which kept no checkpoints, put the id in its commits."""
        return bool(self.id) and commit.metadata == self.id


@dataclass(frozen=True)
class PartitionState:
    oldest: int
    end: int
    commit: OffsetAndMetadata | None  # that of an idle group expires

    @property
    def lag(self) -> int:
        return max(self.end - max(self.commit.offset if self.commit else 0, self.oldest), 0)


def describe(admin: KafkaAdminClient, name: str) -> Topic:
    [found] = admin.describe_topics([name])
    if found["error_code"]:
        cause = errors.for_code(found["error_code"]).__name__
        raise UnavailableError(
            f"The topic {name} is missing or closed to this user ({cause}). "
            "A worker makes a missing one when it starts."
        )
    replicas = [len(partition["replica_nodes"]) for partition in found["partitions"]]
    return Topic(name, str(found.get("topic_id") or ""), len(replicas), min(replicas))


def count_brokers(admin: KafkaAdminClient) -> int:
    return sum(not broker.get("is_fenced") for broker in admin.describe_cluster()["brokers"])


def create_missing(admin: KafkaAdminClient, kafka: KafkaSettings) -> None:
    for topic in {kafka.scans_topic, kafka.results_topic} - set(admin.list_topics()):
        # Another worker may be quicker, and without the right, `describe` names what is missing.
        with suppress(errors.TopicAlreadyExistsError, errors.AuthorizationError):
            admin.create_topics({topic: _layout(admin, topic)}, wait_for_metadata=True)
            log.info("topic created", topic=topic, partitions=NEW_TOPIC_PARTITIONS)


def states_of(
    consumer: KafkaConsumer, partitions: Collection[TopicPartition], timeout_ms: int
) -> dict[int, PartitionState]:
    commits = {p: consumer.committed(p, metadata=True, timeout_ms=timeout_ms) for p in partitions}
    oldest = consumer.beginning_offsets(list(partitions), timeout_ms)
    ends = consumer.end_offsets(list(partitions), timeout_ms)
    return {p.partition: PartitionState(oldest[p], ends[p], commits[p]) for p in partitions}


def _layout(admin: KafkaAdminClient, topic: str) -> dict[str, Any]:
    """Kafka's own default is one copy, however many brokers there are."""
    layout = {"num_partitions": NEW_TOPIC_PARTITIONS, "configs": SETTINGS}
    [by_default] = admin.create_topics({topic: layout}, validate_only=True)["topics"]
    replicas = min(count_brokers(admin), NEW_TOPIC_REPLICAS)
    if by_default.get("replication_factor", 1) >= replicas:
        return layout
    # One broker may be away, and a confirmed message is then still on all the others.
    in_sync = {"min.insync.replicas": str(max(replicas - 1, 1))}
    return layout | {"replication_factor": replicas, "configs": SETTINGS | in_sync}
