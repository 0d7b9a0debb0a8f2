"""The settings under which a topic keeps every message until it has been read."""

import structlog
from kafka import KafkaAdminClient
from kafka.admin import ConfigResource

from varisource_services.errors import UnavailableError
from varisource_services.kafka.topics import SETTINGS, Topic, count_brokers

log = structlog.get_logger()


class TopicSettings:
    def __init__(self) -> None:
        self._said: set[str] = set()

    def mend(self, admin: KafkaAdminClient, topic: Topic) -> None:
        """What only the operator can mend is an error if it loses messages, or else a warning."""
        name = topic.name
        resource = ConfigResource("topic", name, list(SETTINGS))
        found = admin.describe_configs([resource], config_filter="all")["topic"][name]
        if not found:
            self._warn(
                f"The settings of the topic {name} can't be checked. Allow DescribeConfigs on "
                f"it, or see to it that it has {_listed(SETTINGS)}."
            )
        if topic.replicas == 1 and count_brokers(admin) > 1:
            self._warn(
                f"The topic {name} has only one copy, so it is lost with its broker. Add replicas "
                "with kafka-reassign-partitions."
            )
        values = {key: its["value"] for key, its in found.items()}
        is_compacted = "compact" in values.get("cleanup.policy", "")
        wrong = {key: SETTINGS[key] for key, value in values.items() if value != SETTINGS[key]}
        if not is_compacted:  # an empty policy keeps everything
            wrong.pop("cleanup.policy", None)
        fault = (
            f"The topic {name} is compacted, so Kafka drops all but a stream's last message."
            if is_compacted
            else f"The topic {name} takes its times from the senders, so Kafka deletes or refuses "
            "the messages of one whose clock is wrong."
        )
        if not wrong or fault in self._said:
            return
        changing = ConfigResource("topic", name, wrong)
        answer = admin.alter_configs([changing], raise_on_unknown=False)["topic"][name]
        if answer == "OK":
            log.warning("a topic's settings are changed", cause=fault, to=_listed(wrong))
            return
        message = f"{fault} Set {_listed(wrong)} on it, which this user can't ({answer})."
        if is_compacted:
            raise UnavailableError(message)
        self._said.add(fault)
        log.warning(message)

    def _warn(self, risk: str) -> None:
        if risk not in self._said:
            self._said.add(risk)
            log.warning(risk)


def _listed(settings: dict[str, str]) -> str:
    return " and ".join(f"{key}={value}" for key, value in settings.items())
