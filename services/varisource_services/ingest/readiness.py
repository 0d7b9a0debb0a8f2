"""Whether scans can be stored. A full database still answers, so reading it proves nothing."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from varisource_schemas.blobs import BlobError
from varisource_services.errors import UnavailableError
from varisource_services.store import plant
from varisource_services.store.database import Database

PROBE_BYTES = 2**20
PROBE_SECONDS = 5.0


class Readiness:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._refusal: tuple[float, str] | None = None  # when scans were last refused, and why

    @contextmanager
    def storing(self) -> Iterator[None]:
        try:
            yield
        except UnavailableError as error:
            self._refusal = time.monotonic(), str(error)
            raise
        self._refusal = None

    def check(self) -> None:
        """Raise `UnavailableError` while scans would be refused.

        A service that isn't ready gets none to try, so after a refusal it tries writing by itself.
        """
        self._database.check()
        rooms = plant.rooms(self._database)
        for store, words in ("database", "database"), ("blobs", "blob store"):
            if store in rooms and rooms[store].free < PROBE_BYTES:
                raise UnavailableError(f"The disk of the {words} is full. Make room on it.")
        if refusal := self._refusal:
            if time.monotonic() < refusal[0] + PROBE_SECONDS:
                raise UnavailableError(refusal[1])
            with self.storing():
                self._probe()

    def _probe(self) -> None:
        content = os.urandom(PROBE_BYTES)
        with self._database.write() as connection:
            plant.add_probe(connection, content)
        with self._database.write() as connection:
            plant.remove_probes(connection)
        if blobs := self._database.blobs:
            with suppress(BlobError):  # only that one folder is closed
                blobs.remove([blobs.put("probe", content)])
