"""Exports give way to scans: they read one at a time, and rest the more, the more scans come."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from sqlalchemy import Connection

from varisource_services.store import streams
from varisource_services.store.database import Database

REST_SECONDS_PER_SCAN = 0.002  # a few times what storing one takes
MOST_REST = 2  # times the reading, so that an export ends however busy the plant is

_turn = threading.Lock()


@contextmanager
def turn_to_read(database: Database) -> Iterator[Connection]:
    with _turn:
        began = time.monotonic()
        with database.read() as connection:
            before = streams.total_scans(connection)
            yield connection
        with database.read() as connection:  # the first would not see them on SQLite
            arrived = max(streams.total_scans(connection) - before, 0)
        time.sleep(min(arrived * REST_SECONDS_PER_SCAN, MOST_REST * (time.monotonic() - began)))
