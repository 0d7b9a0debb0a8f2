"""Remembers what was sent, so that a restart need not send it all again.

Nothing depends on it: a scan has the same identity whenever it is read.
"""

import os
import sqlite3
from collections.abc import Collection, Iterable
from pathlib import Path

from varisource_services.sending.folder import Version

_TABLES = """
PRAGMA journal_mode = WAL;
PRAGMA synchronous = NORMAL;
CREATE TABLE IF NOT EXISTS finished (
    route TEXT, file BLOB, version TEXT, PRIMARY KEY (route, file)
) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS sent (
    route TEXT, file BLOB, fingerprint BLOB, PRIMARY KEY (route, file, fingerprint)
) WITHOUT ROWID;
"""


class Ledger:
    """`route` stands for the folder and the destination: what went one way is new to another."""

    def __init__(self, path: Path, route: str) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        self._db, self._route = sqlite3.connect(path), route
        self._db.executescript(_TABLES)
        rows = self._db.execute("SELECT file, version FROM finished WHERE route = ?", [route])
        self._finished: dict[Path, str] = {Path(os.fsdecode(f)): version for f, version in rows}

    def close(self) -> None:
        self._db.close()

    def is_finished(self, name: Path, version: Version) -> bool:
        return self._finished.get(name) == str(tuple(version))

    def sent(self, name: Path) -> set[bytes]:
        query = "SELECT fingerprint FROM sent WHERE route = ? AND file = ?"
        return {fingerprint for (fingerprint,) in self._db.execute(query, self._key(name))}

    def add(self, name: Path, fingerprints: Iterable[bytes]) -> None:
        rows = [(*self._key(name), each) for each in fingerprints]
        with self._db:
            self._db.executemany("INSERT OR IGNORE INTO sent VALUES (?, ?, ?)", rows)

    def finish(self, name: Path, version: Version, fingerprints: Collection[bytes]) -> None:
        """All of this version is sent. Scans that are no longer in the file are forgotten."""
        key, text = self._key(name), str(tuple(version))
        gone = [(*key, each) for each in self.sent(name).difference(fingerprints)]
        with self._db:
            query = "DELETE FROM sent WHERE route = ? AND file = ? AND fingerprint = ?"
            self._db.executemany(query, gone)
            self._db.execute("INSERT OR REPLACE INTO finished VALUES (?, ?, ?)", [*key, text])
        self._finished[name] = text

    def keep_only(self, names: Collection[Path]) -> None:
        with self._db:
            for name in [name for name in self._finished if name not in names]:
                key = self._key(name)
                self._db.execute("DELETE FROM sent WHERE route = ? AND file = ?", key)
                self._db.execute("DELETE FROM finished WHERE route = ? AND file = ?", key)
                del self._finished[name]

    def _key(self, name: Path) -> tuple[str, bytes]:
        return self._route, os.fsencode(name)
