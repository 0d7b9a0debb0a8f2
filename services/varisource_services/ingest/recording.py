"""What happens under a stream's lock: scans, scores, charts and alarms, in one transaction."""

from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy import Connection

from varisource_schemas.parts import Score
from varisource_schemas.rejections import Refusal
from varisource_schemas.scans import Outcome
from varisource_services.alarms import watching
from varisource_services.ingest.arrivals import Arrival
from varisource_services.ingest.scoring import Scorers
from varisource_services.store import jobs, outbox, rejections, scans, scores, silences, surfaces
from varisource_services.store.rejections import NewRejection
from varisource_services.store.scans import KnownScan, NewScan
from varisource_services.store.streams import StreamState
from varisource_services.store.surfaces import KeptSurface

CONFLICT = Refusal(
    cause="conflict",
    message="Another measurement is stored for this part and time. Give a new scan its own time.",
)


@dataclass(slots=True)
class Prepared:
    """An arrival, and all that can be known of it before the lock is taken."""

    arrival: Arrival
    new: NewScan | None
    refusal: Refusal | None
    score: Score | None = None


@dataclass(slots=True)
class PreparedSurface(Prepared):
    kept: KeptSurface | None = None  # once its blob is written


def record(
    connection: Connection, stream: StreamState, batch: Sequence[Prepared], scorers: Scorers
) -> list[Outcome]:
    known = scans.find_known(connection, stream, (each.new.identity for each in batch if each.new))
    accepted: dict[int, NewScan] = {}
    scored: dict[int, Score] = {}

    def settle(prepared: Prepared) -> Outcome:
        new, score, part_id = prepared.new, prepared.score, prepared.arrival.part_id
        earlier = known.get(new.identity) if new else None
        if new and earlier and earlier.digest == new.digest:
            sequence, score = earlier.sequence, earlier.score
            return Outcome(status="duplicate", part_id=part_id, sequence=sequence, score=score)
        if refusal := CONFLICT if earlier else prepared.refusal:
            return Outcome(status="rejected", part_id=part_id, rejection=refusal)
        assert new, "only a refused message has no scan"
        sequence = stream.last_sequence + len(accepted) + 1
        accepted[sequence] = new
        known[new.identity] = KnownScan(sequence, new.digest, score)
        if score is None:
            return Outcome(status="waiting", part_id=part_id, sequence=sequence)
        scored[sequence] = score
        return Outcome(status="scored", part_id=part_id, sequence=sequence, score=score)

    outcomes = [settle(prepared) for prepared in batch]
    if silence := scans.append(connection, stream, accepted):
        first = min(n for n, new in accepted.items() if not new.history)
        watching.end(connection, stream, silence, first)
        silences.mark(connection, stream.id, None)
    if (kind := stream.settings.kind) == "surface":
        surfaces.add(connection, stream.id, _kept(batch, outcomes))
    file_rejections(connection, [prepared.arrival for prepared in batch], outcomes)
    if period := stream.period:
        scores.add(connection, stream.id, period.model_id, scored, kind)
        if live := {n: score for n, score in scored.items() if not accepted[n].history}:
            watching.watch(connection, stream, scorers.of(period), live)
            outbox.add(connection, stream.id, period.model_id, min(live), max(live))
    elif accepted and max(accepted) >= stream.settings.baseline_parts:
        jobs.request(connection, stream.id)
    return outcomes


def _kept(batch: Sequence[Prepared], outcomes: Sequence[Outcome]) -> dict[int, KeptSurface]:
    kept = {}
    for prepared, outcome in zip(batch, outcomes, strict=True):
        if outcome.sequence and outcome.status != "duplicate":
            assert isinstance(prepared, PreparedSurface) and prepared.kept, "no row without a blob"
            kept[outcome.sequence] = prepared.kept
    return kept


def file_rejections(
    connection: Connection, arrivals: Sequence[Arrival], outcomes: Sequence[Outcome]
) -> None:
    """The arrivals came under one name."""
    refused, stored = [], {}
    for arrival, outcome in zip(arrivals, outcomes, strict=True):
        key, payload = arrival.delivery.key, arrival.delivery.payload
        if outcome.rejection:
            refused.append(NewRejection(key, payload, arrival.part_id, outcome.rejection))
        elif outcome.sequence:
            stored[key] = outcome.sequence
    rejections.add(connection, arrivals[0].stream, refused)
    rejections.close(connection, arrivals[0].stream, stored)
