"""Claims jobs one at a time, and records how each ended."""

import threading
from contextlib import suppress

import structlog

from varisource.errors import VarisourceError
from varisource.progress import portion
from varisource_services.errors import LeaseLostError, UnavailableError
from varisource_services.retrying import persist
from varisource_services.store import jobs, streams
from varisource_services.store.database import Database
from varisource_services.store.jobs import HeldJob
from varisource_services.store.streams import StreamState
from varisource_services.training.lease import Lease

POLL_SECONDS = 0.25
OUTAGE_SECONDS = 2.0
MAX_TAKEOVERS = 3

log = structlog.get_logger()


class Trainer:
    """Any number of these can share a database. `device` is as for `VariationModel`."""

    def __init__(self, database: Database, device: str = "auto") -> None:
        if device not in ("auto", "cpu"):  # a wrong one would otherwise fail job after job
            from varisource.models.compute import choose_device

            choose_device(device)
        self._database, self._device = database, device
        self._job: HeldJob | None = None
        self._stopping = threading.Event()

    def run(self) -> None:
        """Do jobs until `hand_back` is called."""
        while not self._stopping.is_set():
            if not persist("trainer", self.run_one, lambda: self._stopping.wait(OUTAGE_SECONDS)):
                self._stopping.wait(POLL_SECONDS)

    def run_one(self) -> bool:
        """Do one job, and return whether there was one."""
        if self._stopping.is_set():
            return False
        with self._database.read() as connection:
            if not jobs.any_due(connection):  # an idle trainer takes no write lock
                return False
        with self._database.write() as connection:
            job = jobs.claim(connection)
            if job is None:
                return False
            stream = streams.get(connection, job.stream)
        self._job, lease = job, Lease(self._database, job, self._stopping)
        try:
            with lease.renewed():
                self._attempt(lease, stream)
        except LeaseLostError:
            log.info("job is no longer this trainer's", stream=job.stream, job=job.id)
        except (KeyboardInterrupt, SystemExit):
            self._stopping.set()
            raise
        finally:
            if self._stopping.is_set():
                self.hand_back()
            self._job = None
        return True

    def hand_back(self) -> None:
        """Give up the job in hand, if any, and take no other.

        Any thread may call this, but no signal handler, which could interrupt a transaction.
        """
        self._stopping.set()
        if job := self._job:
            with suppress(LeaseLostError, UnavailableError), self._database.write() as connection:
                jobs.release(connection, job)

    def _attempt(self, lease: Lease, stream: StreamState) -> None:
        job = lease.job
        log.info("job started", stream=job.stream, job=job.id, kind=job.kind)
        try:
            self._work(lease, stream)
        except LeaseLostError:
            raise
        except VarisourceError as error:
            cause = str(error)
        except Exception as error:
            log.exception("job crashed", stream=job.stream, job=job.id)
            cause = f"Internal error ({type(error).__name__}); see the log."
        else:
            log.info("job ended", stream=job.stream, job=job.id)
            return
        log.warning("job failed", stream=job.stream, job=job.id, cause=cause)
        lease.persist(lambda: self._fail(job, stream, cause))

    def _work(self, lease: Lease, stream: StreamState) -> None:
        job = lease.job
        if job.takeovers >= MAX_TAKEOVERS:
            raise VarisourceError(
                f"The trainer died {job.takeovers} times, perhaps for lack of memory."
            )
        # A trainer that never gets a job spends no time or memory on PyTorch.
        from varisource_services.training.backlog import score_past
        from varisource_services.training.fitting import fit
        from varisource_services.training.new_limits import conclude_retraining

        if job.kind == "training":
            fit(lease, stream, self._device, lease.report)
            return
        if job.kind == "new_limits":
            trained = job.model_id or fit(lease, stream, self._device, lease.report)
            lease.persist(lambda: conclude_retraining(lease, trained))
            return
        fitting = 0.95 if job.requested_by == jobs.TRAINER else 0
        model_id = job.model_id or fit(
            lease, stream, self._device, portion(lease.report, 0, fitting)
        )
        score_past(lease, model_id, portion(lease.report, fitting, 1))

    def _fail(self, job: HeldJob, claimed: StreamState, cause: str) -> None:
        with self._database.write() as connection:
            stream = streams.get(connection, job.stream, lock=True)
            jobs.fail(connection, job, cause)
            automatic = job.requested_by == jobs.TRAINER
            if automatic and stream.last_sequence > job.baseline_end(claimed):
                jobs.request(connection, stream.id)
