"""Offsets that Kafka dropped before any worker had read them."""

from sqlalchemy import Connection, func, select

from varisource_schemas.base import Page
from varisource_schemas.rejections import Loss
from varisource_services.store.bulk import upsert
from varisource_services.store.paging import Window
from varisource_services.store.tables import losses


def add(connection: Connection, topic: str, partition: int, expected: int, resumed: int) -> None:
    """A worker that dies before it commits finds the same gap again, perhaps wider."""
    gap = {"topic": topic, "partition": partition, "expected_offset": expected}
    statement = upsert(connection, losses).values(**gap, resumed_offset=resumed)
    connection.execute(
        statement.on_conflict_do_update(index_elements=list(gap), set_={"resumed_offset": resumed})
    )


def page(connection: Connection, window: Window) -> Page[Loss]:
    rows, cursor = window.fetch(connection, select(losses), losses.c.id)
    return Page(items=[Loss(**row) for row in rows], next=cursor)


def totals(connection: Connection) -> tuple[int, int]:
    """The number of gaps, and of the offsets that are known to lie in them."""
    width = losses.c.resumed_offset - losses.c.expected_offset
    gaps, offsets = connection.execute(
        select(func.count(), func.sum(width).filter(width > 0))
    ).one()
    return gaps, int(offsets or 0)
