"""Every Prometheus metric. Labels are stream names and fixed words, never part ids."""

import os
import time
from collections import Counter as Tally
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from prometheus_client import CollectorRegistry, Counter, Histogram, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.multiprocess import MultiProcessCollector
from prometheus_client.registry import Collector
from sqlalchemy import Connection

from varisource_schemas.scans import Outcome
from varisource_schemas.streams import Stream
from varisource_services.alarms.silence import patience
from varisource_services.errors import UnavailableError
from varisource_services.settings import read_settings
from varisource_services.store import alarms, deliveries, jobs, messaging, plant, streams
from varisource_services.store.database import Database
from varisource_services.store.plant import Room

SHARED_FOLDER = "PROMETHEUS_MULTIPROC_DIR"
_SECONDS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 15, 60, 300, 3600)


class Metrics(Collector):
    def __init__(self, database: Database) -> None:
        self._database = database
        self._capacity = read_settings().database_capacity_bytes
        self.lag: Mapping[int, int] = {}  # by partition, where a worker measures it
        self._registry = CollectorRegistry()
        self._registry.register(self)
        own: CollectorRegistry | None = self._registry
        if SHARED_FOLDER in os.environ:  # each process counts in a file, and a scrape adds them up
            MultiProcessCollector(self._registry)  # type: ignore[no-untyped-call]
            own = None
        self._scans = Counter(
            "varisource_scans", "Scans received, by outcome.", ["stream", "outcome"], registry=own
        )
        self._verdicts = Counter(
            "varisource_verdicts", "Scans judged as they came.", ["stream", "verdict"], registry=own
        )
        self._delay = Histogram(
            "varisource_score_delay_seconds",
            "From a scan's arrival to its stored score.",
            buckets=_SECONDS,
            registry=own,
        )

    def count(self, stream: str, outcomes: Sequence[Outcome], arrived_at: Sequence[float]) -> None:
        for status, count in Tally(outcome.status for outcome in outcomes).items():
            self._scans.labels(stream, status).inc(count)
        for verdict, count in Tally(e.verdict for e in outcomes if e.status == "scored").items():
            self._verdicts.labels(stream, verdict).inc(count)
        now = time.time()
        for outcome, arrival in zip(outcomes, arrived_at, strict=True):
            if outcome.status == "scored":
                self._delay.observe(max(now - arrival, 0))  # a line's clock may run ahead

    def render(self) -> bytes:
        return generate_latest(self._registry)

    def collect(self) -> Iterator[Metric]:
        yield _gauge("lag_messages", "Not yet committed by any worker.", "partition", self.lag)
        try:
            with self._database.read() as connection:
                stored, used = list(_stored_state(connection)), plant.database_bytes(connection)
            stored.append(GaugeMetricFamily("varisource_database_bytes", "Its size.", used))
        except UnavailableError:
            stored, used = [], None
        yield GaugeMetricFamily("varisource_database_up", "1 if it answers.", value=bool(stored))
        yield from stored
        rooms = plant.rooms(self._database)
        if self._capacity and used is not None:
            rooms["database"] = Room(self._capacity, max(self._capacity - used, 0))
        sizes = {store: room.size for store, room in rooms.items()}
        yield _gauge("storage_size_bytes", "Of its disk, or as stated.", "store", sizes)
        free = {store: room.free for store, room in rooms.items()}
        yield _gauge("storage_free_bytes", "What is left of that.", "store", free)


def _stored_state(connection: Connection) -> Iterator[Metric]:
    """Read at each scrape, so every service reports the same."""
    names = sorted(streams.names(connection))
    every = {each.name: each for each in plant.describe_each(connection, names)}
    waiting = {name: stream.scans - stream.scored for name, stream in every.items()}
    yield _gauge("waiting_scans", "Stored scans with no score yet.", "stream", waiting)
    active = {name: stream.active_model or 0 for name, stream in every.items()}
    yield _gauge("active_model", "The active model's id, or 0.", "stream", active)
    unsent = dict.fromkeys(every, 0) | messaging.count_results(connection)
    yield _gauge("unsent_results", "Scores that wait in the outbox.", "stream", unsent)
    yield _gauge("jobs", "Training and re-scoring jobs.", "state", jobs.count_by_state(connection))
    training = GaugeMetricFamily(
        "varisource_training", "1 for the state of the training.", labels=["stream", "state"]
    )
    for name, stream in every.items():
        if stream.training:
            training.add_metric([name, stream.training.state], 1)
    yield training
    yield _counter("job_failures", "Failed tries.", "stream", jobs.count_failures(connection))
    yield from _silences(connection, every)
    counts = dict.fromkeys(every, (0, 0)) | alarms.count_by_stream(connection)
    still_open = {name: count for name, (_, count) in counts.items()}
    yield _gauge("open_alarms", "Not yet closed, acknowledged or not.", "stream", still_open)
    raised = {name: count for name, (count, _) in counts.items()}
    yield _counter("alarms_raised", "Alarms raised.", "stream", raised)
    pending = deliveries.count_pending(connection)
    yield GaugeMetricFamily("varisource_pending_deliveries", "Webhooks yet to be sent.", pending)
    gaps, offsets = messaging.count_losses(connection)
    yield CounterMetricFamily("varisource_losses", "Gaps that Kafka left in the scans.", gaps)
    yield CounterMetricFamily("varisource_lost_offsets", "Offsets in those gaps.", offsets)


def _silences(connection: Connection, every: Mapping[str, Stream]) -> Iterator[Metric]:
    quiet = plant.quiet_seconds(connection)
    yield _gauge("silence_seconds", "Since a running stream's last live scan.", "stream", quiet)
    limits = {
        name: patience(stream.expected_pace, stream.alarm_budget)
        for name, stream in every.items()
        if stream.expected_pace
    }
    yield _gauge("silence_limit_seconds", "What its expected pace allows.", "stream", limits)


def _gauge(name: str, meaning: str, label: str, values: Mapping[Any, float]) -> Metric:
    return _filled(GaugeMetricFamily(f"varisource_{name}", meaning, labels=[label]), values)


def _counter(name: str, meaning: str, label: str, values: Mapping[str, float]) -> Metric:
    return _filled(CounterMetricFamily(f"varisource_{name}", meaning, labels=[label]), values)


def _filled(family: GaugeMetricFamily | CounterMetricFamily, values: Mapping[Any, float]) -> Metric:
    for key, value in values.items():
        family.add_metric([str(key)], value)
    return family
