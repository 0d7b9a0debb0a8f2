"""The queue of jobs. A trainer holds a job under a lease, which each of its writes checks.

A transaction that needs a stream's lock takes it before it touches a job. One without that lock
updates a job's row only once: on a second update PostgreSQL checks the row's foreign keys, and
would wait for the stream while holding the job.
"""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, get_args
from uuid import uuid4

from pydantic import BaseModel
from sqlalchemy import (
    ColumnElement,
    Connection,
    Row,
    RowMapping,
    and_,
    case,
    func,
    insert,
    select,
    update,
)

from varisource_schemas.base import Page
from varisource_schemas.jobs import Job, JobKind, JobRequest
from varisource_schemas.streams import JobState, Training
from varisource_services.errors import ConflictError, LeaseLostError
from varisource_services.store import audit
from varisource_services.store.queries import Window, any_id, clock, found
from varisource_services.store.streams import StreamState
from varisource_services.store.tables import IN_USE, jobs, streams

TRAINER = "(trainer)"  # the actor of what happens by itself; no token can have this name
MAX_OPEN_JOBS = 20
OPEN = ("queued", "running", "overdue")
# Two stored states are of no concern to users. See `claim` and `withdraw`.
_SHOWN_AS = {"overdue": "running", "withdrawn": "cancelled"}

LEASE = timedelta(seconds=10)
GRACE = timedelta(seconds=10)
LONGEST_RETRY_DELAY = timedelta(minutes=5)


class Order(BaseModel):
    """A request with its defaults filled in, and the stream as the request found it."""

    request: JobRequest
    last_sequence: int
    scans: int
    reason: str | None = None  # for new limits, as is the next
    replaces: int | None = None  # the id of the limits that were in force


_IS_FIRST_MODEL = and_(jobs.c.kind == "first_model", jobs.c.state != "withdrawn")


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


def add(
    connection: Connection,
    stream_id: int,
    kind: JobKind,
    actor: str,
    order: Order | None = None,
    model_id: int | None = None,
) -> int:
    """Needs the stream's lock."""
    waiting = select(func.count()).where(jobs.c.stream_id == stream_id, jobs.c.state.in_(OPEN))
    if order and connection.execute(waiting).scalar_one() >= MAX_OPEN_JOBS:
        raise ConflictError(f"This stream has {MAX_OPEN_JOBS} open jobs. Wait, or cancel one.")
    time = clock(connection)
    row = insert(jobs).values(
        stream_id=stream_id,
        kind=kind,
        state="queued",
        due_at=time,
        created_at=time,
        requested_by=actor,
        request=order and order.model_dump(mode="json"),
        model_id=model_id,
    )
    return int(connection.execute(row.returning(jobs.c.id)).scalar_one())


def request(connection: Connection, stream_id: int) -> None:
    """Queue a stream's first training, or its retry, unless it is under way or was cancelled.

    Needs the stream's lock.
    """
    first = _first_model_row(connection, stream_id)
    if first is None:
        job_id = add(connection, stream_id, "first_model", TRAINER)
        name = connection.scalar(select(streams.c.name).where(streams.c.id == stream_id))
        audit.record(connection, TRAINER, "training.requested", name, job=job_id)
    elif first.state == "failed":
        connection.execute(update(jobs).where(jobs.c.id == first.id).values(state="queued"))


def withdraw(connection: Connection, stream_id: int) -> None:
    """End the job for a first model, and let another take its place. Needs the stream's lock."""
    its_row = update(jobs).where(_first_model(stream_id))
    connection.execute(its_row.values(state="withdrawn", lease=None, step=""))


def end_all(connection: Connection, stream_id: int) -> list[tuple[int, JobKind]]:
    """Cancel the open jobs, and return them. A first training may be requested again.

    Needs the stream's lock.
    """
    is_first = jobs.c.kind == "first_model"
    under_way = jobs.c.state.in_(OPEN) | (is_first & (jobs.c.state == "failed"))
    ending = update(jobs).where(jobs.c.stream_id == stream_id, under_way)
    state = case((is_first, "withdrawn"), else_="cancelled")
    ended = ending.values(state=state, lease=None, step="").returning(jobs.c.id, jobs.c.kind)
    return sorted((row.id, row.kind) for row in connection.execute(ended))


