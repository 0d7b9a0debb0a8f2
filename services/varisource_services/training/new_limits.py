"""New limits in one step: fit them outside the stream's lock, and put them to use under it.

Where the active model no longer describes the chosen parts, a job trains one that does.
"""

import copy
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from sqlalchemy import Connection

from varisource.errors import FitError, RetrainingNeededError
from varisource_schemas.alarms import Closing
from varisource_schemas.baselines import BaselineChoice, Exclusions
from varisource_schemas.jobs import TrainingRequest
from varisource_schemas.limits import ChartPeriod, LimitsOrigin, LimitsRequest, Retraining
from varisource_schemas.models import LeftOutScan
from varisource_schemas.sizes import MIN_BASELINE_PARTS
from varisource_services.alarms import workflow
from varisource_services.errors import ConflictError, ServiceError
from varisource_services.scoring import Scorers, control_limits
from varisource_services.store import audit, baselines, jobs, models, periods, raw, scores, streams
from varisource_services.store.jobs import Order
from varisource_services.store.queries import Window, runs
from varisource_services.store.streams import StreamState
from varisource_services.streams import edits
from varisource_services.streams.edits import Editor
from varisource_services.training import orders
from varisource_services.training.lease import Lease
from varisource_services.training.promotion import put_to_use, start_afresh

# The sender waits while each scan is scored again, since limits need more than a score holds.
MOST_SCANS = {"profile": 20_000, "surface": 300}
MOST_BYTES = 256 * 2**20  # of profiles; surfaces are read a few at a time


def take(
    editor: Editor, scorers: Scorers, name: str, request: LimitsRequest
) -> ChartPeriod | Retraining:
    database, actor = editor.database, editor.actor
    with database.write() as connection:  # so that nobody waits for a fit that can't be used
        editor.check(connection, name, edits.MODEL, edits.LIMITS)
    with database.read() as connection:
        seen = streams.writable(streams.get(connection, name))
        model_id = seen.needed_model("Send its baseline first.")
        scans = raw.load(database, connection, seen, _chosen(connection, seen, request.baseline))
        sequences = list(scans)
        unscored = scores.unscored_among(connection, seen.id, model_id, sequences)
        excluded = _count_excluded(connection, seen, request.baseline, sequences)
    model = copy.copy(scorers(model_id).model)
    model.set_params(flag_rate=seen.settings.flag_rate, adjust_for=seen.settings.adjust_for)
    try:
        fitted = model.take_limits(list(scans.values()))
    except RetrainingNeededError:
        return _order_retraining(editor, seen, request, len(scans))
    except FitError as error:
        raise ServiceError(f"baseline: {error}") from error
    used, scored = fitted.reference.sources[0].parts, [n for n in sequences if n not in unscored]
    bounds = control_limits(model.with_limits(fitted))

    with _changing(editor, seen) as (connection, stream):
        covered = workflow.covered_by(connection, stream.id, scored)
        origin = LimitsOrigin(
            taken_by=actor,
            reason=request.reason,
            baseline=request.baseline,
            parts=used,
            spans=runs(scored),
            excluded=excluded,
            left_out=[
                LeftOutScan(sequence=sequence, part_id=scans[sequence].part_id, reason=reason)
                for sequence, reason in unscored.items()
            ],
            set_aside=max(len(scored) - used, 0),
            accepted_alarms=[alarm.id for alarm in covered],
        )
        limits_id = periods.add_limits(connection, model_id, bounds, fitted, origin)
        start_afresh(connection, stream, limits_id, "limits")
        detail = request.model_dump(mode="json") | {"model": model_id, "parts": origin.parts}
        audit.record(connection, actor, "limits.taken", name, limits=limits_id, **detail)
        closing = Closing(cause=request.reason, action="Accepted as normal, with new limits.")
        workflow.accept(connection, stream, covered, actor, closing)
        return periods.page(connection, stream.id, Window(1, newest_first=True)).items[0]


