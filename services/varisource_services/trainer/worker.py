"""Claims jobs one at a time, and records how each ended."""

import time
from contextlib import suppress
from typing import NoReturn

import structlog

from varisource.errors import VarisourceError
from varisource_services.errors import UnavailableError
from varisource_services.store import jobs, streams
from varisource_services.store.database import Database
from varisource_services.store.jobs import Job, LeaseLostError
from varisource_services.store.streams import StreamState
from varisource_services.trainer.lease import Heartbeat

POLL_SECONDS = 0.25
MAX_TAKEOVERS = 3

log = structlog.get_logger()


class Trainer:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._job: Job | None = None

    def run(self) -> NoReturn:
        while True:
            try:
                if not self.run_one():
                    time.sleep(POLL_SECONDS)
            except UnavailableError as error:
                log.warning("trainer is waiting", cause=str(error))
                time.sleep(jobs.LEASE.total_seconds())

    def run_one(self) -> bool:
        """Do one job, and return whether there was one."""
        with self._database.read() as connection:
            if not jobs.any_due(connection):  # an idle trainer takes no write lock
                return False
        with self._database.write() as connection:
            job = jobs.claim(connection)
            if job is None:
                return False
            stream = streams.get(connection, job.stream)
        self._job = job
        try:
            self._train(job, stream)
        except LeaseLostError:
            log.info("training was withdrawn or taken over", stream=job.stream)
        except UnavailableError:
            self.hand_back()
            raise
        finally:
            self._job = None
        return True

    def hand_back(self) -> None:
        """Give up the job in hand, if any. Any thread may call this."""
        if job := self._job:
            with suppress(LeaseLostError, UnavailableError), self._database.write() as connection:
                jobs.release(connection, job)

    def _train(self, job: Job, stream: StreamState) -> None:
        if job.takeovers >= MAX_TAKEOVERS:
            cause = f"The trainer died {job.takeovers} times, perhaps for lack of memory."
            self._fail(job, stream, cause)
            return
        log.info("training", stream=job.stream)
        try:
            with Heartbeat(self._database, job) as heartbeat:
                # A trainer that never gets a job spends no time or memory on PyTorch.
                from varisource_services.trainer.first_model import build

                last = _baseline_end(job, stream)
                model_id = build(self._database, job, stream, last, heartbeat.report)
            log.info("model is active", stream=job.stream, model=model_id)
        except (LeaseLostError, UnavailableError):
            raise
        except VarisourceError as error:
            self._fail(job, stream, str(error))
        except Exception as error:
            log.exception("training crashed", stream=job.stream)
            self._fail(job, stream, f"Internal error ({type(error).__name__}); see the log.")

    def _fail(self, job: Job, claimed: StreamState, cause: str) -> None:
        log.warning("training failed", stream=job.stream, cause=cause)
        with self._database.write() as connection:
            stream = streams.get(connection, job.stream, lock=True)
            jobs.fail(connection, job, cause)
            if stream.last_sequence > _baseline_end(job, claimed):
                jobs.request(connection, stream.id)


def _baseline_end(job: Job, stream: StreamState) -> int:
    """A retry takes the latest scans, since the same ones would only fail again."""
    return stream.last_sequence if job.failures else stream.settings.baseline_parts
