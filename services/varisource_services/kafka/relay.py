"""From the outbox to the results topic. A span is removed only after Kafka has confirmed it."""

import threading
from collections.abc import Iterable

from kafka import KafkaProducer
from pydantic import BaseModel

from varisource_schemas.client.producers import abandon, connect
from varisource_schemas.kafka import KafkaSettings
from varisource_schemas.results import Result
from varisource_services.kafka.clients import CONNECT_SECONDS, REQUEST_SECONDS
from varisource_services.kafka.ordering import partition_of
from varisource_services.store import messaging, parts, streams
from varisource_services.store.database import Database

BATCH_RESULTS = 2000
POLL_SECONDS = 0.1


class Share(BaseModel, frozen=True):
    """The partitions that a worker holds. They also divide the streams among the relays, so that
    one relay sends a stream's results, in order."""

    held: frozenset[int] = frozenset()
    partitions: int = 1

    def covers(self, stream_id: int) -> bool:
        return stream_id % self.partitions in self.held


class Relay:
    def __init__(self, database: Database, kafka: KafkaSettings, stopping: threading.Event) -> None:
        self._database, self._kafka, self._stopping = database, kafka, stopping
        self.share = Share()

    def run(self) -> None:
        producer = connect(self._kafka.client_options(), CONNECT_SECONDS)
        try:
            while not self._stopping.is_set():
                with self._database.read() as connection:
                    waiting = messaging.streams_waiting(connection)
                mine = [name for stream_id, name in waiting.items() if self.share.covers(stream_id)]
                sent = [self._send_oldest(producer, name) for name in mine]
                if BATCH_RESULTS not in sent:
                    self._stopping.wait(POLL_SECONDS)
        finally:
            abandon(producer)

    def _send_oldest(self, producer: KafkaProducer, name: str) -> int:
        """Return how many scans that took off the outbox."""
        with self._database.read() as connection:
            stream = streams.find(connection, name)  # it may just have been deleted
            span = (
                messaging.oldest_results(connection, stream.id, BATCH_RESULTS) if stream else None
            )
            if stream is None or span is None:
                return 0
            scans = parts.load_fields(connection, stream, span.sequences, span.model_id)
        live = (scan for scan in scans if not scan["history"])
        origin = {"stream": name, "station": stream.station, "part_number": stream.part_number}
        results = (Result(id=parts.lasting_id(stream, scan), **origin, **scan) for scan in live)
        _publish(producer, self._kafka.results_topic, name.encode(), results)
        with self._database.write() as connection:
            messaging.remove_results(connection, stream.id, span.sequences[-1])
        return len(span.sequences)


def _publish(producer: KafkaProducer, topic: str, key: bytes, results: Iterable[Result]) -> None:
    """The key's partition is Kafka's usual one, worked out once instead of for each result."""
    partition = partition_of(key, len(producer.partitions_for(topic)))
    deliveries = [
        producer.send(topic, result.model_dump_json().encode(), key, partition=partition)
        for result in results
    ]
    for delivery in deliveries:
        delivery.get(REQUEST_SECONDS)
