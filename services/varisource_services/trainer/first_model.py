"""A stream's first model: fit the baseline, score the backlog, activate."""

from sqlalchemy import Connection

from varisource.model import VariationModel
from varisource.progress import Progress, portion
from varisource_schemas.charts import ControlLimits
from varisource_schemas.models import LeftOutScan, ModelDescription, SourceSummary
from varisource_schemas.parts import Score
from varisource_services.ingest.scoring import CHUNK_SCANS, Scorer
from varisource_services.store import activation, jobs, models, scans, streams
from varisource_services.store import scores as stored_scores
from varisource_services.store.database import Database
from varisource_services.store.jobs import Job
from varisource_services.store.streams import StreamState


def build(
    database: Database, job: Job, stream: StreamState, baseline_end: int, progress: Progress
) -> int:
    """Return the model's id. After a crash, this goes on from the last step that was stored."""
    model_id = job.model_id or _fit(database, job, stream, baseline_end, portion(progress, 0, 0.95))
    _score_and_activate(database, job, Scorer.load(database, model_id), portion(progress, 0.95, 1))
    return model_id


def _fit(database: Database, job: Job, stream: StreamState, last: int, progress: Progress) -> int:
    settings = stream.settings
    first = last - settings.baseline_parts + 1
    with database.read() as connection:
        baseline = list(scans.load(connection, stream.id, first, last).values())
    model = VariationModel(
        settings.n_sources,
        settings.method,
        recipe=settings.recipe,
        unit=settings.unit,
        x_unit=settings.x_unit,
    ).fit(baseline, progress=progress)
    description, file = _describe(model, first, last), model.to_bytes()
    with database.write() as connection:
        streams.get(connection, job.stream, lock=True)
        model_id = models.add(connection, stream.id, description, file)
        jobs.attach_model(connection, job, model_id)
    return model_id


def _describe(model: VariationModel, first: int, last: int) -> ModelDescription:
    summary = model.summary_
    return ModelDescription(
        method=model.method,
        first_sequence=first,
        last_sequence=last,
        left_out=[
            LeftOutScan(sequence=first + part.row, part_id=part.part_id, reason=part.reason)
            for part in summary.left_out
        ],
        unexplained=summary.unexplained,
        provisional=summary.provisional,
        notes=summary.notes,
        sources=[SourceSummary.model_validate_json(s.model_dump_json()) for s in model.sources_],
    )


def _score_and_activate(database: Database, job: Job, scorer: Scorer, progress: Progress) -> None:
    """The backlog is scored first, so that a stream with an active model has no unscored scan."""
    while True:
        with database.read() as connection:
            stream = streams.get(connection, job.stream)
            done = stored_scores.count(connection, scorer.model_id)
            scores = _score(connection, stream, scorer, done + 1, done + CHUNK_SCANS)
        done += len(scores)
        progress(done / stream.last_sequence, "Scoring the backlog")
        with database.write() as connection:
            stream = streams.get(connection, job.stream, lock=True)
            jobs.confirm(connection, job)
            stored_scores.add(connection, stream.id, scorer.model_id, scores)
            if len(scores) < CHUNK_SCANS:
                # The few that came meanwhile are scored under the lock. Otherwise a busy line
                # could stay one step ahead for ever.
                late = _score(connection, stream, scorer, done + 1, stream.last_sequence)
                stored_scores.add(connection, stream.id, scorer.model_id, late)
                limits = ControlLimits(**scorer.model.limits_.model_dump())
                activation.activate(connection, stream, scorer.model_id, limits)
                jobs.finish(connection, job)
                return


def _score(
    connection: Connection, stream: StreamState, scorer: Scorer, first: int, last: int
) -> dict[int, Score]:
    backlog = scans.load(connection, stream.id, first, last)
    return dict(zip(backlog, scorer.score(list(backlog.values())), strict=True))
