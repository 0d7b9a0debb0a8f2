"""From the outbox to the results topic. A span is removed only after Kafka has confirmed it."""

import threading
from collections.abc import Callable

from kafka import KafkaProducer

from varisource_schemas.client.producers import abandon, connect
from varisource_schemas.kafka import KafkaSettings
from varisource_schemas.results import Result
from varisource_services.store import outbox, parts, streams
from varisource_services.store.database import Database
from varisource_services.streaming.clients import CONNECT_SECONDS, REQUEST_SECONDS

BATCH_RESULTS = 2000
POLL_SECONDS = 0.1


class Relay:
    """`is_mine` picks streams by id, so that one worker sends a stream's results, in order."""

    def __init__(
        self,
        database: Database,
        kafka: KafkaSettings,
        is_mine: Callable[[int], bool],
        stopping: threading.Event,
    ) -> None:
        self._database, self._kafka = database, kafka
        self._is_mine, self._stopping = is_mine, stopping

    def run(self) -> None:
        producer = connect(self._kafka.client_options(), CONNECT_SECONDS)
        try:
            while not self._stopping.is_set():
                with self._database.read() as connection:
                    waiting = outbox.streams_waiting(connection)
                mine = [name for stream_id, name in waiting.items() if self._is_mine(stream_id)]
                sent = [self._send_oldest(producer, name) for name in mine]
                if BATCH_RESULTS not in sent:
                    self._stopping.wait(POLL_SECONDS)
        finally:
            abandon(producer)

    def _send_oldest(self, producer: KafkaProducer, name: str) -> int:
        """Return how many scans that took off the outbox."""
        with self._database.read() as connection:
            stream = streams.get(connection, name)
            span = outbox.oldest(connection, stream.id, BATCH_RESULTS)
            if span is None:
                return 0
            scans = parts.load(connection, stream, span.sequences, span.model_id)
        topic, key = self._kafka.results_topic, name.encode()
        results = (Result(stream=name, **vars(scan)) for scan in scans if not scan.history)
        deliveries = [
            producer.send(topic, each.model_dump_json().encode(), key) for each in results
        ]
        for delivery in deliveries:
            delivery.get(REQUEST_SECONDS)
        with self._database.write() as connection:
            outbox.remove(connection, stream.id, span.sequences[-1])
        return len(span.sequences)
