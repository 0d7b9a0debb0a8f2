"""Checking a request for a job while its sender still waits, and queueing it."""

from sqlalchemy import Connection

from varisource_schemas.jobs import Job, JobKind, RescoringRequest, TrainingRequest
from varisource_schemas.sizes import MAX_BASELINE_PARTS, MIN_BASELINE_PARTS
from varisource_services.errors import ConflictError, ServiceError
from varisource_services.store import audit, baselines, jobs, models, streams
from varisource_services.store.jobs import Order
from varisource_services.store.streams import StreamState
from varisource_services.streams import edits
from varisource_services.streams.edits import Editor
from varisource_services.streams.stream_setup import check_method

FIT_SETTINGS = frozenset({"method", "n_sources", "seed", "recipe", "causes", "movements"})


def submit(editor: Editor, name: str, request: TrainingRequest | RescoringRequest) -> Job:
    with editor.database.read() as connection:  # counting may take a while, so it holds no lock
        stream = streams.writable(streams.get(connection, name))
        if isinstance(request, TrainingRequest):
            order = _training(connection, stream, request)
        else:
            order = _rescoring(connection, stream, request)
    model_id = order.request.model if isinstance(order.request, RescoringRequest) else None
    # A re-scoring changes what is shown only if its model is the active one.
    came = edits.Subject(*edits.MODEL.actions, model=model_id)
    went = edits.Subject(*edits.MODEL.actions, previous=model_id)
    with editor.changing(stream, *((came, went) if model_id else ())) as (connection, _):
        return queue(connection, stream, request.kind, editor.actor, order, model_id)


def queue(
    connection: Connection,
    stream: StreamState,
    kind: JobKind,
    actor: str,
    order: Order,
    model_id: int | None = None,
) -> Job:
    """Needs the stream's lock."""
    job_id = jobs.add(connection, stream.id, kind, actor, order, model_id)
    asked = order.request.model_dump(mode="json", exclude={"kind"})
    asked |= order.model_dump(include={"scans", "reason"}, exclude_none=True)
    audit.record(
        connection, actor, f"{order.request.kind}.requested", stream.name, job=job_id, **asked
    )
    return jobs.get(connection, stream.id, job_id)


def cancel(connection: Connection, name: str, job_id: int, actor: str) -> Job:
    stream = streams.get(connection, name, lock=True)
    changed = jobs.cancel(connection, stream.id, job_id)
    job = jobs.get(connection, stream.id, job_id)
    if changed:
        audit.record(connection, actor, "job.cancelled", name, job=job.id, kind=job.kind)
    return job


def check_baseline_size(stream: StreamState, count: int) -> None:
    if count < MIN_BASELINE_PARTS:
        cause = f"a model needs at least {MIN_BASELINE_PARTS}. Widen the choice."
        cause += baselines.retention_note(stream)
    elif count > MAX_BASELINE_PARTS:
        cause = f"the most is {MAX_BASELINE_PARTS:,}. Narrow the choice, or set baseline.latest."
    else:
        return
    raise ServiceError(f"baseline: this chooses {count:,} scans, and {cause}")


def _training(connection: Connection, stream: StreamState, request: TrainingRequest) -> Order:
    given = set(request.model_dump(exclude_none=True))
    given |= request.model_fields_set & {"n_sources", "causes"}  # there, null lets the data decide
    left_out = FIT_SETTINGS - given
    request = request.model_copy(update={name: getattr(stream.settings, name) for name in left_out})
    check_method(str(request.method))
    chosen = baselines.matching(stream, request.baseline, stream.last_sequence)
    count = baselines.count(connection, chosen)
    count = min(count, request.baseline.latest or count)
    check_baseline_size(stream, count)
    return Order(request=request, last_sequence=stream.last_sequence, scans=count)


def _rescoring(connection: Connection, stream: StreamState, request: RescoringRequest) -> Order:
    model_id = request.model or stream.active_model
    if model_id is None:
        raise ConflictError(f"Stream {stream.name!r} has no active model. Name one as `model`.")
    models.get(connection, stream.id, model_id)
    count = baselines.count(connection, baselines.in_range(stream, request, stream.last_sequence))
    if not count:
        note = baselines.retention_note(stream)
        raise ServiceError(f"This chooses 0 scans. Check `since` and `until`.{note}")
    request = request.model_copy(update={"model": model_id})
    return Order(request=request, last_sequence=stream.last_sequence, scans=count)
