"""Held by each backup, so that retention leaves the blobs that it has yet to copy.

The database or the system drops it when its process ends.
"""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager

from sqlalchemy import func, select

from varisource_services.errors import ServiceError
from varisource_services.store.database import Database

_KEY = 0x76617262


@contextmanager
def held(database: Database) -> Iterator[None]:
    if database.on_sqlite:
        with _lock_file(database) as file:
            fcntl.flock(file, fcntl.LOCK_SH)
            yield
        return
    with database.session() as connection:
        connection.execute(select(func.pg_advisory_lock_shared(_KEY)))
        yield


def is_held(database: Database) -> bool:
    if not database.on_sqlite:
        with database.read() as connection:
            return not connection.scalar(select(func.pg_try_advisory_xact_lock(_KEY)))
    with _lock_file(database) as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
    return False


@contextmanager
def _lock_file(database: Database) -> Iterator[int]:
    """Any user may open it, since root may make it in a backup. It stays empty."""
    path = f"{database}-backup.lock"
    try:
        file = os.open(path, os.O_RDONLY | os.O_CREAT, 0o644)
    except OSError as error:
        raise ServiceError(f"{path} can't be opened: {error.strerror}.") from error
    try:
        yield file
    finally:
        os.close(file)
