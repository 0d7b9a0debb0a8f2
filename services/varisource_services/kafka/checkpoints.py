"""Where to read on. The database says so, since a restore takes it back and leaves Kafka as it is.

The group's commits show the lag, and let an operator go back. They never move a worker ahead.
"""

from collections.abc import Callable, Collection, Iterable, Mapping

import structlog
from sqlalchemy import Connection

from varisource_services.errors import UnavailableError
from varisource_services.kafka.topics import PartitionState, Topic
from varisource_services.store import messaging
from varisource_services.store.database import Database
from varisource_services.store.messaging import UNNAMED, Checkpoint

log = structlog.get_logger()


class WentBackError(UnavailableError):
    def __init__(self) -> None:
        super().__init__("The database has gone back, as by a restore. Reading goes on from there.")


class Checkpoints:
    """Those of one group on one topic, by the partition's number."""

    def __init__(self, database: Database, group: str, topic: Topic) -> None:
        self._database, self._group, self._topic = database, group, topic
        self._reached: dict[int, int] = {}  # by this worker

    def set_up(self, states: Mapping[int, PartitionState]) -> None:
        """Give every partition a checkpoint in the topic as it is now."""
        with self._database.write() as connection:
            every = messaging.checkpoints(connection)
            own = self._own(every)
            for old in own.values():
                if old.topic_id != self._topic.id:  # the topic was deleted, and made anew
                    self._start_over(connection, old.partition, old.next_offset, 0)
            is_unread = bool(own) or not messaging.any_scan_is_stored(connection)
            for partition in sorted(states.keys() - own.keys()):
                first = self._first(every, partition, states[partition], is_unread)
                messaging.add_checkpoint(connection, self._at(partition, first))

    def resume(
        self, look: Callable[[], Mapping[int, PartitionState]], refused: Collection[int]
    ) -> dict[int, int]:
        """Where to read the partitions that `look` describes. Any gap is reported.

        Kafka has `refused` the offset that this worker had reached in some of them.
        """
        stored, starts = self._stored(), {}  # read first, so that none is past a partition's end
        for partition, state in look().items():
            if partition not in stored:
                raise WentBackError
            checkpoint, reached = stored[partition], self._reached.get(partition, -1)
            is_cut_short = partition in refused and reached >= state.oldest
            if is_cut_short or not state.oldest <= checkpoint <= state.end:
                with self._database.write() as connection:
                    self._start_over(connection, partition, checkpoint, state.oldest)
                checkpoint = state.oldest
            # A commit behind what this worker has stored is one that failed, and no reset.
            wanted = max(state.commit.offset, reached) if state.commit else checkpoint
            starts[partition] = max(min(wanted, checkpoint), state.oldest)
        self._reached |= starts
        return starts

    def advance(self, stored_before: Mapping[int, int]) -> None:
        with self._database.write() as connection:
            for partition, offset in sorted(stored_before.items()):
                since = self._reached[partition]
                if not messaging.advance_checkpoint(connection, self._at(partition, offset), since):
                    raise WentBackError
        self._reached |= stored_before

    def check(self, partitions: Iterable[int]) -> None:
        """A database may be restored, or fail over to an older copy, under an idle worker."""
        stored = self._stored()
        if any(stored.get(each, -1) < self._reached[each] for each in partitions):
            raise WentBackError

    def _first(
        self, every: Collection[Checkpoint], partition: int, state: PartitionState, is_unread: bool
    ) -> int:
        """An offset below the oldest tells of a loss, so it is given only where that is known."""
        place = self._topic.id, partition
        known = {each.topic: each for each in every if (each.topic_id, each.partition) == place}
        if self._topic.name in known:  # by another group; a new one reads all again
            return min(known[self._topic.name].next_offset, state.oldest)
        if UNNAMED in known:
            return known[UNNAMED].next_offset
        is_restored = any(each.topic == UNNAMED for each in every)
        if state.commit and self._topic.is_named_by(state.commit) and not is_restored:
            return int(state.commit.offset)  # the database was upgraded in place
        return 0 if is_unread else state.oldest

    def _start_over(
        self, connection: Connection, partition: int, expected: int, resumed: int
    ) -> None:
        messaging.replace_checkpoint(connection, self._at(partition, resumed))
        if expected or resumed:
            gap = {"partition": partition, "expected": expected, "resumed": resumed}
            messaging.add_loss(connection, self._topic.name, **gap)
            log.error("Kafka has lost scans", topic=self._topic.name, **gap)

    def _stored(self) -> dict[int, int]:
        with self._database.read() as connection:
            own = self._own(messaging.checkpoints(connection))
        return {n: each.next_offset for n, each in own.items() if each.topic_id == self._topic.id}

    def _own(self, every: Iterable[Checkpoint]) -> dict[int, Checkpoint]:
        key = self._group, self._topic.name
        return {each.partition: each for each in every if (each.consumer_group, each.topic) == key}

    def _at(self, partition: int, offset: int) -> Checkpoint:
        return Checkpoint(self._group, self._topic.name, partition, self._topic.id, offset)
