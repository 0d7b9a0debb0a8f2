"""Training jobs. A trainer holds one under a lease, which each of its writes checks."""

from dataclasses import dataclass
from datetime import timedelta
from uuid import uuid4

from sqlalchemy import ColumnElement, Connection, delete, insert, select, update

from varisource_schemas.streams import Training
from varisource_services.store.tables import jobs, now, streams

LEASE = timedelta(seconds=15)
LONGEST_RETRY_DELAY = timedelta(minutes=5)


class LeaseLostError(Exception):
    """The job was withdrawn, or another trainer took it over."""


@dataclass(frozen=True)
class Job:
    id: int
    stream: str
    lease: str
    takeovers: int
    failures: int
    model_id: int | None


def request(connection: Connection, stream_id: int) -> None:
    """Queue a stream's training, or its retry, unless it is under way. Needs the stream's lock."""
    training = status(connection, stream_id)
    if training is None:
        connection.execute(insert(jobs).values(stream_id=stream_id, state="queued", due_at=now()))
    elif training.state == "failed":
        connection.execute(update(jobs).where(jobs.c.stream_id == stream_id).values(state="queued"))


def withdraw(connection: Connection, stream_id: int) -> None:
    connection.execute(delete(jobs).where(jobs.c.stream_id == stream_id))


def status(connection: Connection, stream_id: int) -> Training | None:
    row = connection.execute(select(jobs).where(jobs.c.stream_id == stream_id)).mappings().first()
    return Training(**row) if row else None


def any_due(connection: Connection) -> bool:
    return connection.execute(select(jobs.c.id).where(*_due()).limit(1)).first() is not None


def claim(connection: Connection) -> Job | None:
    """Lease the job that has waited longest, or one whose trainer stopped renewing its lease."""
    row = connection.execute(
        select(jobs, streams.c.name)
        .join_from(jobs, streams)
        .where(*_due())
        .order_by(jobs.c.due_at)
        .limit(1)
        .with_for_update(of=jobs, skip_locked=True)
    ).first()
    if row is None:
        return None
    takeovers = row.takeovers + (row.state == "running")
    job = Job(row.id, row.name, uuid4().hex, takeovers, row.failures, row.model_id)
    connection.execute(
        update(jobs)
        .where(jobs.c.id == job.id)
        .values(state="running", lease=job.lease, due_at=now() + LEASE, takeovers=takeovers)
    )
    return job


def renew(connection: Connection, job: Job, progress: float, step: str) -> None:
    _change(connection, job, due_at=now() + LEASE, progress=progress, step=step)


def confirm(connection: Connection, job: Job) -> None:
    """Raise if the lease is lost; otherwise it can't be until this transaction ends."""
    _change(connection, job, due_at=now() + LEASE)


def attach_model(connection: Connection, job: Job, model_id: int) -> None:
    _change(connection, job, model_id=model_id)


def release(connection: Connection, job: Job) -> None:
    """Hand the job back, so that the next trainer need not wait for the lease to end."""
    _change(connection, job, state="queued", lease=None, due_at=now(), progress=0, step="")


def finish(connection: Connection, job: Job) -> None:
    _change(connection, job, state="done", lease=None, progress=1, step="", error=None)


def fail(connection: Connection, job: Job, error: str) -> None:
    """Each retry waits twice as long, so that a hopeless stream doesn't keep a trainer busy."""
    delay = min(timedelta(seconds=2 ** min(job.failures, 20)), LONGEST_RETRY_DELAY)
    _change(
        connection,
        job,
        state="failed",
        lease=None,
        due_at=now() + delay,
        takeovers=0,
        failures=job.failures + 1,
        progress=0,
        step="",
        error=error,
        model_id=None,
    )


def _due() -> tuple[ColumnElement[bool], ...]:
    return jobs.c.state.in_(["queued", "running"]), jobs.c.due_at <= now()


def _change(connection: Connection, job: Job, **values: object) -> None:
    held = update(jobs).where(jobs.c.id == job.id, jobs.c.lease == job.lease)
    if not connection.execute(held.values(**values)).rowcount:
        raise LeaseLostError