def statuses(connection: Connection, stream_ids: Collection[int]) -> dict[int, Training]:
    """Of their first models, by stream."""
    query = select(jobs).where(jobs.c.stream_id.in_(stream_ids), _IS_FIRST_MODEL)
    rows = connection.execute(query).mappings()
    return {row["stream_id"]: Training(job=row["id"], **_shown(row)) for row in rows}


def pending_promotion(connection: Connection, stream_id: int) -> int | None:
    """The model that a person has promoted, while it scores the backlog."""
    row = _first_model_row(connection, stream_id)
    promoting = row and row.state in OPEN and row.requested_by not in (None, TRAINER)
    return row.model_id if row and promoting else None


def cancel(connection: Connection, stream_id: int, job_id: int) -> bool:
    """False if it was cancelled before. Needs the stream's lock, under which every job ends."""
    job = get(connection, stream_id, job_id)
    if job.state == "cancelled":
        return False
    will_be_retried = job.kind == "first_model"
    if job.state == "done" or (job.state == "failed" and not will_be_retried):
        raise ConflictError(f"Job {job.id} has ended ({job.state}), so it can't be cancelled.")
    its_row = update(jobs).where(jobs.c.id == job.id)
    connection.execute(its_row.values(state="cancelled", lease=None, step=""))
    return True


def rewind_rescorings(connection: Connection, stream_id: int, model_id: int) -> None:
    """The model has become active, so its open re-scorings must go back and show their scores."""
    under_way = update(jobs).where(
        jobs.c.stream_id == stream_id,
        jobs.c.kind == "rescoring",
        jobs.c.model_id == model_id,
        jobs.c.state.in_(OPEN),
    )
    connection.execute(under_way.values(scored_until=0))


def get(connection: Connection, stream_id: int, job_id: int) -> Job:
    query = select(jobs).where(jobs.c.stream_id == stream_id, jobs.c.id == any_id(job_id))
    return _job(found(connection, query, f"This stream has no job {job_id}."))


def order_of(connection: Connection, job_id: int) -> Order | None:
    order = connection.scalar(select(jobs.c.request).where(jobs.c.id == job_id))
    return Order.model_validate(order) if order else None


def page(connection: Connection, stream_id: int, window: Window) -> Page[Job]:
    query = select(jobs).where(jobs.c.stream_id == stream_id)
    return window.page(connection, query, jobs.c.id, _job)


def count_by_state(connection: Connection) -> dict[str, int]:
    """Over all streams and kinds. Every state is there, if need be with 0."""
    counts = dict.fromkeys(get_args(JobState), 0)
    query = select(jobs.c.state, func.count()).group_by(jobs.c.state)
    for state, count in connection.execute(query):
        counts[_SHOWN_AS.get(state, state)] += count
    return counts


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


def count_failures(connection: Connection) -> dict[str, int]:
    """Failed tries at jobs of any kind, for streams that are in use. Cancelled jobs count too."""
    query = (
        select(streams.c.name, func.coalesce(func.sum(jobs.c.failures), 0))
        .outerjoin_from(streams, jobs)
        .where(streams.c.state.in_(IN_USE))
        .group_by(streams.c.name)
    )
    return {name: int(count) for name, count in connection.execute(query)}


def _first_model(stream_id: int) -> ColumnElement[bool]:
    return and_(jobs.c.stream_id == stream_id, _IS_FIRST_MODEL)


def _first_model_row(connection: Connection, stream_id: int) -> Row[Any] | None:
    return connection.execute(select(jobs).where(_first_model(stream_id))).first()


def _shown(row: RowMapping) -> dict[str, Any]:
    return {**row, "state": _SHOWN_AS.get(row["state"], row["state"])}


def _job(row: RowMapping) -> Job:
    order = row["request"] or {"request": None, "scans": None}
    actor = row["requested_by"] or TRAINER
    return Job(**_shown(row) | order | {"model": row["model_id"], "requested_by": actor})


def _due(connection: Connection) -> ColumnElement[bool]:
    return and_(jobs.c.state.in_(OPEN), jobs.c.due_at <= clock(connection))


def _change(connection: Connection, job: HeldJob, **values: object) -> Checkpoint:
    held = update(jobs).where(jobs.c.id == job.id, jobs.c.lease == job.lease).values(**values)
    row = connection.execute(held.returning(jobs.c.model_id, jobs.c.scored_until)).first()
    if row is None:
        raise LeaseLostError
    return Checkpoint(*row)
