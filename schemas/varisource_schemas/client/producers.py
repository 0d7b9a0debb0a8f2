"""Opens and closes kafka-python's clients, working around how they fail."""

import gc
import logging
from contextlib import suppress
from typing import Any

from kafka import KafkaProducer, errors

from varisource_schemas.sizes import MAX_MESSAGE_BYTES

FIRST_TRY_SECONDS = 2
REFUSALS = (
    errors.AuthorizationError,
    errors.SaslAuthenticationFailedError,
    errors.UnsupportedSaslMechanismError,
    errors.KafkaConfigurationError,
    errors.IncompatibleBrokerVersion,
    errors.InvalidTopicError,
)


def connect(options: dict[str, Any], timeout: float) -> KafkaProducer:
    """Raises a KafkaError that says why. A wrong password is not tried until the timeout."""
    if timeout > 2 * FIRST_TRY_SECONDS:
        with suppress(errors.KafkaConnectionError):
            return _open(options, FIRST_TRY_SECONDS, timeout)
        return _open(options, timeout - FIRST_TRY_SECONDS, timeout)
    return _open(options, timeout, timeout)


def abandon(producer: KafkaProducer) -> None:
    """Drop what is unsent. With messages pending, `close` alone raises and leaves it running."""
    producer._sender.force_close()
    with suppress(errors.KafkaError):
        producer.close(timeout=1)


def opened(kind: Any, options: dict[str, Any], connect_seconds: float, **more: Any) -> Any:
    """A producer, consumer or admin client, or else a KafkaError that says why not.

    None makes a topic by asking for it: a misspelt one would take scans that nobody reads.
    """
    log, cause = logging.getLogger("kafka.net.manager"), _LastCause()
    log.addHandler(cause)
    try:
        timeout_ms = int(connect_seconds * 1000)
        client = kind(
            **options, **more, bootstrap_timeout_ms=timeout_ms, reconnect_backoff_max_ms=1000
        )
    except errors.KafkaTimeoutError:
        gc.collect()  # each failed try leaves sockets in cycles, and a long outage adds them up
        raise cause.error from None
    finally:
        log.removeHandler(cause)
    # kafka-python 3.0.13 takes an option of this name, and doesn't pass it on.
    cluster = client._metadata if isinstance(client, KafkaProducer) else client._manager.cluster
    cluster.config["allow_auto_create_topics"] = False
    return client


def _open(options: dict[str, Any], connect_seconds: float, wait_seconds: float) -> KafkaProducer:
    return opened(
        KafkaProducer,
        options,
        connect_seconds,
        acks="all",
        enable_idempotence=True,
        batch_size=256 * 1024,
        linger_ms=5,  # or each of the first few messages would go as a batch of its own
        max_request_size=MAX_MESSAGE_BYTES,  # the broker knows its own limit
        max_block_ms=int(wait_seconds * 1000),
        metrics_enabled=False,
    )


class _LastCause(logging.Handler):
    """A client raises a bare timeout, and only logs why: a wrong password or certificate."""

    def __init__(self) -> None:
        super().__init__(logging.WARNING)
        self.error: Exception = errors.KafkaConnectionError("no answer")

    def emit(self, record: logging.LogRecord) -> None:
        for argument in record.args or ():
            if isinstance(argument, (errors.KafkaConnectionError, *REFUSALS)) and not isinstance(
                self.error, REFUSALS
            ):
                self.error = argument
