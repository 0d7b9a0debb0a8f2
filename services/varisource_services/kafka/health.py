"""The topics' soundness and the group's lag, watched apart from consuming, which may be stuck."""

import threading

from varisource_schemas.kafka import KafkaSettings
from varisource_services.errors import UnavailableError
from varisource_services.kafka import topics
from varisource_services.kafka.clients import CONNECT_SECONDS, admin_of, consumer_of
from varisource_services.kafka.topic_settings import TopicSettings
from varisource_services.kafka.topics import states_of
from varisource_services.metrics import Metrics

EVERY_SECONDS = 2
_NO_ANSWER = "Kafka doesn't answer; see the log."


class Health:
    def __init__(self, kafka: KafkaSettings, metrics: Metrics, stopping: threading.Event) -> None:
        self._kafka, self._metrics, self._stopping = kafka, metrics, stopping
        self._settings = TopicSettings()
        self._fault = _NO_ANSWER

    def check(self) -> None:
        if not self._metrics.lag:
            raise UnavailableError(self._fault)

    def watch(self) -> None:
        """There is a lag only while Kafka answers, and has both topics in a sound state."""
        kafka, fault = self._kafka, _NO_ANSWER
        try:
            # The observer never subscribes, so it doesn't join the group.
            with admin_of(kafka) as admin, consumer_of(kafka) as observer:
                while not self._stopping.is_set():
                    scans = topics.describe(admin, kafka.scans_topic)
                    self._settings.mend(admin, scans)
                    self._settings.mend(admin, topics.describe(admin, kafka.results_topic))
                    states = states_of(observer, scans.each_partition(), CONNECT_SECONDS * 1000)
                    self._metrics.lag = {n: state.lag for n, state in states.items()}
                    self._stopping.wait(EVERY_SECONDS)
        except UnavailableError as error:
            fault = str(error)
            raise
        finally:
            self._fault, self._metrics.lag = fault, {}  # a stale figure would look like health
