"""Waiting out a database, a blob store or a broker that is away."""

import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TypeVar

import structlog

from varisource_services.errors import UnavailableError

Result = TypeVar("Result")
log = structlog.get_logger()


def persist(name: str, step: Callable[[], Result], pause: Callable[[], object]) -> Result:
    """Repeat `step` until no outage stops it. `pause` waits in between, or raises to give up."""
    while True:
        try:
            return step()
        except UnavailableError as error:
            log.warning(f"{name} is waiting", cause=str(error))
            pause()


@dataclass(frozen=True)
class Task:
    """Work that is done again and again, whatever goes wrong. Times are in seconds."""

    name: str
    run: Callable[[], object]
    rest: float = 0.5  # after a run that went well
    pauses: tuple[float, float] = 0.5, 5.0  # after one that failed: the first doubles to the last

    def repeat(self, stopping: threading.Event) -> None:
        (first, longest), wait, pause = self.pauses, 0.0, 0.0
        while not stopping.wait(wait):
            started = time.monotonic()
            try:
                self.run()
            except UnavailableError as error:
                log.warning(f"{self.name} is waiting", cause=str(error))
            except Exception:
                log.exception(f"{self.name} crashed")
            else:
                wait, pause = self.rest, 0.0
                continue
            is_new_fault = not pause or time.monotonic() - started > 2 * longest
            wait = pause = first if is_new_fault else min(2 * pause, longest)


@contextmanager
def running(
    tasks: Iterable[Task], stopping: threading.Event, stop_seconds: float | None = None
) -> Iterator[None]:
    """Repeat each in a thread. On leaving, set `stopping` and wait for them, at most that long."""
    threads = [
        threading.Thread(target=task.repeat, args=[stopping], name=task.name, daemon=True)
        for task in tasks
    ]
    for thread in threads:
        thread.start()
    try:
        yield
    finally:
        stopping.set()
        join_all(threads, stop_seconds)


def join_all(threads: Iterable[threading.Thread], seconds: float | None = None) -> None:
    began = time.monotonic()
    for thread in threads:
        thread.join(None if seconds is None else max(began + seconds - time.monotonic(), 0))
