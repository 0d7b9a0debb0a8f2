"""Fitting a model on stored scans, and storing it as a version."""

from dataclasses import dataclass

from sqlalchemy import Connection

from varisource.model import VariationModel
from varisource.progress import Progress, portion
from varisource.scans import Scan
from varisource_schemas.jobs import TrainingRequest
from varisource_schemas.sizes import MAX_BASELINE_PARTS
from varisource_schemas.streams import StreamSettings
from varisource_schemas.views import Cloud
from varisource_services.store import audit, baselines, jobs, raw, streams
from varisource_services.store.streams import StreamState
from varisource_services.training import orders, versions
from varisource_services.training.lease import Lease
from varisource_services.training.nominal import as_mesh
from varisource_services.training.versions import Draft, Provenance


@dataclass(frozen=True)
class _Task:
    settings: StreamSettings
    baseline: list[Scan]
    provenance: Provenance
    nominal: Cloud | None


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
        nominal=task.nominal,
        flag_rate=settings.flag_rate,
        adjust_for=settings.adjust_for,
        causes=settings.causes,
        movements=settings.movements or (),
    )
    # Surfaces are read as the fit goes, so it may meet an outage.
    lease.persist(lambda: model.fit(task.baseline, progress=portion(progress, 0.01, 0.97)))
    progress(0.97, "Matching the sources")
    # Its figures come from the model as the workers will load it.
    model = VariationModel.from_bytes(model.to_bytes())
    new = lease.persist(
        lambda: versions.draft(lease.database, claimed.name, model, task.provenance)
    )
    return lease.persist(lambda: _store(lease, new))


def _load(lease: Lease, stream: StreamState) -> _Task:
    job, settings = lease.job, stream.settings
    with lease.database.read() as connection:
        if job.order and isinstance(request := job.order.request, TrainingRequest):
            asked = {name: getattr(request, name) for name in orders.FIT_SETTINGS}
            settings = settings.model_copy(update=asked)
            sequences = _requested(connection, stream, request, job.order.last_sequence)
            provenance = Provenance(
                "training", job.requested_by, job.id, request.baseline, sequences
            )
        else:
            last = job.baseline_end(stream)
            sequences = list(range(last - settings.baseline_parts + 1, last + 1))
            provenance = Provenance("first_model", job.requested_by, job.id, None, sequences)
        baseline = list(raw.load(lease.database, connection, stream, sequences).values())
        file = streams.nominal_of(connection, stream.id) if settings.kind == "surface" else None
    return _Task(settings, baseline, provenance, as_mesh(file) if file else None)


def _requested(
    connection: Connection, stream: StreamState, request: TrainingRequest, last: int
) -> list[int]:
    chosen = baselines.matching(stream, request.baseline, last)
    most = request.baseline.latest or MAX_BASELINE_PARTS
    sequences = baselines.last_of(connection, chosen, most)
    orders.check_baseline_size(stream, len(sequences))  # tags and flags may have changed since
    return sequences


def _store(lease: Lease, new: Draft) -> int:
    job = lease.job
    with lease.database.write() as connection:
        stream = streams.get(connection, job.stream, lock=True)
        if stored := jobs.renew(connection, job).model_id:
            return stored
        model_id = versions.store(connection, stream, new)
        jobs.attach_model(connection, job, model_id)
        audit.record(
            connection, job.requested_by, "model.trained", job.stream, model=model_id, job=job.id
        )
        if job.kind == "training":
            jobs.finish(connection, job)
        return model_id
