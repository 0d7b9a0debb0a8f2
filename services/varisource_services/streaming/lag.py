"""How far the group is behind. It is measured apart from consuming, which may be what is stuck."""

import threading

from kafka import TopicPartition

from varisource_schemas.kafka import KafkaSettings
from varisource_services.metrics import Metrics
from varisource_services.streaming.clients import CONNECT_SECONDS, consumer_of

EVERY_SECONDS = 2


def watch_lag(kafka: KafkaSettings, metrics: Metrics, stopping: threading.Event) -> None:
    topic, timeout_ms = kafka.scans_topic, CONNECT_SECONDS * 1000
    try:
        with consumer_of(kafka) as observer:  # it never subscribes, so it doesn't join the group
            while not stopping.is_set():
                partitions = [
                    TopicPartition(topic, n) for n in observer.partitions_for_topic(topic)
                ]
                done = {p: observer.committed(p, timeout_ms=timeout_ms) or 0 for p in partitions}
                ends = observer.end_offsets(partitions, timeout_ms) if partitions else {}
                metrics.lag = {p.partition: max(end - done[p], 0) for p, end in ends.items()}
                stopping.wait(EVERY_SECONDS)
    finally:
        metrics.lag = {}  # a stale figure would look like a healthy one
