"""Choosing a stream's active model."""

from sqlalchemy import Connection

from varisource_services.errors import ConflictError
from varisource_services.scoring import Scorer
from varisource_services.store import audit, jobs, models, periods, streams
from varisource_services.store.database import Database
from varisource_services.store.streams import StreamState
from varisource_services.streams import edits
from varisource_services.training import activation, uploads, versions


def promote(database: Database, name: str, model_id: int, actor: str, based_on: int | None) -> None:
    """Where scans wait for a first model, this queues a job that scores them and then promotes."""
    with database.read() as connection:
        stream = streams.get(connection, name)
        version = models.get(connection, stream.id, model_id)
    # The stream may have had no scans to check an upload against.
    unproven = version.origin == "upload" and not version.active
    if unproven and (latest := versions.latest_scans(database, stream)):
        uploads.check_layout(Scorer.load(database, model_id).model, latest)

    with database.write() as connection:
        edits.check(connection, name, based_on, edits.MODEL, edits.LIMITS)
        stream = streams.lock_again(connection, stream)
        if model_id in (stream.active_model, jobs.pending_promotion(connection, stream.id)):
            return
        uploads.check_units(connection, stream, version)
        if stream.active_model is None:
            jobs.withdraw(connection, stream.id)
        if stream.active_model or not stream.last_sequence:
            put_to_use(connection, stream, model_id, actor)
        else:
            job_id = jobs.add(connection, stream.id, "first_model", actor, model_id=model_id)
            audit.record(connection, actor, "promotion.requested", name, model=model_id, job=job_id)


def put_to_use(connection: Connection, stream: StreamState, model_id: int, actor: str) -> None:
    """Needs the stream's lock, and no scan may be left without a score."""
    limits = models.get(connection, stream.id, model_id).limits
    activation.activate(connection, stream, model_id, limits)
    _record(connection, actor, "model.promoted", stream, model_id)


def roll_back(connection: Connection, name: str, actor: str, based_on: int | None) -> None:
    edits.check(connection, name, based_on, edits.MODEL, edits.LIMITS)
    stream = streams.get(connection, name, lock=True)
    before = periods.before_active(connection, stream.id)
    if before is None:
        raise ConflictError(
            f"Stream {name!r} has no earlier model to go back to. Promote one by its id."
        )
    activation.restore(connection, stream, before)
    _record(connection, actor, "model.rolled_back", stream, before.model_id)


def _record(
    connection: Connection, actor: str, action: str, stream: StreamState, model_id: int
) -> None:
    audit.record(
        connection, actor, action, stream.name, model=model_id, previous=stream.active_model
    )
