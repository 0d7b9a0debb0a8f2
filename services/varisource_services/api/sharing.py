"""One reading for all who ask at about the same time, so that many open pages cost what few do."""

import asyncio
import threading
import time
from collections.abc import Callable, Hashable
from concurrent.futures import Future, ThreadPoolExecutor

SHARE_OF_TIME = 0.2
UNRESTED_SECONDS = 2.0  # of rest that may be owed, so that one page alone never waits
LONGEST_REST_SECONDS = 2.0


class SharedReadings:
    """Nobody gets an old answer: a request only joins a reading that has yet to begin."""

    def __init__(self) -> None:
        self._reader = ThreadPoolExecutor(1, "shared readings")
        self._waiting: dict[Hashable, Future[bytes]] = {}
        self._lock = threading.Lock()
        self._rested_at = 0.0

    async def get(self, key: Hashable, read: Callable[[], bytes]) -> bytes:
        """`key` is equal where `read` gives the same. Waiting takes none of the API's threads."""
        with self._lock:
            if key not in self._waiting:
                self._waiting[key] = self._reader.submit(self._read, key, read)
            reading = self._waiting[key]
        return await asyncio.shield(asyncio.wrap_future(reading))

    def _read(self, key: Hashable, read: Callable[[], bytes]) -> bytes:
        time.sleep(max(self._rested_at - UNRESTED_SECONDS - time.monotonic(), 0))
        with self._lock:
            del self._waiting[key]
        began = time.monotonic()
        try:
            return read()
        finally:
            ended = time.monotonic()
            due = max(self._rested_at, began) + (ended - began) / SHARE_OF_TIME
            self._rested_at = min(due, ended + UNRESTED_SECONDS + LONGEST_REST_SECONDS)