def conclude_retraining(lease: Lease, model_id: int) -> None:
    """Put the job's model to use, unless a person has chosen other limits meanwhile."""
    job, order = lease.job, lease.job.order
    assert order and order.reason, "new limits ordered it"
    with lease.database.write() as connection:
        stream = streams.get(connection, job.stream, lock=True)
        jobs.renew(connection, job)
        if not stream.period or stream.period.limits_id != order.replaces:
            raise ConflictError(
                f"Model {model_id} is trained, but the stream's model or limits were changed "
                "meanwhile. Promote it if it is still wanted."
            )
        covered = workflow.covered_by(
            connection, stream.id, baselines.of_model(connection, model_id)
        )
        put_to_use(connection, stream, model_id, job.requested_by)
        closing = Closing(cause=order.reason, action=f"Accepted as normal, with model {model_id}.")
        workflow.accept(connection, stream, covered, job.requested_by, closing)
        jobs.finish(connection, job)


def _order_retraining(
    editor: Editor, seen: StreamState, request: LimitsRequest, scans: int
) -> Retraining:
    """With the active model's method, sources and recipe, so that the two are alike."""
    with _changing(editor, seen) as (connection, stream):
        assert stream.period
        active = models.get(connection, stream.id, stream.period.model_id)
        training = TrainingRequest(
            kind="training",
            baseline=request.baseline,
            method=active.method,
            n_sources=active.n_sources,
            seed=stream.settings.seed,
            recipe=active.recipe,
            causes=stream.settings.causes,
            movements=stream.settings.movements,
        )
        order = Order(
            request=training,
            last_sequence=seen.last_sequence,
            scans=scans,
            reason=request.reason,
            replaces=stream.period.limits_id,
        )
        job = orders.queue(connection, stream, "new_limits", editor.actor, order)
    message = (
        f"Model {active.id} no longer describes these parts, and new limits alone would hide "
        f"faults. So a new model is being trained on the {scans:,} scans, and is put to use when "
        "it is done. Until then, the present limits apply."
    )
    if active.n_sources:
        message += (
            f" Its number of sources stays set at {active.n_sources}. If the parts now vary in a "
            "further way, train a model with more."
        )
    return Retraining(message=message, job=job)


@contextmanager
def _changing(editor: Editor, seen: StreamState) -> Iterator[tuple[Connection, StreamState]]:
    with editor.changing(seen, edits.MODEL, edits.LIMITS) as (connection, stream):
        if stream.active_model != seen.active_model:
            raise ConflictError(
                f"Model {stream.active_model} became active while limits were taken for model "
                f"{seen.active_model}. Ask again if it needs new ones too."
            )
        yield connection, stream


def _chosen(connection: Connection, stream: StreamState, choice: BaselineChoice) -> list[int]:
    most = MOST_SCANS[stream.settings.kind]
    matching = baselines.matching(stream, choice, stream.last_sequence)
    sequences = baselines.last_of(connection, matching, min(choice.latest or most + 1, most + 1))
    if len(sequences) < MIN_BASELINE_PARTS:
        raise ServiceError(
            f"baseline: this chooses {len(sequences)} scans, and limits need at least "
            f"{MIN_BASELINE_PARTS}. Widen the choice, or wait for more parts."
            + baselines.retention_note(stream)
        )
    if stream.settings.kind == "profile" and len(sequences) <= most:
        most = len(raw.first_within(connection, stream, sequences, MOST_BYTES))
    if len(sequences) > most:
        raise ServiceError(
            f"baseline: new limits take at most {most:,} scans like these. Narrow the choice, "
            "set baseline.latest, or train a model on them all."
        )
    return sequences


def _count_excluded(
    connection: Connection, stream: StreamState, choice: BaselineChoice, sequences: Sequence[int]
) -> int:
    """With `latest`, only those that came after the first chosen scan."""
    if choice.exclude == Exclusions():
        return 0
    first = sequences[0] if choice.latest else choice.first_sequence
    whole = choice.model_copy(update={"exclude": Exclusions(), "first_sequence": first})
    count = baselines.count(connection, baselines.matching(stream, whole, stream.last_sequence))
    return count - len(sequences)
