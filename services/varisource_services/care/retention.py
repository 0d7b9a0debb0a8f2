"""Removes raw scans some days after they arrived, a few in each transaction."""

import threading
import time
from collections.abc import Callable
from datetime import datetime, timedelta
from functools import partial

import structlog

from varisource_services.store import backup_lock, expiry, streams
from varisource_services.store.clock import clock
from varisource_services.store.database import Database

log = structlog.get_logger()


class Retention:
    """Any number can share a database, and an idle one takes no write lock."""

    def __init__(self, database: Database, days: int, stopping: threading.Event) -> None:
        self._database, self._kept_for, self._stopping = database, timedelta(days), stopping

    def sweep(self) -> None:
        with self._database.read() as connection:
            before = clock(connection) - self._kept_for
            names = expiry.stream_names(connection)
        for name in names:
            if removed := self._repeat(partial(self._remove_scans, name, before)):
                log.info("raw scans removed", stream=name, scans=removed, days=self._kept_for.days)
        for name in names:
            self._repeat(partial(self._remove_blobs, name))

    def _repeat(self, step: Callable[[], int | None]) -> int:
        """A step returns how many it removed, or None when nothing is left to do."""
        total = 0
        while not self._stopping.is_set():
            began = time.monotonic()
            if (count := step()) is None:
                break
            total += count
            # SQLite has no queue for its one lock, so others get as long a turn.
            self._stopping.wait(time.monotonic() - began)
        return total

    def _remove_scans(self, name: str, before: datetime) -> int | None:
        with self._database.read() as connection:
            stream = streams.find(connection, name)
            if not (stream and expiry.due(connection, stream, before)):
                return None
        with self._database.write() as connection:
            stream = streams.find(connection, name, lock=True)
            if stream and (span := expiry.due(connection, stream, before)):
                return expiry.remove(connection, stream, span)
        return None

    def _remove_blobs(self, name: str) -> int | None:
        with self._database.read() as connection:
            stream = streams.find(connection, name)
            spent = expiry.spent(connection, stream.id) if stream else {}
        blobs = self._database.blobs
        # The lock is looked at second: a backup that starts later can't see these blobs' scans.
        if not (stream and spent and blobs) or backup_lock.is_held(self._database):
            return None
        blobs.remove([address for address in spent.values() if address])
        with self._database.write() as connection:
            expiry.forget_spent(connection, stream.id, max(spent))
        return len(spent)
