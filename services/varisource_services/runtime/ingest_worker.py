"""An ingest worker: the consumer, the relay and the health check, each kept going in a thread."""

import sys
import threading
from contextlib import AbstractContextManager
from functools import partial

from varisource_schemas.kafka import KafkaSettings
from varisource_services.ingest.ingestor import Ingestor
from varisource_services.kafka.clients import as_outages
from varisource_services.kafka.consumer import Consumer
from varisource_services.kafka.health import Health
from varisource_services.metrics import Metrics
from varisource_services.retrying import Task, running
from varisource_services.runtime.relay_process import run_relay
from varisource_services.runtime.tuning import collect_seldom
from varisource_services.store.database import Database

SWITCH_SECONDS = 0.0002
STOP_SECONDS = 20.0  # within the 30 that Kubernetes allows


class Worker:
    def __init__(
        self, database: Database, ingestor: Ingestor, metrics: Metrics, kafka: KafkaSettings
    ) -> None:
        self._readiness = ingestor.readiness
        self._stopping = stopping = threading.Event()
        consumer = Consumer(database, ingestor, kafka, stopping)
        self._health = Health(kafka, metrics, stopping)
        self._tasks = [
            Task("consuming", as_outages()(self._readiness.storing()(consumer.run))),
            Task("sending results", partial(run_relay, database, lambda: consumer.share, stopping)),
            Task("watching the topics", as_outages()(self._health.watch)),
        ]

    def working(self) -> AbstractContextManager[None]:
        """On leaving, it finishes and commits the batch in hand."""
        collect_seldom()
        # Or the thread that stores would wait 5 ms for its turn after each reply of the database.
        sys.setswitchinterval(SWITCH_SECONDS)
        return running(self._tasks, self._stopping, STOP_SECONDS)

    def check(self) -> None:
        """Raise `UnavailableError` unless scans can be stored and Kafka is sound."""
        self._readiness.check()
        self._health.check()
