"""kafka-python's consumer and admin client, set up so that their defaults lose nothing."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import structlog
from kafka import KafkaAdminClient, KafkaConsumer, errors

from varisource_schemas.client.producers import opened
from varisource_schemas.kafka import KafkaSettings

CONNECT_SECONDS = 3
REQUEST_SECONDS = 10
NEW_TOPIC_PARTITIONS = 6

log = structlog.get_logger()


@contextmanager
def consumer_of(kafka: KafkaSettings, **options: Any) -> Iterator[KafkaConsumer]:
    """It commits nothing by itself, and raises where it would otherwise skip offsets."""
    consumer = opened(
        KafkaConsumer,
        kafka.client_options(),
        CONNECT_SECONDS,
        group_id=kafka.group,
        enable_auto_commit=False,
        auto_offset_reset="none",
        isolation_level="read_committed",
        allow_auto_create_topics=False,
        metrics_enabled=False,
        **options,
    )
    try:
        yield consumer
    finally:
        with suppress(errors.KafkaError):
            consumer.close(autocommit=False, timeout_ms=CONNECT_SECONDS * 1000)


def create_missing_topics(kafka: KafkaSettings) -> None:
    with opened(KafkaAdminClient, kafka.client_options(), CONNECT_SECONDS) as admin:
        for topic in {kafka.scans_topic, kafka.results_topic} - set(admin.list_topics()):
            with suppress(errors.TopicAlreadyExistsError):  # another worker was quicker
                layout = {"num_partitions": NEW_TOPIC_PARTITIONS}
                admin.create_topics({topic: layout}, wait_for_metadata=True)
                log.info("topic created", topic=topic, partitions=NEW_TOPIC_PARTITIONS)
