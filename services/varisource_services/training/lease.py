"""Holding on to a job while the work goes on, whatever the database does meanwhile."""

import threading
from collections.abc import Callable
from contextlib import AbstractContextManager
from time import sleep

from varisource_services.errors import LeaseLostError
from varisource_services.retrying import Result, Task, persist, running
from varisource_services.store import jobs
from varisource_services.store.database import Database
from varisource_services.store.jobs import HeldJob

BEAT_SECONDS = 1.0
RETRY_SECONDS = 1.0


class Lease:
    """Renews from a thread, since a step of training may outlast the lease."""

    def __init__(self, database: Database, job: HeldJob, stopping: threading.Event) -> None:
        self.database, self.job = database, job
        self._stopping = stopping
        self._latest: dict[str, object] = {"step": "Starting"}
        self._ended = threading.Event()  # the lease is lost, or the work is done

    def renewed(self) -> AbstractContextManager[None]:
        beating = Task(f"the lease of job {self.job.id}", self._beat, pauses=(0, 0))
        return running([beating], self._ended)

    def report(self, share: float, step: str) -> None:
        """A `Progress` that cancels the work once the lease is lost."""
        self._check()
        self._latest = {"progress": float(share), "step": step}

    def persist(self, step: Callable[[], Result]) -> Result:
        """Repeat `step` until the database is back, so that the work before it is not lost.

        A commit may succeed unheard, so a step that writes must first look at the job's checkpoint.
        """
        self._check()
        return persist(f"job {self.job.id}", step, self._pause)

    def _pause(self) -> None:
        sleep(RETRY_SECONDS)
        self._check()

    def _check(self) -> None:
        if self._ended.is_set() or self._stopping.is_set():
            raise LeaseLostError

    def _beat(self) -> None:
        try:
            while not self._ended.wait(BEAT_SECONDS):
                with self.database.write() as connection:
                    jobs.renew(connection, self.job, **self._latest)
        except LeaseLostError:
            self._ended.set()
