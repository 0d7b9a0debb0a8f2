"""An ingest worker: the consumer, the relay and the health check, each kept going in a thread."""

import gc
import sys
import threading
import time
from collections.abc import Callable
from functools import partial
from typing import Self

from varisource_schemas.kafka import KafkaSettings
from varisource_services.ingest.ingestor import Ingestor
from varisource_services.kafka.consumer import Consumer
from varisource_services.kafka.health import Health
from varisource_services.metrics import Metrics
from varisource_services.retrying import keep_going
from varisource_services.runtime.relay_process import run_relay
from varisource_services.store.database import Database

COLLECT_AFTER_OBJECTS = 200_000
SWITCH_SECONDS = 0.0002
STOP_SECONDS = 20.0  # within the 30 that Kubernetes allows


class Worker:
    """Works while its block runs. On leaving, it finishes and commits the batch in hand."""

    def __init__(
        self, database: Database, ingestor: Ingestor, metrics: Metrics, kafka: KafkaSettings
    ) -> None:
        self._readiness = ingestor.readiness
        self._stopping = stopping = threading.Event()
        consumer = Consumer(database, ingestor, kafka, stopping)
        self._health = Health(kafka, metrics, stopping)
        tasks: dict[str, Callable[[], None]] = {
            "consuming": self._readiness.storing()(consumer.run),
            "sending results": partial(run_relay, database, lambda: consumer.share, stopping),
            "watching the topics": self._health.watch,
        }
        self._threads = [
            threading.Thread(target=keep_going, args=(*task, stopping), daemon=True)
            for task in tasks.items()
        ]

    def __enter__(self) -> Self:
        # Left alone, the collector walks all of PyTorch's objects every few batches.
        gc.freeze()
        gc.set_threshold(COLLECT_AFTER_OBJECTS)
        # Or the thread that stores would wait 5 ms for its turn after each reply of the database.
        sys.setswitchinterval(SWITCH_SECONDS)
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stopping.set()
        deadline = time.monotonic() + STOP_SECONDS
        for thread in self._threads:
            thread.join(max(deadline - time.monotonic(), 0))

    def check(self) -> None:
        """Raise `UnavailableError` unless scans can be stored and Kafka is sound."""
        self._readiness.check()
        self._health.check()
