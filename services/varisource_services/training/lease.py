"""Holding on to a job while the work goes on, whatever the database does meanwhile."""

import threading
from collections.abc import Callable
from time import sleep
from typing import Self, TypeVar

import structlog

from varisource_services.errors import LeaseLostError, UnavailableError
from varisource_services.store import jobs
from varisource_services.store.database import Database
from varisource_services.store.jobs import HeldJob

BEAT_SECONDS = 1.0
RETRY_SECONDS = 1.0

Result = TypeVar("Result")

log = structlog.get_logger()


class Lease:
    """Renews from a thread, since a step of training may outlast the lease."""

    def __init__(self, database: Database, job: HeldJob, stopping: threading.Event) -> None:
        self.database, self.job = database, job
        self._stopping = stopping
        self._latest: dict[str, object] = {"step": "Starting"}
        self._lost = False
        self._done = threading.Event()
        self._thread = threading.Thread(target=self._beat, daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._done.set()
        self._thread.join()

    def report(self, share: float, step: str) -> None:
        """A `Progress` that cancels the work once the lease is lost."""
        self._check()
        self._latest = {"progress": float(share), "step": step}

    def persist(self, step: Callable[[], Result]) -> Result:
        """Repeat `step` until the database is back, so that the work before it is not lost.

        A commit may succeed unheard, so a step that writes must first look at the job's checkpoint.
        """
        while True:
            self._check()
            try:
                return step()
            except UnavailableError as error:
                log.warning("job is waiting", job=self.job.id, cause=str(error))
                sleep(RETRY_SECONDS)

    def _check(self) -> None:
        if self._lost or self._stopping.is_set():
            raise LeaseLostError

    def _beat(self) -> None:
        while not (self._lost or self._done.wait(BEAT_SECONDS)):
            try:
                with self.database.write() as connection:
                    jobs.renew(connection, self.job, **self._latest)
            except LeaseLostError:
                self._lost = True
            except UnavailableError as error:
                log.warning("lease not renewed", job=self.job.id, cause=str(error))
