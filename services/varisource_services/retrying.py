"""Waiting out a database or a broker that is away."""

import threading
import time
from collections.abc import Callable

import structlog
from kafka.errors import KafkaError

from varisource_services.errors import UnavailableError

FIRST_PAUSE_SECONDS = 0.5
LONGEST_PAUSE_SECONDS = 5.0

log = structlog.get_logger()


def keep_going(name: str, task: Callable[[], None], stopping: threading.Event) -> None:
    pause = FIRST_PAUSE_SECONDS
    while not stopping.is_set():
        started = time.monotonic()
        try:
            task()
        except (UnavailableError, KafkaError) as error:
            log.warning(f"{name} is waiting", cause=str(error))
        except Exception:
            log.exception(f"{name} crashed")
        if time.monotonic() - started > 2 * LONGEST_PAUSE_SECONDS:
            pause = FIRST_PAUSE_SECONDS
        stopping.wait(pause)
        pause = min(2 * pause, LONGEST_PAUSE_SECONDS)
