"""New limits for the active model: fit them outside the stream's lock, put them to use under it."""

from collections.abc import Sequence

from sqlalchemy import Connection

from varisource.errors import FitError
from varisource_schemas.baselines import BaselineChoice, Exclusions
from varisource_schemas.charts import ControlLimits
from varisource_schemas.limits import ChartPeriod, LimitsOrigin, LimitsRequest
from varisource_schemas.models import LeftOutScan
from varisource_schemas.sizes import MIN_BASELINE_PARTS
from varisource_services.errors import ConflictError, ServiceError
from varisource_services.scoring import Scorers
from varisource_services.store import audit, baselines, periods, raw, scores, streams
from varisource_services.store.queries import Window, runs
from varisource_services.store.streams import StreamState
from varisource_services.streams import edits
from varisource_services.streams.edits import Editor
from varisource_services.training.promotion import start_afresh

# The sender waits while each scan is scored again, since limits need more than a score holds.
MOST_SCANS = {"profile": 20_000, "surface": 300}
MOST_BYTES = 256 * 2**20  # of profiles; surfaces are read a few at a time


def take(editor: Editor, scorers: Scorers, name: str, request: LimitsRequest) -> ChartPeriod:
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
    try:
        fitted = scorers(model_id).model.take_limits(list(scans.values()))
    except FitError as error:
        raise ServiceError(f"baseline: {error}") from error
    used = fitted.reference.sources[0].parts
    origin = LimitsOrigin(
        taken_by=actor,
        reason=request.reason,
        baseline=request.baseline,
        parts=used,
        spans=runs([each for each in sequences if each not in unscored]),
        excluded=excluded,
        left_out=[
            LeftOutScan(sequence=sequence, part_id=scans[sequence].part_id, reason=reason)
            for sequence, reason in unscored.items()
        ],
        set_aside=max(len(sequences) - len(unscored) - used, 0),
    )

    with editor.changing(seen, edits.MODEL, edits.LIMITS) as (connection, stream):
        if stream.active_model != model_id:
            raise ConflictError(
                f"Model {stream.active_model} became active while limits were taken for model "
                f"{model_id}. Ask again if it needs new ones too."
            )
        bounds = ControlLimits(**fitted.model_dump())
        limits_id = periods.add_limits(connection, model_id, bounds, fitted, origin)
        start_afresh(connection, stream, limits_id, "limits")
        detail = request.model_dump(mode="json") | {"model": model_id, "parts": origin.parts}
        audit.record(connection, actor, "limits.taken", name, limits=limits_id, **detail)
        return periods.page(connection, stream.id, Window(1, newest_first=True)).items[0]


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
