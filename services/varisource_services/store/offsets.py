"""How far Kafka's partitions are stored in this database."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass

from sqlalchemy import Connection, Update, case, select, update

from varisource_services.store.bulk import upsert
from varisource_services.store.tables import offsets, scans

UNNAMED = ""  # the topic of the checkpoints that came with a backup of release 0.1.0


@dataclass(frozen=True)
class Checkpoint:
    """Each message before `next_offset` is stored, rejected or reported as lost."""

    consumer_group: str
    topic: str
    partition: int
    topic_id: str
    next_offset: int


def load(connection: Connection) -> list[Checkpoint]:
    rows = connection.execute(select(offsets).order_by(*offsets.c["partition", "next_offset"]))
    return [Checkpoint(**row) for row in rows.mappings()]


def add(connection: Connection, checkpoint: Checkpoint) -> None:
    """Unless its partition has one."""
    connection.execute(upsert(connection, offsets).on_conflict_do_nothing(), asdict(checkpoint))


def replace(connection: Connection, checkpoint: Checkpoint) -> None:
    connection.execute(_update(checkpoint).values(asdict(checkpoint)))


def advance(connection: Connection, checkpoint: Checkpoint, since: int) -> bool:
    """False if the database lacks messages before `since`. It never moves one back."""
    stored, new = offsets.c.next_offset, checkpoint.next_offset
    unbroken = offsets.c.topic_id == checkpoint.topic_id, stored >= since
    statement = _update(checkpoint).where(*unbroken)
    later = case((stored > new, stored), else_=new)
    return bool(connection.execute(statement.values(next_offset=later)).rowcount)


def add_unnamed(connection: Connection, topic_id: str, by_partition: Mapping[int, int]) -> None:
    """For a backup that is older than this table. Even with no offsets it leaves a row, which
    tells the restored database from one that was upgraded in place."""
    for partition, offset in (by_partition or {-1: 0}).items():
        add(connection, Checkpoint("", UNNAMED, partition, topic_id, offset))


def any_scan_is_stored(connection: Connection) -> bool:
    return connection.scalar(select(scans.c.sequence).limit(1)) is not None


def _update(checkpoint: Checkpoint) -> Update:
    return update(offsets).where(
        *(key == getattr(checkpoint, key.name) for key in offsets.primary_key)
    )
