"""Messages that the service has not stored yet, on the line PC's disk."""

import hashlib
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from varisource_schemas.client.errors import ClientError
from varisource_schemas.client.over_http import BATCH_BYTES
from varisource_schemas.files import replace_whole

_PAGE_BYTES = 4096
_BATCH_MESSAGES = 100  # a new scan may have to wait for one batch

# The exclusive lock keeps a second bridge out, and ends with the process.
_TABLES = f"""
PRAGMA locking_mode = EXCLUSIVE;
PRAGMA page_size = {_PAGE_BYTES};
PRAGMA journal_mode = WAL;
PRAGMA synchronous = FULL;
CREATE TABLE IF NOT EXISTS messages (number INTEGER PRIMARY KEY AUTOINCREMENT, message BLOB);
CREATE TABLE IF NOT EXISTS latest (id INTEGER PRIMARY KEY, fingerprint BLOB);
"""


class Spool:
    """First in, first out, and safe for threads. A failure is a `ClientError`."""

    def __init__(self, folder: Path, stream: str, megabytes: int) -> None:
        self.path = folder / f"{stream}.db"
        self._lock = threading.Lock()
        with self._explaining():
            folder.mkdir(parents=True, exist_ok=True)
            self._db = sqlite3.connect(self.path, timeout=1, check_same_thread=False)
            self._db.executescript(_TABLES)
            self._db.execute(f"PRAGMA max_page_count = {megabytes * 2**20 // _PAGE_BYTES}")
            self.count: int = self._db.execute("SELECT count(*) FROM messages").fetchone()[0]

    def close(self) -> None:
        with self._lock:
            self._db.close()

    def add(self, message: bytes, fingerprint: bytes | None = None) -> int:
        """Its number, once it is on the disk."""
        with self._lock, self._explaining():
            with self._db:
                added = self._db.execute("INSERT INTO messages (message) VALUES (?)", [message])
                if fingerprint:
                    self._db.execute("REPLACE INTO latest VALUES (1, ?)", [fingerprint])
            self.count += 1
        return added.lastrowid or 0

    def was_latest(self, fingerprint: bytes) -> bool:
        """Whether the last message that was added had it, even if that one has left."""
        with self._lock, self._explaining():
            return (fingerprint,) in self._db.execute("SELECT fingerprint FROM latest").fetchall()

    def oldest(self) -> dict[int, bytes]:
        """About one request's worth, by number."""
        batch, size = {}, 0
        query = "SELECT number, message FROM messages ORDER BY number LIMIT ?"
        with (
            self._lock,
            self._explaining(),
            closing(self._db.execute(query, [_BATCH_MESSAGES])) as rows,
        ):
            for number, message in rows:
                batch[number] = message
                if (size := size + len(message)) >= BATCH_BYTES:
                    break
        return batch

    def remove_through(self, number: int) -> None:
        with self._lock, self._explaining():
            with self._db:
                removed = self._db.execute("DELETE FROM messages WHERE number <= ?", [number])
            self.count -= removed.rowcount

    def set_aside(self, message: bytes) -> Path:
        """Keep one that the service will never take, as a file for a person to look at."""
        name = f"{self.path.stem}-{hashlib.sha256(message).hexdigest()[:16]}.refused"
        with self._explaining():
            replace_whole(path := self.path.with_name(name), message)
        return path

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, OSError) as error:
            code = getattr(error, "sqlite_errorcode", None)
            cause = f"can't be kept: {error}. Mend that, or name another folder as spool"
            if code == sqlite3.SQLITE_BUSY:
                cause = "is in use. Stop the other bridge of this stream"
            elif code == sqlite3.SQLITE_FULL:
                cause = "is full, so no scan is taken. Free the disk, or raise spool_megabytes"
            raise ClientError(f"The spool {self.path} {cause}.", temporary=True) from error
