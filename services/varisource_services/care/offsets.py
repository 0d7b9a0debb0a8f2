"""Where the workers stood in Kafka before a backup, and taking them back there.

A worker commits an offset only after the database has the scan. So all that lies before offsets
that were read first is in a snapshot that was taken second.
"""

from collections.abc import Iterator
from contextlib import contextmanager

from kafka import KafkaAdminClient, KafkaConsumer, OffsetAndMetadata, errors
from pydantic import BaseModel

from varisource_schemas.kafka import KafkaSettings
from varisource_services.errors import ConflictError, UnavailableError
from varisource_services.streaming import topics
from varisource_services.streaming.clients import REQUEST_SECONDS, admin_of, consumer_of

_TIMEOUT_MS = REQUEST_SECONDS * 1000


class Offsets(BaseModel):
    group: str
    topic_id: str
    by_partition: dict[int, int]  # of those with a commit


def committed(kafka: KafkaSettings) -> Offsets:
    with _clients(kafka) as (admin, observer):
        topic = topics.describe(admin, kafka.scans_topic)
        return Offsets(group=kafka.group, topic_id=topic.id, by_partition=_marks(observer, topic))


def rewind(kafka: KafkaSettings, noted: Offsets | None) -> tuple[int, bool]:
    """Return how many messages are then to be read, and whether `noted` could be used.

    Without it, they are all that the topic has. A commit is never moved forward.
    """
    with _clients(kafka) as (admin, observer):
        topic = topics.describe(admin, kafka.scans_topic)
        partitions = topic.each_partition()
        oldest = observer.beginning_offsets(partitions, _TIMEOUT_MS)
        fits = noted is not None and noted.topic_id == topic.id
        # An offset that Kafka has deleted is set all the same, so that a worker reports the loss.
        wanted = (
            {p: noted.by_partition.get(p.partition, 0) for p in partitions}
            if noted and fits
            else oldest
        )
        now = _marks(observer, topic)
        wanted = {p: min(offset, now.get(p.partition, offset)) for p, offset in wanted.items()}
        marks = {p: OffsetAndMetadata(offset, topic.id, -1) for p, offset in wanted.items()}
        for answer in admin.alter_group_offsets(kafka.group, marks).values():
            if answer in (errors.UnknownMemberIdError, errors.RebalanceInProgressError):
                raise ConflictError(
                    f"Workers of the group {kafka.group} are running. Stop them all, and try again."
                )
            if answer is not errors.NoError:
                raise answer()
        ends = observer.end_offsets(partitions, _TIMEOUT_MS)
        return sum(max(ends[p] - max(wanted[p], oldest[p]), 0) for p in partitions), fits


def _marks(observer: KafkaConsumer, topic: topics.Topic) -> dict[int, int]:
    """Without those from an earlier topic of this name."""
    found = {
        p.partition: observer.committed(p, metadata=True, timeout_ms=_TIMEOUT_MS)
        for p in topic.each_partition()
    }
    return {n: mark.offset for n, mark in found.items() if mark and topic.owns(mark)}


@contextmanager
def _clients(kafka: KafkaSettings) -> Iterator[tuple[KafkaAdminClient, KafkaConsumer]]:
    """The consumer never subscribes, so it doesn't join the group."""
    try:
        with admin_of(kafka) as admin, consumer_of(kafka) as observer:
            yield admin, observer
    except errors.KafkaError as error:
        raise UnavailableError(f"Kafka at {kafka.bootstrap} is unavailable: {error}.") from error
