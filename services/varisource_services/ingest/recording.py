"""What happens under a stream's lock: scans, scores, charts and alarms, in one transaction."""

from collections.abc import Container, Sequence
from dataclasses import dataclass

from sqlalchemy import Connection

from varisource_schemas.parts import Score
from varisource_schemas.rejections import Refusal
from varisource_schemas.scans import Outcome
from varisource_schemas.sizes import MAX_TAGS
from varisource_services.alarms import watching
from varisource_services.containment import deciding
from varisource_services.ingest import repeated_hour
from varisource_services.ingest.arrivals import Arrival
from varisource_services.scoring import Scorers
from varisource_services.store import jobs, messaging, raw, rejections, scans, scores, streams
from varisource_services.store.raw import KeptSurface
from varisource_services.store.rejections import Message, NewRejection
from varisource_services.store.scans import KnownScan, NewScan
from varisource_services.store.streams import StreamState
from varisource_services.streams.tagging import Retagging

CONFLICT = Refusal(
    cause="conflict",
    message="Another measurement is stored for this part and time. Give a new scan its own time.",
)
TOO_MANY_TAGS = Refusal(
    cause="conflict",
    message=f"The scan is stored already, and its new tags would make more than {MAX_TAGS}. "
    "Remove some, and replay.",
)


@dataclass(slots=True)
class Prepared:
    """An arrival, and all that can be known of it before the lock is taken."""

    arrival: Arrival
    new: NewScan | None
    refusal: Refusal | None
    score: Score | None = None
    kept: KeptSurface | None = None  # of a surface, once its blob is written


def _decide(
    connection: Connection, stream: StreamState, batch: Sequence[Prepared]
) -> tuple[list[Outcome], dict[int, NewScan], dict[int, Score], dict[int, KeptSurface]]:
    """Each scan's outcome, and by sequence number what is to be stored. Nothing is written."""
    sent = [each.new for each in batch if each.new]
    known = scans.find_known(connection, stream, repeated_hour.identities(sent))
    repeated_hour.settle(connection, stream.id, sent, known)
    accepted: dict[int, NewScan] = {}
    scored: dict[int, Score] = {}
    kept: dict[int, KeptSurface] = {}

    def settle(prepared: Prepared) -> Outcome:
        new, score, part_id = prepared.new, prepared.score, prepared.arrival.part_id
        earlier = known.get(new.identity) if new else None
        if new and earlier and earlier.digest == new.digest:
            return Outcome.of("duplicate", part_id, earlier.score, sequence=earlier.sequence)
        if refusal := CONFLICT if earlier else prepared.refusal:
            return Outcome(status="rejected", part_id=part_id, rejection=refusal)
        assert new, "only a refused message has no scan"
        sequence = stream.last_sequence + len(accepted) + 1
        accepted[sequence] = new
        if prepared.kept:
            kept[sequence] = prepared.kept
        known[new.identity] = KnownScan(sequence, new.digest, score)
        if score is None:
            return Outcome(status="waiting", part_id=part_id, sequence=sequence)
        scored[sequence] = score
        return Outcome.of("scored", part_id, score, sequence=sequence)

    return [settle(prepared) for prepared in batch], accepted, scored, kept


def foresee(
    connection: Connection, stream: StreamState, batch: Sequence[Prepared]
) -> list[Outcome]:
    """What `record` would return, with no lock and nothing written."""
    outcomes, accepted, _, _ = _decide(connection, stream, batch)
    _take_tags(connection, stream, batch, outcomes, unstored=accepted)
    return outcomes


def record(
    connection: Connection, stream: StreamState, batch: Sequence[Prepared], scorers: Scorers
) -> list[Outcome]:
    outcomes, accepted, scored, kept = _decide(connection, stream, batch)
    assert all(n in kept for n, new in accepted.items() if new.scan.views), "no row without a blob"
    if silence := scans.append(connection, stream, accepted):
        first = min(n for n, new in accepted.items() if not new.history)
        watching.end(connection, stream, silence, first)
        streams.mark_silence(connection, stream.id, None)
    if retagging := _take_tags(connection, stream, batch, outcomes):
        retagging.save()
    raw.add_surfaces(connection, stream.id, kept)
    file_rejections(connection, [prepared.arrival for prepared in batch], outcomes)
    if period := stream.period:
        scores.add(connection, stream.id, period.model_id, scored)
        if live := {n: score for n, score in scored.items() if not accepted[n].history}:
            watching.watch(connection, stream, scorers.of(period), live, accepted)
            messaging.queue_results(connection, stream.id, period.model_id, min(live), max(live))
            if stream.holding:
                deciding.hold_new(connection, stream, min(live))
    elif accepted and max(accepted) >= stream.settings.baseline_parts:
        jobs.request(connection, stream.id)
    return outcomes


def _take_tags(
    connection: Connection,
    stream: StreamState,
    batch: Sequence[Prepared],
    outcomes: list[Outcome],
    unstored: Container[int] = (),
) -> Retagging | None:
    """Take the new tags of duplicates, or else reject them. Either shows in `outcomes`."""
    repeats = [
        (at, each.new, outcome.sequence)
        for at, (each, outcome) in enumerate(zip(batch, outcomes, strict=True))
        if outcome.status == "duplicate" and outcome.sequence and each.new and each.new.tags
        if outcome.sequence not in unstored
    ]
    if not repeats:
        return None
    retagging = Retagging(connection, stream, {sequence for _, _, sequence in repeats})
    for at, new, sequence in repeats:
        if not (news := retagging.news(sequence, new.tags)):
            continue
        if refusal := batch[at].refusal if retagging.fit(sequence, news) else TOO_MANY_TAGS:
            outcomes[at] = Outcome(status="rejected", part_id=new.part_id, rejection=refusal)
        else:
            retagging.take(batch[at].arrival.delivery.sender, new.part_id, sequence, news)
            outcomes[at] = outcomes[at].model_copy(update={"retagged": True})
    return retagging


def file_rejections(
    connection: Connection, arrivals: Sequence[Arrival], outcomes: Sequence[Outcome]
) -> None:
    """Those that are stored came under one name, unless they are replayed."""
    refused, by_key, by_id = [], {}, {}
    for arrival, outcome in zip(arrivals, outcomes, strict=True):
        sent = arrival.delivery
        if refusal := outcome.rejection:
            message = Message(arrival.stream, sent.key, sent.payload, sent.history)
            refused.append(NewRejection(message, arrival.part_id, refusal))
        elif outcome.sequence and sent.rejection_id:
            by_id[sent.rejection_id] = outcome.sequence
        elif outcome.sequence:
            by_key[sent.key] = outcome.sequence
    rejections.add(connection, refused)
    earlier = rejections.ids_of(connection, arrivals[0].stream, by_key)
    rejections.close(connection, by_id | {each: by_key[key] for key, each in earlier.items()})
