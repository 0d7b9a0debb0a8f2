"""Decode and score outside the stream's lock; number and store under it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache, partial

from sqlalchemy import Connection

from varisource_schemas.parts import Score
from varisource_schemas.rejections import Refusal
from varisource_schemas.scans import Outcome
from varisource_services.ingest.decoding import MalformedError, decode
from varisource_services.ingest.scoring import Scorer
from varisource_services.metrics import Metrics
from varisource_services.store import jobs, rejections, scans, streams
from varisource_services.store import scores as stored_scores
from varisource_services.store.database import Database
from varisource_services.store.rejections import NewRejection
from varisource_services.store.scans import KnownScan, NewScan
from varisource_services.store.streams import StreamState

CACHED_MODELS = 64
CONFLICT = Refusal(
    cause="conflict",
    message="Another measurement is stored for this part and time. Give a new scan its own time.",
)


@dataclass(frozen=True)
class Delivery:
    payload: bytes
    key: str  # the same if this message is delivered again, so that it is rejected only once


@dataclass
class _Arrival:
    """A delivery, and what is known of it before the lock is taken."""

    delivery: Delivery
    part_id: str | None
    new: NewScan | None = None
    refusal: Refusal | None = None
    score: Score | None = None


class Ingestor:
    def __init__(self, database: Database, metrics: Metrics) -> None:
        self._database = database
        self._metrics = metrics
        self.scorer = lru_cache(CACHED_MODELS)(partial(Scorer.load, database))

    def ingest(self, name: str, deliveries: Sequence[Delivery], history: bool) -> list[Outcome]:
        """Return an outcome per delivery, once all are on disk. If this raises, none is stored."""
        with self._metrics.ingest_seconds.time():
            with self._database.read() as connection:
                seen = streams.get(connection, name)
            while True:
                arrivals = self._prepare(seen, deliveries)
                with self._database.write() as connection:
                    stream = streams.get(connection, name, lock=True)
                    if (stream.active_model, stream.settings) == (seen.active_model, seen.settings):
                        outcomes = _store(connection, stream, arrivals, history)
                        break
                # A model was activated, or the settings changed, since the scans were prepared.
                seen = stream
        self._metrics.count(name, outcomes)
        return outcomes

    def _prepare(self, stream: StreamState, deliveries: Sequence[Delivery]) -> list[_Arrival]:
        scorer = self.scorer(stream.active_model) if stream.active_model else None
        arrivals, to_score = [], []
        for delivery in deliveries:
            try:
                new = decode(delivery.payload, stream.settings)
            except MalformedError as error:
                refusal = Refusal(cause="malformed", message=str(error))
                arrivals.append(_Arrival(delivery, error.part_id, refusal=refusal))
                continue
            arrival = _Arrival(delivery, new.part_id, new)
            arrivals.append(arrival)
            if scorer and (mismatch := scorer.model.mismatch(new.scan)):
                arrival.refusal = Refusal(cause="mismatch", message=mismatch)
            else:
                to_score.append((arrival, new.scan))
        if scorer:
            scores = scorer.score([scan for _, scan in to_score])
            for (arrival, _), score in zip(to_score, scores, strict=True):
                arrival.score = score
        return arrivals


def _store(
    connection: Connection, stream: StreamState, arrivals: Sequence[_Arrival], history: bool
) -> list[Outcome]:
    known = scans.find_known(connection, stream, (a.new.identity for a in arrivals if a.new))
    accepted: dict[int, NewScan] = {}
    scores: dict[int, Score] = {}
    refused: list[NewRejection] = []

    def settle(arrival: _Arrival) -> Outcome:
        new, outcome = arrival.new, partial(Outcome, part_id=arrival.part_id)
        earlier = known.get(new.identity) if new else None
        if new and earlier and earlier.digest == new.digest:
            return outcome(status="duplicate", sequence=earlier.sequence, score=earlier.score)
        if refusal := CONFLICT if earlier else arrival.refusal:
            key, payload = arrival.delivery.key, arrival.delivery.payload
            refused.append(NewRejection(key, payload, arrival.part_id, refusal))
            return outcome(status="rejected", rejection=refusal)
        assert new, "only a refused message has no scan"
        sequence = stream.last_sequence + len(accepted) + 1
        accepted[sequence] = new
        known[new.identity] = KnownScan(sequence, new.digest, arrival.score)
        if arrival.score is None:
            return outcome(status="waiting", sequence=sequence)
        scores[sequence] = arrival.score
        return outcome(status="scored", sequence=sequence, score=arrival.score)

    outcomes = [settle(arrival) for arrival in arrivals]
    scans.append(connection, stream, accepted, history)
    rejections.add(connection, stream.name, refused)
    if stream.active_model:
        stored_scores.add(connection, stream.id, stream.active_model, scores)
    elif accepted and max(accepted) >= stream.settings.baseline_parts:
        jobs.request(connection, stream.id)
    return outcomes
