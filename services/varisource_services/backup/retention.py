"""Removes what has been kept long enough, a little in each transaction."""

import threading
import time
from collections.abc import Callable
from datetime import datetime, timedelta
from functools import partial

import structlog

from varisource_services.store import backups, rejections, removal, streams
from varisource_services.store.blobs import Blobs
from varisource_services.store.database import Database
from varisource_services.store.queries import clock
from varisource_services.store.rejections import RejectionFilter

# Well past the week for which Kafka usually keeps a message that may yet refer to a blob.
LEFTOVERS_KEPT = timedelta(days=30)

log = structlog.get_logger()


class Retention:
    """Any number can share a database, and an idle one takes no write lock."""

    def __init__(self, database: Database, days: int | None, stopping: threading.Event) -> None:
        self._database, self._days, self._stopping = database, days, stopping

    def sweep(self) -> None:
        """Raw scans, if they have a time to live."""
        if not self._days:
            return
        with self._database.read() as connection:
            before = clock(connection) - timedelta(self._days)
            names = sorted(streams.names(connection))
        for name in names:
            if removed := self._repeat(partial(self._remove_scans, name, before)):
                log.info("raw scans removed", stream=name, scans=removed, days=self._days)
        for name in names:
            self._repeat(partial(self._remove_blobs, name))

    def tidy(self) -> None:
        """Rejections that have since been stored as scans, and blobs that nothing refers to."""
        with self._database.read() as connection:
            before = clock(connection) - LEFTOVERS_KEPT
        self._repeat(partial(self._remove_rejections, before))
        if blobs := self._database.blobs:
            self._remove_orphans(blobs, before)

    def _remove_rejections(self, before: datetime) -> int | None:
        with self._database.read() as connection:
            ids = rejections.stored_since(connection, before)
        if not ids:
            return None
        with self._database.write() as connection:
            return rejections.remove(connection, RejectionFilter(ids=ids, open=False))

    def _remove_orphans(self, blobs: Blobs, before: datetime) -> None:
        # Rejections come first: one that is replayed meanwhile has its scan by the second look.
        with self._database.read() as connection:
            rejected = {address.sha256.lower() for address in rejections.referred_blobs(connection)}
        for old in blobs.written_before(before):
            with self._database.read() as connection:
                used = removal.blobs_in_use(connection, [address.sha256 for address in old])
            orphans = [
                each for each in old if each.sha256 not in used and each.sha256 not in rejected
            ]
            if self._stopping.is_set() or (orphans and backups.is_under_way(self._database)):
                return
            if removed := blobs.remove_unless_rewritten(orphans, before):
                log.info("blobs that no scan has were removed", blobs=removed)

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
            if not (stream and removal.expired(connection, stream, before)):
                return None
        with self._database.write() as connection:
            stream = streams.find(connection, name, lock=True)
            if stream and (span := removal.expired(connection, stream, before)):
                return removal.remove_expired(connection, stream, span)
        return None

    def _remove_blobs(self, name: str) -> int | None:
        with self._database.read() as connection:
            stream = streams.find(connection, name)
            spent = removal.spent_blobs_of(connection, stream.id) if stream else {}
        blobs = self._database.blobs
        # The lock is looked at second: a backup that starts later can't see these blobs' scans.
        if not (stream and spent and blobs) or backups.is_under_way(self._database):
            return None
        blobs.remove([address for address in spent.values() if address])
        with self._database.write() as connection:
            removal.forget_spent(connection, stream.id, max(spent))
        return len(spent)
