"""Giving rejected messages another try, after a fix."""

from collections import Counter
from collections.abc import Iterator, Mapping

from varisource_schemas.rejections import Replayed, ReplayRequest
from varisource_schemas.sizes import MAX_BODY_BYTES, MAX_PAGE_ITEMS
from varisource_services.errors import ConflictError
from varisource_services.ingest.arrivals import Delivery, fetched, in_batches, receive_for
from varisource_services.ingest.ingestor import Ingestor
from varisource_services.store import audit, rejections, streams
from varisource_services.store.database import Database
from varisource_services.store.rejections import RejectionFilter


def replay(
    database: Database, ingestor: Ingestor, actor: str, name: str, request: ReplayRequest
) -> Replayed:
    """They are stored as history, being late. If this is cut short, asking again does the rest."""
    filed_under = name if request.filed_under is None else request.filed_under
    with database.write() as connection:
        streams.check_writable(streams.get(connection, name))
        if filed_under != name and streams.find(connection, filed_under):
            raise ConflictError(f"Stream {filed_under!r} exists. Replay its rejections there.")
        sizes = rejections.sizes(
            connection, RejectionFilter(filed_under, request.cause, request.ids)
        )
        detail = request.model_dump(mode="json", exclude_none=True)
        audit.record(connection, actor, "rejections.replayed", name, messages=len(sizes), **detail)

    counts: Counter[str] = Counter()
    for ids in _portions(sizes):
        with database.read() as connection:
            payloads = rejections.read_payloads(connection, ids)
        deliveries = (Delivery(payload, key, history=True) for key, payload in payloads.items())
        for batch in in_batches(receive_for(delivery, filed_under) for delivery in deliveries):
            outcomes = ingestor.ingest(name, fetched(batch, database.blobs))
            counts.update(outcome.status for outcome in outcomes)
    return Replayed(
        stored=counts["scored"] + counts["waiting"],
        duplicate=counts["duplicate"],
        rejected=counts["rejected"],
    )


def _portions(sizes: Mapping[int, int]) -> Iterator[list[int]]:
    ids, total = [], 0
    for rejection, size in sizes.items():
        ids.append(rejection)
        total += size
        if len(ids) == MAX_PAGE_ITEMS or total >= MAX_BODY_BYTES:
            yield ids
            ids, total = [], 0
    if ids:
        yield ids
