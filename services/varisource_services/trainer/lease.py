"""Keeping a job's lease alive, and its progress visible, while the work goes on."""

import threading
from typing import Self

import structlog

from varisource_services.errors import UnavailableError
from varisource_services.store import jobs
from varisource_services.store.database import Database
from varisource_services.store.jobs import Job, LeaseLostError

BEAT_SECONDS = 1.0

log = structlog.get_logger()


class Heartbeat:
    """Renews from a thread, since a step of training may outlast the lease."""

    def __init__(self, database: Database, job: Job) -> None:
        self._database, self._job = database, job
        self._latest = (0.0, "Starting")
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
        if self._lost:
            raise LeaseLostError
        self._latest = (float(share), step)

    def _beat(self) -> None:
        while not (self._lost or self._done.wait(BEAT_SECONDS)):
            try:
                with self._database.write() as connection:
                    jobs.renew(connection, self._job, *self._latest)
            except LeaseLostError:
                self._lost = True
            except UnavailableError as error:
                log.warning("lease not renewed", cause=str(error))
