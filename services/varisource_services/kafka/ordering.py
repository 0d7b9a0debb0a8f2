"""A stream's order, where its producers disagree on its partition."""

import heapq
from collections import Counter
from collections.abc import Collection, Sequence
from operator import attrgetter

import structlog
from kafka.consumer.fetcher import ConsumerRecord
from kafka.partitioner.default import murmur2

log = structlog.get_logger()


def partition_of(key: bytes, partitions: int) -> int:
    """As Java's and kafka-python's producers choose it. librdkafka's takes a CRC by default."""
    return int(murmur2(key) & 0x7FFFFFFF) % partitions


class Ordering:
    def __init__(self, partitions: int) -> None:
        self._partitions = partitions
        self._warned_of: set[int] = set()

    def runs(self, batches: Collection[Sequence[ConsumerRecord]]) -> list[Sequence[ConsumerRecord]]:
        """A poll's batches, with those that share a key merged by the records' times."""
        keys = [{record.key for record in records} for records in batches]
        spread = {
            key for key, count in Counter(k for its in keys for k in its).items() if count > 1
        }
        runs: list[Sequence[ConsumerRecord]] = []
        sharing: list[Sequence[ConsumerRecord]] = []
        for records, its_keys in zip(batches, keys, strict=True):
            self._warn_of_strays(records[0].partition, its_keys)
            (sharing if its_keys & spread else runs).append(records)
        merged = list(heapq.merge(*sharing, key=attrgetter("timestamp")))
        return [*runs, merged] if merged else runs

    def _warn_of_strays(self, partition: int, keys: Collection[bytes | None]) -> None:
        if partition in self._warned_of:
            return
        if strays := [k for k in keys if k and partition_of(k, self._partitions) != partition]:
            self._warned_of.add(partition)
            log.warning(
                "a stream comes on another partition than varisource's and Java's producers give "
                "it, so its scans can lose their order if it also has one of those. With "
                "librdkafka, set partitioner=murmur2_random",
                key=strays[0][:64],
                partition=partition,
            )
