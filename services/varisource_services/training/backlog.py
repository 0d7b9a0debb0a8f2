"""Scoring stored scans, a chunk per transaction: for a first model, or as a re-scoring."""

import math
from collections.abc import Mapping, Sequence

from sqlalchemy import ColumnElement, Connection

from varisource.progress import Progress
from varisource.scans import Scan
from varisource.spc.verdicts import Inspector
from varisource_schemas.baselines import TimeRange
from varisource_schemas.jobs import RescoringRequest
from varisource_schemas.parts import Score
from varisource_schemas.verdicts import Judgement
from varisource_services.alarms import watching
from varisource_services.scoring import Scorer, inspector_of, judged
from varisource_services.store import audit, baselines, jobs, raw, rules, streams
from varisource_services.store import scores as stored_scores
from varisource_services.store.queries import runs
from varisource_services.store.streams import StreamState
from varisource_services.training.lease import Lease
from varisource_services.training.promotion import put_to_use

CHUNK_BYTES = 64 * 2**20
CHUNK_SCANS = 256
MOST_IN_A_CHUNK = {"profile": CHUNK_SCANS, "surface": 32}
# Each surface takes a registration, while the stream's ingestion waits.
MOST_UNDER_LOCK = {"profile": math.inf, "surface": 3}


def score_past(lease: Lease, model_id: int, progress: Progress) -> None:
    """Go on from the job's checkpoint, until the job is done or has made way for another."""
    scorer = lease.persist(lambda: Scorer.load(lease.database, model_id))
    while lease.persist(lambda: _step(lease, scorer, progress)):
        pass


def _step(lease: Lease, scorer: Scorer, progress: Progress) -> bool:
    """Return whether there is more to do."""
    job, model_id = lease.job, scorer.model_id
    with lease.database.read() as connection:
        stream = streams.get(connection, job.stream)
        start = jobs.checkpoint(connection, job).scored_until
        most = MOST_IN_A_CHUNK[stream.settings.kind]
        ahead = baselines.first_of(connection, _chosen(lease, stream), start, most)
        chunk = raw.first_within(connection, stream, ahead, CHUNK_BYTES)
        unscored = _unscored(connection, stream, scorer, chunk)
        new = raw.load(lease.database, connection, stream, unscored)
        given, inspector = _verdicts(connection, stream, scorer, unscored)
    scores = _scored(scorer, new, given, inspector)
    end, is_last = max(chunk, default=start), len(chunk) == len(ahead) < most
    last = job.order.last_sequence if job.order else stream.last_sequence
    progress(end / last, "Re-scoring" if job.order else "Scoring the backlog")

    with lease.database.write() as connection:
        stream = streams.get(connection, job.stream, lock=True)
        if jobs.renew(connection, job).scored_until != start:
            return True  # a promotion has rewound the job
        _add(connection, stream, scorer, scores)
        jobs.advance(connection, job, end)
        if stream.active_model == model_id:
            for first, final in runs(chunk):
                stored_scores.show(connection, stream.id, model_id, first, final)
        if is_last and (job.order or _few_came(connection, stream, end)):
            _conclude(connection, lease, stream, scorer, end)
            return False
        # A re-scoring may take hours, and loses nothing by a pause.
        if job.kind == "rescoring" and jobs.fit_is_waiting(connection):
            jobs.release(connection, job)
            return False
        return True


def _chosen(lease: Lease, stream: StreamState) -> ColumnElement[bool]:
    order = lease.job.order
    if order and isinstance(order.request, RescoringRequest):
        return baselines.in_range(stream, order.request, order.last_sequence)
    return baselines.in_range(stream, TimeRange(), stream.last_sequence)


def _few_came(connection: Connection, stream: StreamState, end: int) -> bool:
    """Whether the scans after `end` may be scored under the lock."""
    late = range(end + 1, stream.last_sequence + 1)
    if len(late) > MOST_UNDER_LOCK[stream.settings.kind]:
        return False
    return len(raw.first_within(connection, stream, late, CHUNK_BYTES)) == len(late)


def _unscored(
    connection: Connection, stream: StreamState, scorer: Scorer, sequences: Sequence[int]
) -> list[int]:
    if not sequences:
        return []
    span = range(sequences[0], sequences[-1] + 1)
    scored = stored_scores.scored_among(connection, stream.id, scorer.model_id, span)
    return [sequence for sequence in sequences if sequence not in scored]


def _verdicts(
    connection: Connection, stream: StreamState, scorer: Scorer, sequences: Sequence[int]
) -> tuple[dict[int, Judgement], Inspector | None]:
    """Those that were given already, and what judges the other scans."""
    given = stored_scores.judgements(connection, stream.id, sequences)
    if stream.rules is None or len(given) == len(sequences):
        return given, None
    return given, inspector_of(scorer, rules.get(connection, stream.id, stream.rules))


def _scored(
    scorer: Scorer,
    scans: Mapping[int, Scan],
    given: Mapping[int, Judgement],
    inspector: Inspector | None,
) -> dict[int, Score]:
    """The line has acted on a verdict, so another model's score repeats it."""
    scores = zip(scans, scorer.score(list(scans.values())), strict=True)
    return {
        n: each.model_copy(update=vars(given[n]))
        if n in given
        else judged(inspector, scans[n], each)
        for n, each in scores
    }


def _add(
    connection: Connection, stream: StreamState, scorer: Scorer, scores: dict[int, Score]
) -> None:
    """Another job may have scored some of them since they were read."""
    new = {n: scores[n] for n in _unscored(connection, stream, scorer, list(scores))}
    stored_scores.add(connection, [(stream.id, scorer.model_id, new)])


def _conclude(
    connection: Connection, lease: Lease, stream: StreamState, scorer: Scorer, end: int
) -> None:
    job, model_id = lease.job, scorer.model_id
    if job.order:
        detail = {"model": model_id, "job": job.id, "scans": job.order.scans}
        audit.record(connection, job.requested_by, "model.rescored", job.stream, **detail)
    else:
        # The few that came meanwhile are scored under the lock. Otherwise a busy line could stay
        # one step ahead for ever.
        late = _unscored(connection, stream, scorer, range(end + 1, stream.last_sequence + 1))
        scans = raw.load(lease.database, connection, stream, late)
        scores = _scored(scorer, scans, *_verdicts(connection, stream, scorer, late))
        _add(connection, stream, scorer, scores)
        put_to_use(connection, stream, model_id, job.requested_by)
        if not stream.period:
            watching.catch_up(connection, streams.get(connection, job.stream), scorer)
    jobs.finish(connection, job)
