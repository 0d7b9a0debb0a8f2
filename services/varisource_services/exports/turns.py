"""Exports give way to scans: they read one at a time, and rest the more, the more scans come."""

import threading
import time
from collections.abc import Iterable, Iterator

from varisource_services.store import streams
from varisource_services.store.database import Database

REST_SECONDS_PER_SCAN = 0.002  # a few times what storing one takes
MOST_REST = 2  # times the work, so that an export ends however busy the plant is
LONGEST_REST_SECONDS = 1.0  # the work includes any wait for a slow client

turn = threading.Lock()
_rested = 0.0  # seconds, by all exports: one's rest must not count as another's work


def giving_way(database: Database, spans: Iterable[range]) -> Iterator[range]:
    """After the caller's work on each, every export rests."""
    global _rested
    for span in spans:
        began, before = time.monotonic() - _rested, _total_scans(database)
        yield span
        owed = max(_total_scans(database) - before, 0) * REST_SECONDS_PER_SCAN
        with turn:
            worked = max(time.monotonic() - _rested - began, 0)
            time.sleep(rest := min(owed, MOST_REST * worked, LONGEST_REST_SECONDS))
            _rested += rest


def _total_scans(database: Database) -> int:
    with database.read() as connection:
        return streams.total_scans(connection)
