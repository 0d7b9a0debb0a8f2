"""A file's scans take the path of any others, as the messages that `send` would make of them."""

import time
from collections.abc import Iterable, Iterator
from zoneinfo import ZoneInfo

from varisource.ordering import in_time_order
from varisource.readers import Reading
from varisource.scans import Scan
from varisource_schemas import wire
from varisource_schemas.imports import Imported
from varisource_schemas.scans import Outcome
from varisource_services.client import outgoing
from varisource_services.errors import ConflictError
from varisource_services.importing.queries import ImportRequest
from varisource_services.importing.refusals import first_of_each
from varisource_services.ingest.arrivals import Arrival, in_batches, over_http, receive_for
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
    scans = in_time_order(reading, ZoneInfo(stream.settings.time_zone))[:end]

    def arrivals(some: Iterable[Scan]) -> Iterator[Arrival]:
        for scan in some:
            message = wire.encode(outgoing(scan, request.history))
            yield receive_for(over_http(message, request.history, time.time(), actor), stream.name)

    outcomes: list[Outcome] = []
    firsts = first_of_each(scans) if request.dry_run else []
    for step in range(request.start, len(scans), SCANS_PER_STEP):  # so the line's scans get a turn
        for batch in in_batches(arrivals(scans[step : step + SCANS_PER_STEP])):
            if not request.dry_run:
                outcomes += ingestor.ingest(stream.name, batch)
                continue
            # The file's earlier scans would be stored by now, and these may conflict with them.
            at = request.start + len(outcomes)
            earlier = [scans[n] for n in sorted(set(firsts[at : at + len(batch)])) if n < at]
            outcomes += ingestor.foresee(stream, [*arrivals(earlier), *batch])[len(earlier) :]
    receipt = Receipt(outcomes)
    counts = receipt.counts
    return Imported(
        scans=len(reading),
        scored=counts["scored"],
        flagged=receipt.flagged,
        unscored=counts["unscored"],
        waiting=counts["waiting"],
        duplicate=counts["duplicate"],
        retagged=receipt.retagged,
        rejected=counts["rejected"],
        problems=[*receipt.problems(), *receipt.why_unscored()][:_PROBLEMS],
        next=end if end < len(reading) else None,
    )
