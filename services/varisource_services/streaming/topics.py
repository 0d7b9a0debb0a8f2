"""The two topics: making them, and telling when one has changed."""

from contextlib import suppress
from dataclasses import dataclass

import structlog
from kafka import KafkaAdminClient, OffsetAndMetadata, TopicPartition, errors

from varisource_schemas.kafka import KafkaSettings
from varisource_services.errors import UnavailableError

NEW_TOPIC_PARTITIONS = 6

log = structlog.get_logger()


@dataclass(frozen=True)
class Topic:
    name: str
    id: str  # another for a topic that was deleted and made anew
    partitions: int

    def each_partition(self) -> list[TopicPartition]:
        return [TopicPartition(self.name, n) for n in range(self.partitions)]

    def owns(self, commit: OffsetAndMetadata) -> bool:
        """Unless the commit names an earlier topic of this name."""
        return commit.metadata in (None, "", self.id)


def describe(admin: KafkaAdminClient, name: str) -> Topic:
    [found] = admin.describe_topics([name])
    if found["error_code"]:
        cause = errors.for_code(found["error_code"]).__name__
        raise UnavailableError(
            f"The topic {name} is missing or closed to this user ({cause}). "
            "A worker makes a missing one when it starts."
        )
    return Topic(name, str(found.get("topic_id") or ""), len(found["partitions"]))


def create_missing(admin: KafkaAdminClient, kafka: KafkaSettings) -> None:
    for topic in {kafka.scans_topic, kafka.results_topic} - set(admin.list_topics()):
        # Another worker may be quicker, and without the right, `describe` names what is missing.
        with suppress(errors.TopicAlreadyExistsError, errors.AuthorizationError):
            layout = {"num_partitions": NEW_TOPIC_PARTITIONS}
            admin.create_topics({topic: layout}, wait_for_metadata=True)
            log.info("topic created", topic=topic, partitions=NEW_TOPIC_PARTITIONS)
