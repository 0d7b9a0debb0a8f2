"""A message on its way from a door to the database."""

import hashlib
import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace

import structlog

from varisource_schemas import view_arrays, wire
from varisource_schemas.blobs import BlobAddress, BlobError
from varisource_schemas.rejections import Refusal
from varisource_services.store.blobs import Blobs

# A small compressed message can hold many points, so counting messages doesn't bound memory.
BATCH_POINTS = 4_000_000
BATCH_SURFACES = 16  # each takes a registration, and none is stored until all have had theirs
_POINT_BYTES = 8

log = structlog.get_logger()


@dataclass(slots=True)  # frozen ones take five times as long to make
class Delivery:
    payload: bytes
    key: str  # the same if this message is delivered again, so that it is rejected only once
    history: bool = False
    arrived_at: float = field(default_factory=time.time)
    sender: str = "(Kafka)"  # for the audit log; over HTTP, a token's name
    rejection_id: int | None = None  # in a replay


@dataclass(slots=True)
class Arrival:
    """It has a scan, or a refusal, or both if the scan may only turn out to be a duplicate."""

    delivery: Delivery
    stream: str  # the name that it came under, which a rejection is filed by
    part_id: str | None
    scan: wire.ReceivedScan | None
    refusal: Refusal | None = None


@dataclass(slots=True, kw_only=True)
class Referral(Arrival):
    """It has neither a scan nor a refusal until it is `fetched`."""

    blob: BlobAddress


def over_http(payload: bytes, history: bool, arrived_at: float, sender: str) -> Delivery:
    key = f"http:{hashlib.sha256(payload).hexdigest()}"
    return Delivery(payload, key, history, arrived_at, sender)


def receive(delivery: Delivery, default_stream: str) -> Arrival:
    """Decode a message, which may name a stream of its own. This never raises."""
    try:
        scan = wire.decode(delivery.payload)
    except wire.ByReferenceError as reference:
        stream = reference.stream or default_stream
        return Referral(delivery, stream, reference.part_id, None, blob=reference.blob)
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
    message = (
        f"stream: the message names {arrival.stream!r}, but was sent to {stream!r}. "
        "Replay it into the one that is right."
    )
    refusal = arrival.refusal or Refusal(cause="malformed", message=message)
    return Arrival(delivery, stream, arrival.part_id, None, refusal)


def fetched(batch: Sequence[Arrival], blobs: Blobs | None) -> Sequence[Arrival]:
    """One of `in_batches`, with its blob read. Raises `UnavailableError` if the store is away."""
    last = batch[-1]
    return [*batch[:-1], _fetch(last, blobs)] if isinstance(last, Referral) else batch


def _fetch(reference: Referral, blobs: Blobs | None) -> Arrival:
    """A rejection keeps the reference, so a replay looks for the blob again."""
    delivery, stream, key = reference.delivery, reference.stream, reference.blob.key

    def refused(cause: str) -> Arrival:
        refusal = Refusal(cause="blob", message=f"The blob {key} {cause}")
        return Arrival(delivery, stream, reference.part_id, None, refusal)

    if key.partition("/")[0] != stream:
        return refused("is not this stream's. A key must start with the stream's name and a /.")
    if blobs is None:
        return refused("can't be read without a blob store. Set VARISOURCE_BLOB_URL, and replay.")
    try:
        content = blobs.get(reference.blob)
    except BlobError as error:
        return refused(f"{error}. Mend that, and replay.")
    held = receive(replace(delivery, payload=content), stream)
    if isinstance(held, Referral):
        return refused("holds another reference, not a scan.")
    if held.scan and (held.stream, held.part_id) != (stream, reference.part_id):
        return refused("holds a scan of another part or stream than the reference names.")
    return Arrival(delivery, stream, reference.part_id, held.scan, held.refusal)


def crashed(error: Exception) -> Refusal:
    return Refusal(
        cause="internal",
        message=f"varisource failed on this scan ({type(error).__name__}); see the log. "
        "Replay it once that is mended.",
    )


def in_batches(arrivals: Iterable[Arrival]) -> Iterator[list[Arrival]]:
    """A reference ends its batch, since its blob may be of any size."""
    batch, points = [], 0
    for arrival in arrivals:
        batch.append(arrival)
        points += _weight(arrival)
        if points >= BATCH_POINTS:
            yield batch
            batch, points = [], 0
    if batch:
        yield batch


def is_full(batch: Iterable[Arrival]) -> bool:
    return sum(map(_weight, batch)) >= BATCH_POINTS


def _weight(arrival: Arrival) -> int:
    """The number of a profile's points that take as much memory."""
    if (scan := arrival.scan) is None:
        return BATCH_POINTS if isinstance(arrival, Referral) else 0
    if not isinstance(scan, wire.ReceivedSurface):
        return len(scan.z) or sum(len(each.z) for each in scan.channels.values())
    size = view_arrays.nbytes(scan.views) + len(scan.message)
    return max(size // _POINT_BYTES, BATCH_POINTS // BATCH_SURFACES)
