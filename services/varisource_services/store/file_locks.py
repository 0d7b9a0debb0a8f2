"""Locks beside a SQLite file, which the system drops when their process ends."""

import fcntl
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager

from varisource_services.errors import UnavailableError

_POLL_SECONDS = 0.001


@contextmanager
def opened(path: str) -> Iterator[int]:
    """Any user may open it, since root may make it in a backup. It stays empty."""
    try:
        file = os.open(path, os.O_RDONLY | os.O_CREAT, 0o644)
    except OSError as error:
        raise UnavailableError(f"{path} can't be opened: {error.strerror}.") from error
    try:
        yield file
    finally:
        os.close(file)


def take(file: int, seconds: float = 0) -> bool:
    """Return whether it could be had alone within that time."""
    deadline = time.monotonic() + seconds
    while True:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            if time.monotonic() >= deadline:
                return False
            time.sleep(_POLL_SECONDS)
        else:
            return True
