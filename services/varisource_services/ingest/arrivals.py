"""A message on its way from a door to the database."""

import hashlib
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

import structlog

from varisource_schemas import wire
from varisource_schemas.rejections import Refusal

# A small compressed message can hold many points, so counting messages doesn't bound memory.
BATCH_POINTS = 4_000_000

log = structlog.get_logger()


@dataclass(frozen=True, slots=True)
class Delivery:
    payload: bytes
    key: str  # the same if this message is delivered again, so that it is rejected only once
    history: bool = False
    arrived_at: float = field(default_factory=time.time)


@dataclass(frozen=True, slots=True)
class Arrival:
    """It has a scan, or a refusal, or both if the scan may only turn out to be a duplicate."""

    delivery: Delivery
    stream: str  # the name that it came under, which a rejection is filed by
    part_id: str | None
    scan: wire.ReceivedScan | None
    refusal: Refusal | None = None


def over_http(payload: bytes, history: bool, arrived_at: float) -> Delivery:
    return Delivery(payload, f"http:{hashlib.sha256(payload).hexdigest()}", history, arrived_at)


def receive(delivery: Delivery, default_stream: str) -> Arrival:
    """Decode a message, which may name a stream of its own. This never raises."""
    try:
        scan = wire.decode(delivery.payload)
    except wire.MalformedError as error:
        refusal = Refusal(cause="malformed", message=str(error))
        return Arrival(delivery, error.stream or default_stream, error.part_id, None, refusal)
    except Exception as error:
        log.exception("decoding crashed", message=delivery.key)
        return Arrival(delivery, default_stream, None, None, crashed(error))
    return Arrival(delivery, scan.stream or default_stream, scan.part_id, scan)


def receive_for(delivery: Delivery, stream: str) -> Arrival:
    """Where the door decides the stream, since a token may be good for that one alone."""
    arrival = receive(delivery, stream)
    if arrival.stream == stream:
        return arrival
    message = f"stream: the message names {arrival.stream!r}, but was sent to {stream!r}."
    refusal = arrival.refusal or Refusal(cause="malformed", message=message)
    return Arrival(delivery, stream, arrival.part_id, None, refusal)


def crashed(error: Exception) -> Refusal:
    return Refusal(
        cause="internal",
        message=f"varisource failed on this scan ({type(error).__name__}); see the log. "
        "Replay it once that is mended.",
    )


def in_batches(arrivals: Iterable[Arrival]) -> Iterator[list[Arrival]]:
    batch, points = [], 0
    for arrival in arrivals:
        batch.append(arrival)
        points += len(arrival.scan.z) if arrival.scan else 0
        if points >= BATCH_POINTS:
            yield batch
            batch, points = [], 0
    if batch:
        yield batch
