"""How far the group is behind. It is measured apart from consuming, which may be what is stuck."""

import threading

from varisource_schemas.kafka import KafkaSettings
from varisource_services.metrics import Metrics
from varisource_services.streaming import topics
from varisource_services.streaming.clients import CONNECT_SECONDS, admin_of, consumer_of

EVERY_SECONDS = 2


def watch_lag(kafka: KafkaSettings, metrics: Metrics, stopping: threading.Event) -> None:
    """There is a lag only while Kafka answers and has both topics."""
    timeout_ms = CONNECT_SECONDS * 1000
    try:
        # The observer never subscribes, so it doesn't join the group.
        with admin_of(kafka) as admin, consumer_of(kafka) as observer:
            while not stopping.is_set():
                topics.describe(admin, kafka.results_topic)
                partitions = topics.describe(admin, kafka.scans_topic).each_partition()
                done = {p: observer.committed(p, timeout_ms=timeout_ms) or 0 for p in partitions}
                ends = observer.end_offsets(partitions, timeout_ms)
                metrics.lag = {p.partition: max(end - done[p], 0) for p, end in ends.items()}
                stopping.wait(EVERY_SECONDS)
    finally:
        metrics.lag = {}  # a stale figure would look like a healthy one
