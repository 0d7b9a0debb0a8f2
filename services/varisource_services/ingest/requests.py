"""What a sender waits for: storing scans, scoring them alone, and keeping a blob."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cache, partial

from varisource_schemas.blobs import BlobAddress, BlobError
from varisource_schemas.scans import Outcome
from varisource_schemas.streams import StreamSettings
from varisource_schemas.wire import is_binary
from varisource_services.errors import ConflictError, ServiceError, UnavailableError
from varisource_services.ingest.arrivals import Arrival, Delivery, fetched, in_batches, receive_for
from varisource_services.ingest.ingestor import Ingestor
from varisource_services.store import scans, streams

AT_ONCE = 500  # scans in a transaction, which on SQLite holds up every other stream


def send(ingestor: Ingestor, name: str, deliveries: Iterable[Delivery]) -> list[Outcome]:
    look_up = cache(partial(streams.look_up, ingestor.database, name))
    outcomes = []
    for batch in _batches(ingestor, name, deliveries):
        for some in [batch] if len(batch) <= AT_ONCE else _portions(look_up().settings, batch):
            outcomes += ingestor.ingest_as_before(name, some) or ingestor.ingest(look_up(), some)
    if not outcomes:
        look_up()
    return outcomes


def try_out(
    ingestor: Ingestor, name: str, deliveries: Iterable[Delivery], model: int | None
) -> list[Outcome]:
    """With the active model by default. Nothing is stored."""
    stream = streams.look_up(ingestor.database, name, model)
    if not (model or stream.settings.part_number_tag):
        model = stream.needed_model("Send its baseline first.")
    batches = _batches(ingestor, name, deliveries)
    return [outcome for batch in batches for outcome in ingestor.try_out(stream, model, batch)]


def keep_blob(ingestor: Ingestor, name: str, message: bytes) -> BlobAddress:
    streams.writable(streams.look_up(ingestor.database, name))
    if (blobs := ingestor.database.blobs) is None:
        raise ConflictError("This service has no blob store. Set its VARISOURCE_BLOB_URL.")
    if not is_binary(message):
        raise ServiceError("The body must be one scan message, in the binary form.")
    if refusal := receive_for(Delivery(message, "upload"), name).refusal:
        raise ServiceError(f"The body is no scan of this stream. {refusal.message}")
    try:
        with ingestor.readiness.storing():
            return blobs.put(name, message)
    except BlobError as error:
        raise UnavailableError(f"The blob {error}.") from error


def _portions(settings: StreamSettings, batch: Sequence[Arrival]) -> list[Sequence[Arrival]]:
    """Times of an hour that came twice stay together, since their order tells which is meant."""
    if any(scans.second_time(settings, each.scan.measured_at) for each in batch if each.scan):
        return [batch]
    return [batch[start : start + AT_ONCE] for start in range(0, len(batch), AT_ONCE)]


def _batches(
    ingestor: Ingestor, name: str, deliveries: Iterable[Delivery]
) -> Iterator[Sequence[Arrival]]:
    """A small body may refer to many large blobs."""
    for batch in in_batches(receive_for(each, name) for each in deliveries):
        yield fetched(batch, ingestor.database.blobs)
