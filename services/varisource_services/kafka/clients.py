"""kafka-python's consumer and admin client, set up so that their defaults lose nothing."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from kafka import KafkaAdminClient, KafkaConsumer, errors

from varisource_schemas.client.producers import opened
from varisource_schemas.kafka import KafkaSettings
from varisource_services.errors import UnavailableError
from varisource_services.kafka import header_names

CONNECT_SECONDS = 3
REQUEST_SECONDS = 10


@contextmanager
def consumer_of(kafka: KafkaSettings, **options: Any) -> Iterator[KafkaConsumer]:
    """It commits nothing by itself, and raises where it would otherwise skip offsets."""
    header_names.accept_any()
    consumer = opened(
        KafkaConsumer,
        kafka.client_options(),
        CONNECT_SECONDS,
        group_id=kafka.group,
        enable_auto_commit=False,
        auto_offset_reset="none",
        isolation_level="read_committed",
        metrics_enabled=False,
        **options,
    )
    try:
        yield consumer
    finally:
        with suppress(errors.KafkaError):
            consumer.close(autocommit=False, timeout_ms=CONNECT_SECONDS * 1000)


def admin_of(kafka: KafkaSettings) -> KafkaAdminClient:
    options = {"request_timeout_ms": REQUEST_SECONDS * 1000}
    return opened(KafkaAdminClient, kafka.client_options(), CONNECT_SECONDS, **options)


@contextmanager
def as_outages() -> Iterator[None]:
    """Whatever goes wrong with a broker may be mended by waiting."""
    try:
        yield
    except errors.KafkaError as error:
        raise UnavailableError(str(error)) from error
