"""The relay in a process of its own: sending a result costs about as much as scoring a scan.

The worker writes its share on the process's standard input, which closes however the worker ends.
"""

import os
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress

from varisource_services.errors import UnavailableError
from varisource_services.kafka.relay import Relay, Share
from varisource_services.retrying import keep_going
from varisource_services.runtime.logs import configure_logging
from varisource_services.settings import Settings, kafka_settings
from varisource_services.store.database import Database

TELL_SECONDS = 0.1
STOP_SECONDS = 3.0


def run_relay(database: Database, share: Callable[[], Share], stopping: threading.Event) -> None:
    """Kafka's settings reach it through the environment."""
    process = subprocess.Popen(
        [sys.executable, "-P", "-m", __name__],
        stdin=subprocess.PIPE,
        bufsize=0,
        env=os.environ | database.as_environment(),
        start_new_session=True,  # so that Ctrl-C reaches only the worker, which stops it
    )
    assert process.stdin
    told = None
    with process, suppress(BrokenPipeError):
        while process.poll() is None and not stopping.wait(TELL_SECONDS):
            if (current := share()) != told:
                process.stdin.write(current.model_dump_json().encode() + b"\n")
                told = current
    if not stopping.is_set():
        raise UnavailableError(f"The relay's process ended with status {process.returncode}.")


def main() -> None:
    configure_logging()
    stopping = threading.Event()
    relay = Relay(Database.from_settings(Settings()), kafka_settings(), stopping)
    thread = threading.Thread(target=keep_going, args=("sending results", relay.run, stopping))
    thread.start()
    try:
        for line in sys.stdin:
            relay.share = Share.model_validate_json(line)
    finally:
        stopping.set()
        thread.join(STOP_SECONDS)
        os._exit(0)  # whatever is unconfirmed is still in the outbox


if __name__ == "__main__":
    main()
