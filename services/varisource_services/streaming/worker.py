"""An ingest worker: the consumer, the relay and the lag watch, each kept going in a thread."""

import threading
import time
from collections.abc import Callable
from functools import partial
from typing import Self

import structlog
from kafka.errors import KafkaError

from varisource_schemas.kafka import KafkaSettings
from varisource_services.errors import UnavailableError
from varisource_services.ingest.ingestor import Ingestor
from varisource_services.metrics import Metrics
from varisource_services.store.database import Database
from varisource_services.streaming.consumer import Consumer
from varisource_services.streaming.lag import watch_lag
from varisource_services.streaming.relay import Relay

FIRST_PAUSE_SECONDS = 0.5
LONGEST_PAUSE_SECONDS = 5.0
STOP_SECONDS = 20.0  # within the 30 that Kubernetes allows

log = structlog.get_logger()


class Worker:
    """Works while its block runs. On leaving, it finishes and commits the batch in hand."""

    def __init__(
        self, database: Database, ingestor: Ingestor, metrics: Metrics, kafka: KafkaSettings
    ) -> None:
        self._database, self._metrics = database, metrics
        self._stopping = stopping = threading.Event()
        consumer = Consumer(database, ingestor, kafka, stopping)
        relay = Relay(database, kafka, lambda stream: consumer.share.covers(stream), stopping)
        tasks: dict[str, Callable[[], None]] = {
            "consuming": consumer.run,
            "sending results": relay.run,
            "measuring lag": partial(watch_lag, kafka, metrics, stopping),
        }
        self._threads = [
            threading.Thread(target=self._keep_going, args=task, daemon=True)
            for task in tasks.items()
        ]

    def __enter__(self) -> Self:
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stopping.set()
        deadline = time.monotonic() + STOP_SECONDS
        for thread in self._threads:
            thread.join(max(deadline - time.monotonic(), 0))

    def check(self) -> None:
        """Raise `UnavailableError` unless both the database and Kafka answer."""
        self._database.check()
        if not self._metrics.lag:
            raise UnavailableError("Kafka doesn't answer, or has no topic of scans; see the log.")

    def _keep_going(self, name: str, task: Callable[[], None]) -> None:
        pause = FIRST_PAUSE_SECONDS
        while not self._stopping.is_set():
            started = time.monotonic()
            try:
                task()
            except (UnavailableError, KafkaError) as error:
                log.warning(f"{name} is waiting", cause=str(error))
            except Exception:
                log.exception(f"{name} crashed")
            if time.monotonic() - started > 2 * LONGEST_PAUSE_SECONDS:
                pause = FIRST_PAUSE_SECONDS
            self._stopping.wait(pause)
            pause = min(2 * pause, LONGEST_PAUSE_SECONDS)
