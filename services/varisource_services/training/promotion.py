"""Choosing a stream's active model."""

from sqlalchemy import Connection

from varisource_schemas.limits import PeriodCause
from varisource_schemas.streams import StreamDetail
from varisource_services.errors import ConflictError
from varisource_services.scoring import Scorer
from varisource_services.store import (
    alarms,
    audit,
    jobs,
    models,
    outbox,
    periods,
    scores,
    streams,
)
from varisource_services.store.streams import StreamState
from varisource_services.streams import edits
from varisource_services.streams.edits import Editor
from varisource_services.streams.stream_setup import take_pins
from varisource_services.training import uploads, versions


def promote(editor: Editor, name: str, model_id: int) -> None:
    """Where scans wait for a first model, this queues a job that scores them and then promotes."""
    database, actor = editor.database, editor.actor
    with database.read() as connection:
        seen = streams.get(connection, name)
        version = models.get(connection, seen.id, model_id)
    # The stream may have had no scans to check an upload against.
    unproven = version.origin == "upload" and not version.active
    if unproven and (latest := versions.latest_scans(database, seen)):
        uploads.check_layout(Scorer.load(database, model_id).model, latest)
    with editor.changing(seen, edits.MODEL, edits.LIMITS) as (connection, stream):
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
    """Needs the stream's lock.

    A stream's first model must have scored every scan so far. Those are shown and sent out now.
    """
    limits = models.get(connection, stream.id, model_id).limits
    start_afresh(connection, stream, periods.add_limits(connection, model_id, limits), "model")
    if (last := stream.last_sequence) and not stream.period:
        scores.show(connection, stream.id, model_id, 1, last)
        outbox.add(connection, [outbox.Span(stream.id, model_id, 1, last)])
    _became_active(connection, actor, "model.promoted", stream, model_id)


def roll_back(editor: Editor, name: str) -> StreamDetail:
    with editor.changing(name, edits.MODEL, edits.LIMITS) as (connection, stream):
        before = periods.before_active(connection, stream.id)
        if before is None:
            raise ConflictError(
                f"Stream {name!r} has no earlier model to go back to. Promote one by its id."
            )
        start_afresh(connection, stream, before.limits_id, "rollback")
        _became_active(connection, editor.actor, "model.rolled_back", stream, before.model_id)
        return edits.describe(connection, name)


def start_afresh(
    connection: Connection, stream: StreamState, limits_id: int, cause: PeriodCause
) -> None:
    """Start a chart period. Needs the stream's lock.

    Parts that other limits judge don't enter the diagnoses of the alarms so far.
    """
    first = stream.last_sequence + 1 if stream.period else 1
    periods.start(connection, stream.id, limits_id, first, cause)
    alarms.cut_windows(connection, stream.id, stream.last_sequence)


def _became_active(
    connection: Connection, actor: str, action: str, stream: StreamState, model_id: int
) -> None:
    jobs.rewind_rescorings(connection, stream.id, model_id)
    take_pins(connection, stream, model_id, actor)
    previous = stream.active_model
    audit.record(connection, actor, action, stream.name, model=model_id, previous=previous)
