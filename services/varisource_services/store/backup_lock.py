"""Held by each backup, so that retention leaves the blobs that it has yet to copy.

The database or the system drops it when its process ends.
"""

import fcntl
from collections.abc import Iterator
from contextlib import contextmanager

from sqlalchemy import func, select

from varisource_services.store import copying, file_locks
from varisource_services.store.database import Database

_KEY = 0x76617262


@contextmanager
def held(database: Database) -> Iterator[None]:
    if database.on_sqlite:
        with file_locks.opened(f"{database}-backup.lock") as file:
            fcntl.flock(file, fcntl.LOCK_SH)
            yield
        return
    with database.read() as connection:  # a pooler keeps only a transaction's locks
        copying.allow_pauses(connection)
        connection.execute(select(func.pg_advisory_xact_lock_shared(_KEY)))
        yield


def is_held(database: Database) -> bool:
    if database.on_sqlite:
        with file_locks.opened(f"{database}-backup.lock") as file:
            return not file_locks.take(file)
    with database.read() as connection:
        return not connection.scalar(select(func.pg_try_advisory_xact_lock(_KEY)))
