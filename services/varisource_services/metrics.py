"""Every Prometheus metric. Labels are stream names and fixed words, never part ids."""

from collections import Counter as Tally
from collections.abc import Iterable, Iterator

from prometheus_client import CollectorRegistry, Counter, Histogram, generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from varisource_schemas.scans import Outcome
from varisource_services.store import streams
from varisource_services.store.database import Database


class Metrics:
    def __init__(self, database: Database) -> None:
        self._registry = CollectorRegistry()
        self._registry.register(_StoredState(database))
        self._scans = Counter(
            "varisource_scans",
            "Scans received, by outcome.",
            ["stream", "outcome"],
            registry=self._registry,
        )
        self.ingest_seconds = Histogram(
            "varisource_ingest_seconds",
            "Time to decode, score and store one batch.",
            registry=self._registry,
        )

    def count(self, stream: str, outcomes: Iterable[Outcome]) -> None:
        for status, count in Tally(outcome.status for outcome in outcomes).items():
            self._scans.labels(stream, status).inc(count)

    def render(self) -> bytes:
        return generate_latest(self._registry)


class _StoredState(Collector):
    """Read from the database at each scrape, which also covers the trainer's process."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def collect(self) -> Iterator[GaugeMetricFamily]:
        waiting = GaugeMetricFamily(
            "varisource_waiting_scans", "Stored scans with no score yet.", labels=["stream"]
        )
        model = GaugeMetricFamily(
            "varisource_active_model", "The active model's id, or 0.", labels=["stream"]
        )
        training = GaugeMetricFamily(
            "varisource_training", "1 for the state of the training.", labels=["stream", "state"]
        )
        with self._database.read() as connection:
            for stream in streams.describe_all(connection):
                waiting.add_metric([stream.name], stream.scans - stream.scored)
                model.add_metric([stream.name], stream.active_model or 0)
                if stream.training:
                    training.add_metric([stream.name, stream.training.state], 1)
        yield from (waiting, model, training)
