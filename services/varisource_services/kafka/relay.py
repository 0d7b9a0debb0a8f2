"""From the outbox to the results topic. A span is removed only after Kafka has confirmed it."""

import threading
from collections.abc import Iterable, Mapping
from itertools import groupby
from operator import attrgetter
from typing import Any

from kafka import KafkaProducer
from pydantic import BaseModel

from varisource_schemas.client.producers import abandon, connect
from varisource_schemas.kafka import KafkaSettings
from varisource_schemas.results import Result
from varisource_services.kafka.clients import CONNECT_SECONDS, REQUEST_SECONDS
from varisource_services.kafka.ordering import partition_of
from varisource_services.store import outbox, parts
from varisource_services.store.database import Database
from varisource_services.store.outbox import Origin
from varisource_services.store.queries import pieces

BATCH_RESULTS = 2000
BATCH_STREAMS, LEAST_OF_A_STREAM = 100, 50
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
                    waiting = outbox.streams_waiting(connection)
                mine = [each for each in waiting if self.share.covers(each)]
                more = [
                    self._send_oldest(producer, {each: waiting[each] for each in some})
                    for some in pieces(mine, BATCH_STREAMS)
                ]
                if not any(more):
                    self._stopping.wait(POLL_SECONDS)
        finally:
            abandon(producer)

    def _send_oldest(self, producer: KafkaProducer, origins: Mapping[int, Origin]) -> bool:
        """Of these streams, by id. Return whether any had as many as it may send at once."""
        most = max(BATCH_RESULTS // len(origins), LEAST_OF_A_STREAM)
        with self._database.read() as connection:
            if not (spans := outbox.oldest(connection, origins, most)):
                return False
            scans = outbox.live_scans(connection, spans)
        results = (_result(origins[scan["stream_id"]], scan) for scan in scans)
        _publish(producer, self._kafka.results_topic, results)
        with self._database.write() as connection:
            outbox.remove(connection, spans)
        return any(each.last - each.first + 1 == most for each in spans)


def _result(origin: Origin, scan: Mapping[str, Any]) -> Result:
    return Result(id=parts.lasting_id(origin.stream, scan), **vars(origin), **scan)


def _publish(producer: KafkaProducer, topic: str, results: Iterable[Result]) -> None:
    """A key's partition is Kafka's usual one, worked out once instead of for each result."""
    partitions, deliveries = len(producer.partitions_for(topic)), []
    for stream, own in groupby(results, attrgetter("stream")):
        partition = partition_of(key := stream.encode(), partitions)
        deliveries += [
            producer.send(topic, result.model_dump_json().encode(), key, partition=partition)
            for result in own
        ]
    for delivery in deliveries:
        delivery.get(REQUEST_SECONDS)
