"""The state of the Kafka door: checkpoints, lost offsets, messages in hand, unsent results."""

from collections.abc import Collection, Mapping
from dataclasses import asdict, dataclass

from sqlalchemy import Connection, Update, case, delete, func, select, update

from varisource_schemas.base import Page
from varisource_schemas.rejections import Loss
from varisource_services.store.queries import Window, upsert
from varisource_services.store.tables import attempts, losses, offsets, outbox, scans, streams

UNNAMED = ""  # the topic of the checkpoints that came with a backup of release 0.1.0


@dataclass(frozen=True)
class Checkpoint:
    """Each message before `next_offset` is stored, rejected or reported as lost."""

    consumer_group: str
    topic: str
    partition: int
    topic_id: str
    next_offset: int


def checkpoints(connection: Connection) -> list[Checkpoint]:
    rows = connection.execute(select(offsets).order_by(*offsets.c["partition", "next_offset"]))
    return [Checkpoint(**row) for row in rows.mappings()]


def add_checkpoint(connection: Connection, checkpoint: Checkpoint) -> None:
    """Unless its partition has one."""
    connection.execute(upsert(connection, offsets).on_conflict_do_nothing(), asdict(checkpoint))


def replace_checkpoint(connection: Connection, checkpoint: Checkpoint) -> None:
    connection.execute(_update(checkpoint).values(asdict(checkpoint)))


def advance_checkpoint(connection: Connection, checkpoint: Checkpoint, since: int) -> bool:
    """False if the database lacks messages before `since`. It never moves one back."""
    stored, new = offsets.c.next_offset, checkpoint.next_offset
    unbroken = offsets.c.topic_id == checkpoint.topic_id, stored >= since
    statement = _update(checkpoint).where(*unbroken)
    later = case((stored > new, stored), else_=new)
    return bool(connection.execute(statement.values(next_offset=later)).rowcount)


def add_unnamed_checkpoints(
    connection: Connection, topic_id: str, by_partition: Mapping[int, int]
) -> None:
    """For a backup that is older than this table. Even with no offsets it leaves a row, which
    tells the restored database from one that was upgraded in place."""
    for partition, offset in (by_partition or {-1: 0}).items():
        add_checkpoint(connection, Checkpoint("", UNNAMED, partition, topic_id, offset))


def any_scan_is_stored(connection: Connection) -> bool:
    return connection.scalar(select(scans.c.sequence).limit(1)) is not None


def add_loss(
    connection: Connection, topic: str, partition: int, expected: int, resumed: int
) -> None:
    """A worker that dies before it commits finds the same gap again, perhaps wider."""
    gap = {"topic": topic, "partition": partition, "expected_offset": expected}
    statement = upsert(connection, losses).values(**gap, resumed_offset=resumed)
    connection.execute(
        statement.on_conflict_do_update(index_elements=list(gap), set_={"resumed_offset": resumed})
    )


def page_of_losses(connection: Connection, window: Window) -> Page[Loss]:
    return window.page(connection, select(losses), losses.c.id, Loss.model_validate)


def count_losses(connection: Connection) -> tuple[int, int]:
    """The number of gaps, and of the offsets that are known to lie in them."""
    width = losses.c.resumed_offset - losses.c.expected_offset
    gaps, offsets = connection.execute(
        select(func.count(), func.sum(width).filter(width > 0))
    ).one()
    return gaps, int(offsets or 0)


def begin_attempt(connection: Connection, key: str) -> int:
    """Return how many earlier attempts never ended."""
    statement = upsert(connection, attempts).values(key=key, count=1)
    counting = statement.on_conflict_do_update(
        index_elements=["key"], set_={"count": attempts.c["count"] + 1}
    )
    return int(connection.execute(counting.returning(attempts.c["count"])).scalar_one()) - 1


def end_attempts(connection: Connection, keys: Collection[str]) -> None:
    connection.execute(delete(attempts).where(attempts.c.key.in_(keys)))


def count_results(connection: Connection) -> dict[str, int]:
    size = func.sum(outbox.c.last_sequence - outbox.c.first_sequence + 1)
    query = select(streams.c.name, size).join_from(outbox, streams).group_by(streams.c.name)
    return {name: int(count) for name, count in connection.execute(query)}


def _update(checkpoint: Checkpoint) -> Update:
    return update(offsets).where(
        *(key == getattr(checkpoint, key.name) for key in offsets.primary_key)
    )
