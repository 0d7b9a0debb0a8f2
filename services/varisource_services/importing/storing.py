"""A file's scans take the path of any others, as the messages that `send` would make of them."""

import time
from zoneinfo import ZoneInfo

from varisource.ordering import in_time_order
from varisource.readers import Reading
from varisource_schemas import wire
from varisource_schemas.imports import Imported
from varisource_schemas.scans import Outcome
from varisource_services.client import outgoing
from varisource_services.errors import ConflictError
from varisource_services.importing.queries import ImportRequest
from varisource_services.ingest.arrivals import in_batches, over_http, receive_for
from varisource_services.ingest.ingestor import Ingestor
from varisource_services.sending.destinations import SCANS_PER_STEP
from varisource_services.sending.receipts import Receipt
from varisource_services.store.streams import StreamState

_PROBLEMS = 10


def store(
    ingestor: Ingestor, stream: StreamState, reading: Reading, request: ImportRequest, actor: str
) -> Imported:
    if reading.kind != stream.settings.kind:
        raise ConflictError(
            f"{request.name} holds {reading.kind}s, but stream {stream.name!r} takes "
            f"{stream.settings.kind}s. Check the reading options, or start a new stream."
        )
    if request.builtin_codes != (masks := stream.settings.recipe.builtin_codes):
        raise ConflictError(
            f"Stream {stream.name!r} takes the built-in no-reading codes for "
            f"{'no reading' if masks else 'real values'}. Give builtin_codes={str(masks).lower()}."
        )
    end = request.start + (request.limit or len(reading))
    scans = in_time_order(reading, ZoneInfo(stream.settings.time_zone))[request.start : end]
    outcomes: list[Outcome] = []
    for first in range(0, len(scans), SCANS_PER_STEP):  # so that the line's own scans get a turn
        step = scans[first : first + SCANS_PER_STEP]
        messages = (wire.encode(outgoing(scan, request.history)) for scan in step)
        deliveries = (over_http(each, request.history, time.time(), actor) for each in messages)
        for batch in in_batches(receive_for(each, stream.name) for each in deliveries):
            outcomes += ingestor.ingest(stream.name, batch)
    receipt = Receipt(outcomes)
    counts = receipt.counts
    return Imported(
        scans=len(reading),
        scored=counts["scored"],
        flagged=receipt.flagged,
        waiting=counts["waiting"],
        duplicate=counts["duplicate"],
        retagged=receipt.retagged,
        rejected=counts["rejected"],
        problems=receipt.problems()[:_PROBLEMS],
        next=end if end < len(reading) else None,
    )
