"""What becomes of rejected messages: another try after a fix, or the end."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from zoneinfo import ZoneInfo

import numpy as np

from varisource.ordering import order_of_times
from varisource_schemas import wire
from varisource_schemas.rejections import Dismissed, DismissRequest, Replayed, ReplayRequest
from varisource_schemas.sizes import MAX_BODY_BYTES, MAX_PAGE_ITEMS
from varisource_services.errors import ConflictError
from varisource_services.ingest.arrivals import Arrival, Delivery, fetched, in_batches, receive_for
from varisource_services.ingest.ingestor import Ingestor
from varisource_services.store import audit, rejections, streams
from varisource_services.store.database import Database
from varisource_services.store.rejections import Message, RejectionFilter


def replay(ingestor: Ingestor, actor: str, name: str, request: ReplayRequest) -> Replayed:
    """Each is taken as if it came now. If this is cut short, asking again does the rest."""
    database = ingestor.database
    filed_under = name if request.filed_under is None else request.filed_under
    with database.write() as connection:
        stream = streams.writable(streams.get(connection, name))
        others = streams.names(connection) - {name}
        if filed_under in others and request.ids is None:
            raise ConflictError(
                f"Stream {filed_under!r} exists. Replay its rejections there, or give the ids of "
                "those that belong here."
            )
        only = RejectionFilter(filed_under, request.cause, request.ids, request.until_id)
        sizes = rejections.sizes(connection, only)
        detail = request.model_dump(mode="json", exclude_defaults=True)
        audit.record(connection, actor, "rejections.replayed", name, messages=len(sizes), **detail)

    def received(its_id: int, message: Message) -> Arrival:
        """One that names another real stream may be that one's, unless a person says not."""
        named, payload = wire.without_stream(message.payload)
        if request.filed_under is None and isinstance(named, str) and named in others:
            payload = message.payload
        history = message.history or request.history
        delivery = Delivery(payload, message.key, history, sender=actor, rejection_id=its_id)
        return receive_for(delivery, message.stream)

    def arrivals(ids: Sequence[int]) -> Iterator[Arrival]:
        with database.read() as connection:
            found = rejections.messages(connection, ids)
        return (received(each, found[each]) for each in ids if each in found)

    # They are charted, and may have been spread over Kafka's partitions.
    times = {
        each.delivery.rejection_id: each.scan.measured_at if each.scan else None
        for ids in _portions(sizes)
        for each in arrivals(ids)
    }
    order = order_of_times(list(times.values()), zone=ZoneInfo(stream.settings.time_zone))
    counts: Counter[str] = Counter()
    for ids in _portions({each: sizes[each] for each in np.array(list(times))[order].tolist()}):
        for batch in in_batches(arrivals(ids)):
            outcomes = ingestor.ingest(name, fetched(batch, database.blobs))
            counts.update(outcome.status for outcome in outcomes)
    return Replayed(
        stored=counts["scored"] + counts["waiting"],
        duplicate=counts["duplicate"],
        rejected=counts["rejected"],
    )


def dismiss(database: Database, actor: str, request: DismissRequest) -> Dismissed:
    """A portion in each transaction, so that scans get their turns. The audit log has each."""
    only = RejectionFilter(request.filed_under, request.cause, request.ids, request.until_id)
    with database.read() as connection:
        sizes = rejections.sizes(connection, only)
        stream = only.stream if only.stream in streams.names(connection) else None
    asked = request.model_dump(mode="json", exclude_none=True, exclude={"ids"})
    total = 0
    for ids in _portions(sizes):
        with database.write() as connection:
            count = rejections.remove(connection, RejectionFilter(ids=ids))
            done = {"messages": count, "first": ids[0], "last": ids[-1]}
            audit.record(connection, actor, "rejections.dismissed", stream, **asked, **done)
        total += count
    return Dismissed(dismissed=total)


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
