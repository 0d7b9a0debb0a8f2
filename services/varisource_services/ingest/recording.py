"""What happens under the streams' locks: scans, scores, charts and alarms, in one transaction."""

from collections.abc import Container, Sequence
from dataclasses import dataclass, field
from typing import TypeAlias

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
from varisource_services.store import jobs, outbox, periods, raw, rejections, scans, scores, streams
from varisource_services.store.raw import KeptSurface
from varisource_services.store.rejections import Message, NewRejection
from varisource_services.store.scans import Identity, KnownScan, NewScan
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


Share: TypeAlias = tuple[StreamState, list[Prepared]]


@dataclass(slots=True)
class _Decided:
    """Each scan's outcome, and by sequence number what is to be stored."""

    stream: StreamState
    batch: Sequence[Prepared]
    outcomes: list[Outcome] = field(default_factory=list)
    accepted: dict[int, NewScan] = field(default_factory=dict)
    scored: dict[int, Score] = field(default_factory=dict)
    kept: dict[int, KeptSurface] = field(default_factory=dict)

    def settle(self, prepared: Prepared, known: dict[Identity, KnownScan]) -> Outcome:
        new, score, part_id = prepared.new, prepared.score, prepared.arrival.part_id
        earlier = known.get(new.identity) if new else None
        if new and earlier and earlier.digest == new.digest:
            return Outcome.of("duplicate", part_id, earlier.score, sequence=earlier.sequence)
        if refusal := CONFLICT if earlier else prepared.refusal:
            return Outcome(status="rejected", part_id=part_id, rejection=refusal)
        assert new, "only a refused message has no scan"
        sequence = self.stream.last_sequence + len(self.accepted) + 1
        self.accepted[sequence] = new
        if prepared.kept:
            self.kept[sequence] = prepared.kept
        known[new.identity] = KnownScan(sequence, new.digest, score)
        if score is None:
            return Outcome(status="waiting", part_id=part_id, sequence=sequence)
        self.scored[sequence] = score
        return Outcome.of("scored", part_id, score, sequence=sequence)


def _decide(connection: Connection, shares: Sequence[Share]) -> list[_Decided]:
    """Nothing is written."""
    sent = {stream.id: [each.new for each in batch if each.new] for stream, batch in shares}
    known = scans.find_known(connection, {n: repeated_hour.identities(s) for n, s in sent.items()})
    decided = [_Decided(*share) for share in shares]
    for each in decided:
        own = each.stream.id
        repeated_hour.settle(connection, own, sent[own], known[own])
        each.outcomes = [each.settle(prepared, known[own]) for prepared in each.batch]
    return decided


def foresee(connection: Connection, share: Share) -> list[Outcome]:
    """What `record` would return for it, with no lock and nothing written."""
    (decided,) = _decide(connection, [share])
    _take_tags(connection, *share, decided.outcomes, unstored=decided.accepted)
    return decided.outcomes


def record(
    connection: Connection, shares: Sequence[Share], scorers: Scorers
) -> list[list[Outcome]]:
    """Each share is another stream's. A step takes one statement for all of them, since with many
    slow streams the statements would cost more than the scans."""
    decided = _decide(connection, shares)
    scans.append(connection, ((each.stream, each.accepted) for each in decided))
    for each in decided:
        _after_appending(connection, each)
    arrivals = [prepared.arrival for each in decided for prepared in each.batch]
    outcomes = [one for each in decided for one in each.outcomes]
    homes = [each.stream.name for each in decided for _ in each.batch]
    file_rejections(connection, arrivals, outcomes, homes)
    modelled = [(each, period) for each in decided if (period := each.stream.period)]
    scores.add(connection, ((p.stream_id, p.model_id, each.scored) for each, p in modelled))
    advances, spans = [], {}
    for each, period in modelled:
        stream, accepted = each.stream, each.accepted
        if live := {n: score for n, score in each.scored.items() if not accepted[n].history}:
            advances.append(watching.watch(connection, stream, scorers.of(period), live, accepted))
            spans[stream.id] = outbox.Span(stream.id, period.model_id, min(live), max(live))
    periods.advance(connection, advances)
    for stream, _ in shares:
        if stream.holding and stream.id in spans:
            deciding.hold_new(connection, stream, spans[stream.id].first)
    outbox.add(connection, spans.values())
    return [each.outcomes for each in decided]


def _after_appending(connection: Connection, decided: _Decided) -> None:
    """What few batches need."""
    stream, accepted, kept = decided.stream, decided.accepted, decided.kept
    assert all(n in kept for n, new in accepted.items() if new.scan.views), "no row without a blob"
    if stream.silence_id and (live := [n for n, new in accepted.items() if not new.history]):
        watching.end(connection, stream, stream.silence_id, live[0])
        streams.mark_silence(connection, stream.id, None)
    if retagging := _take_tags(connection, stream, decided.batch, decided.outcomes):
        retagging.save()
    raw.add_surfaces(connection, stream.id, kept)
    if not stream.period and accepted and max(accepted) >= stream.settings.baseline_parts:
        jobs.request(connection, stream.id)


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
    connection: Connection,
    arrivals: Sequence[Arrival],
    outcomes: Sequence[Outcome],
    homes: Sequence[str] = (),
) -> None:
    """`homes` names the stream that each went to, and is needed if any was stored."""
    refused, by_key, by_id = [], {}, {}
    for at, (arrival, outcome) in enumerate(zip(arrivals, outcomes, strict=True)):
        sent = arrival.delivery
        if refusal := outcome.rejection:
            message = Message(arrival.stream, sent.key, sent.payload, sent.history)
            refused.append(NewRejection(message, arrival.part_id, refusal))
        elif outcome.sequence and sent.rejection_id:
            by_id[sent.rejection_id] = homes[at], outcome.sequence
        elif outcome.sequence:
            by_key[arrival.stream, sent.key] = homes[at], outcome.sequence
    rejections.add(connection, refused)
    earlier = rejections.ids_of(connection, by_key)
    rejections.close(connection, by_id | {each: by_key[key] for key, each in earlier.items()})
