"""Marks on work in hand. One that is found again tells of a process that died at that work."""

from collections.abc import Collection

from sqlalchemy import Connection, delete

from varisource_services.store.bulk import upsert
from varisource_services.store.tables import attempts


def begin(connection: Connection, key: str) -> int:
    """Return how many earlier attempts never ended."""
    statement = upsert(connection, attempts).values(key=key, count=1)
    counting = statement.on_conflict_do_update(
        index_elements=["key"], set_={"count": attempts.c["count"] + 1}
    )
    return int(connection.execute(counting.returning(attempts.c["count"])).scalar_one()) - 1


def end(connection: Connection, keys: Collection[str]) -> None:
    connection.execute(delete(attempts).where(attempts.c.key.in_(keys)))
