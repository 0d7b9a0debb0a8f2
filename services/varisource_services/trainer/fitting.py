"""Fitting a model on stored scans, and storing it as a version."""

from dataclasses import dataclass

from sqlalchemy import Connection

from varisource.model import VariationModel
from varisource.progress import Progress, portion
from varisource.scans import Scan
from varisource_schemas.jobs import TrainingRequest
from varisource_schemas.sizes import MAX_BASELINE_PARTS
from varisource_schemas.streams import StreamSettings
from varisource_services.registry import orders, versions
from varisource_services.registry.versions import Draft, Provenance
from varisource_services.store import audit, baselines, leases, scans, streams
from varisource_services.store.leases import HeldJob
from varisource_services.store.streams import StreamState
from varisource_services.trainer.lease import Lease


@dataclass(frozen=True)
class _Task:
    settings: StreamSettings
    baseline: list[Scan]
    provenance: Provenance


def fit(lease: Lease, claimed: StreamState, device: str, progress: Progress) -> int:
    """Return the version's id. A requested training is done with that."""
    progress(0, "Loading the baseline")
    task = lease.persist(lambda: _load(lease, claimed))
    settings = task.settings
    model = VariationModel(
        settings.n_sources,
        settings.method,
        settings.seed,
        recipe=settings.recipe,
        unit=settings.unit,
        x_unit=settings.x_unit,
        device=device,
    ).fit(task.baseline, progress=portion(progress, 0.01, 0.97))
    progress(0.97, "Matching the sources")
    # Its figures come from the model as the workers will load it.
    model = VariationModel.from_bytes(model.to_bytes())
    new = lease.persist(
        lambda: versions.draft(lease.database, claimed.name, model, task.provenance)
    )
    return lease.persist(lambda: _store(lease, new))


def _load(lease: Lease, stream: StreamState) -> _Task:
    job = lease.job
    with lease.database.read() as connection:
        if job.order and isinstance(job.order.request, TrainingRequest):
            return _requested(connection, job, stream, job.order.request, job.order.last_sequence)
        last = job.baseline_end(stream)
        found = scans.load(connection, stream.id, last - stream.settings.baseline_parts + 1, last)
    provenance = Provenance("first_model", job.requested_by, job.id, None, list(found))
    return _Task(stream.settings, list(found.values()), provenance)


def _requested(
    connection: Connection, job: HeldJob, stream: StreamState, request: TrainingRequest, last: int
) -> _Task:
    chosen = baselines.matching(stream, request.baseline, last)
    most = request.baseline.latest or MAX_BASELINE_PARTS
    sequences = baselines.last_of(connection, chosen, most)
    orders.check_baseline_size(len(sequences))  # tags and flags may have changed since the request
    asked = {name: getattr(request, name) for name in orders.FIT_SETTINGS}
    return _Task(
        stream.settings.model_copy(update=asked),
        list(baselines.load(connection, stream.id, sequences).values()),
        Provenance("training", job.requested_by, job.id, request.baseline, sequences),
    )


def _store(lease: Lease, new: Draft) -> int:
    job = lease.job
    with lease.database.write() as connection:
        stream = streams.get(connection, job.stream, lock=True)
        if stored := leases.renew(connection, job).model_id:
            return stored
        model_id = versions.store(connection, stream, new)
        leases.attach_model(connection, job, model_id)
        audit.record(
            connection, job.requested_by, "model.trained", job.stream, model=model_id, job=job.id
        )
        if job.kind == "training":
            leases.finish(connection, job)
        return model_id
