"""The relay in a process of its own: sending a result costs about as much as scoring a scan.

The worker writes its share on the process's standard input.
"""

import os
import sys
import threading
from collections.abc import Callable

from varisource_services.kafka.clients import as_outages
from varisource_services.kafka.relay import Relay, Share
from varisource_services.retrying import Task, running
from varisource_services.runtime.children import run_child
from varisource_services.runtime.logs import configure_logging
from varisource_services.runtime.tuning import collect_seldom
from varisource_services.settings import Settings, kafka_settings
from varisource_services.store.database import Database

STOP_SECONDS = 3.0


def run_relay(database: Database, share: Callable[[], Share], stopping: threading.Event) -> None:
    """Kafka's settings reach it through the environment."""
    environment = os.environ | database.as_environment()
    run_child([__name__], environment, stopping, lambda: f"{share().model_dump_json()}\n".encode())


def main() -> None:
    configure_logging()
    stopping = threading.Event()
    relay = Relay(Database.from_settings(Settings()), kafka_settings(), stopping)
    collect_seldom()
    try:
        with running([Task("sending results", as_outages()(relay.run))], stopping, STOP_SECONDS):
            for line in sys.stdin:
                relay.share = Share.model_validate_json(line)
    finally:
        os._exit(0)  # whatever is unconfirmed is still in the outbox


if __name__ == "__main__":
    main()
