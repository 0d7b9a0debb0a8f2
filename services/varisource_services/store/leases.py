"""A trainer holds a job under a lease, which each of its writes checks.

A transaction without the stream's lock updates a job's row only once: on a second update
PostgreSQL checks the row's foreign keys, and would wait for the stream while holding the job.
"""

from dataclasses import dataclass
from datetime import timedelta
from uuid import uuid4

from sqlalchemy import ColumnElement, Connection, and_, select, update

from varisource_schemas.jobs import JobKind
from varisource_services.store.clock import clock
from varisource_services.store.jobs import OPEN, TRAINER, LeaseLostError, Order
from varisource_services.store.streams import StreamState
from varisource_services.store.tables import jobs, streams

LEASE = timedelta(seconds=10)
GRACE = timedelta(seconds=10)
LONGEST_RETRY_DELAY = timedelta(minutes=5)


@dataclass(frozen=True)
class HeldJob:
    id: int
    stream: str
    kind: JobKind
    order: Order | None
    requested_by: str
    lease: str
    takeovers: int
    failures: int
    model_id: int | None

    def baseline_end(self, stream: StreamState) -> int:
        """Of a first model. A retry takes the latest scans, since the same would fail again."""
        return stream.last_sequence if self.failures else stream.settings.baseline_parts


@dataclass(frozen=True)
class Checkpoint:
    """What a job has stored so far."""

    model_id: int | None
    scored_until: int


def any_due(connection: Connection) -> bool:
    return connection.scalar(select(jobs.c.id).where(_due(connection)).limit(1)) is not None


def fit_is_waiting(connection: Connection) -> bool:
    waiting = select(jobs.c.id).where(_due(connection), jobs.c.kind != "rescoring")
    return connection.scalar(waiting.limit(1)) is not None


def claim(connection: Connection) -> HeldJob | None:
    """Lease the job that has waited longest, or one whose trainer has died.

    A lease also runs out when it is the database that was away. So it is first marked overdue,
    which shows that the database is back, and a live trainer then has `GRACE` to renew it.
    """
    while True:
        row = connection.execute(
            select(jobs, streams.c.name)
            .join_from(jobs, streams)
            .where(_due(connection))
            .order_by(jobs.c.due_at, jobs.c.id)
            .limit(1)
            .with_for_update(of=jobs, skip_locked=True)
        ).first()
        if row is None:
            return None
        its_row, time = update(jobs).where(jobs.c.id == row.id), clock(connection)
        if row.state != "running":
            break
        connection.execute(its_row.values(state="overdue", due_at=time + GRACE))
    job = HeldJob(
        id=row.id,
        stream=row.name,
        kind=row.kind,
        order=row.request and Order.model_validate(row.request),
        requested_by=row.requested_by or TRAINER,
        lease=uuid4().hex,
        takeovers=row.takeovers + (row.state == "overdue"),
        failures=row.failures,
        model_id=row.model_id,
    )
    connection.execute(
        its_row.values(
            state="running", lease=job.lease, due_at=time + LEASE, takeovers=job.takeovers
        )
    )
    return job


def checkpoint(connection: Connection, job: HeldJob) -> Checkpoint:
    query = select(jobs.c.model_id, jobs.c.scored_until).where(jobs.c.id == job.id)
    row = connection.execute(query).first()
    if row is None:  # deleted, with its stream
        raise LeaseLostError
    return Checkpoint(*row)


def renew(connection: Connection, job: HeldJob, **values: object) -> Checkpoint:
    """Raise if the lease is lost; otherwise it can't be until this transaction ends."""
    return _change(connection, job, state="running", due_at=clock(connection) + LEASE, **values)


def attach_model(connection: Connection, job: HeldJob, model_id: int) -> None:
    renew(connection, job, model_id=model_id, takeovers=0)


def advance(connection: Connection, job: HeldJob, scored_until: int) -> None:
    """Only deaths at one and the same step count against a job."""
    renew(connection, job, scored_until=scored_until, takeovers=0)


def release(connection: Connection, job: HeldJob) -> None:
    """Hand the job back, so that the next trainer need not wait for the lease to end."""
    _change(connection, job, state="queued", lease=None, due_at=clock(connection), step="")


def finish(connection: Connection, job: HeldJob) -> None:
    """Needs the stream's lock."""
    _change(connection, job, state="done", lease=None, progress=1, step="", error=None)


def fail(connection: Connection, job: HeldJob, error: str) -> None:
    """Each retry waits twice as long, so that a hopeless stream doesn't keep a trainer busy.

    Needs the stream's lock.
    """
    delay = min(timedelta(seconds=2 ** min(job.failures, 20)), LONGEST_RETRY_DELAY)
    afresh = {"model_id": None, "scored_until": 0} if job.requested_by == TRAINER else {}
    _change(
        connection,
        job,
        state="failed",
        lease=None,
        due_at=clock(connection) + delay,
        takeovers=0,
        failures=job.failures + 1,
        progress=0,
        step="",
        error=error,
        **afresh,
    )


def _due(connection: Connection) -> ColumnElement[bool]:
    return and_(jobs.c.state.in_(OPEN), jobs.c.due_at <= clock(connection))


def _change(connection: Connection, job: HeldJob, **values: object) -> Checkpoint:
    held = update(jobs).where(jobs.c.id == job.id, jobs.c.lease == job.lease).values(**values)
    row = connection.execute(held.returning(jobs.c.model_id, jobs.c.scored_until)).first()
    if row is None:
        raise LeaseLostError
    return Checkpoint(*row)
