"""The blob store, as the one that belongs to this database.

The database and the store hold the same random identity. A service with another store, or with
an empty folder where a share should be mounted, waits instead of writing where nobody will look.
"""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from functools import partial
from pathlib import PurePosixPath
from typing import Any
from uuid import uuid4

from sqlalchemy import select

from varisource_schemas.blobs import BlobAddress, BlobError, BlobStore, StoreAwayError
from varisource_schemas.streams import STREAM_NAME_PATTERN
from varisource_services.errors import ServiceError, UnavailableError
from varisource_services.store.queries import Transaction, upsert
from varisource_services.store.tables import blob_store, now

# As `BlobAddress.of` names them.
_STREAM = re.compile(STREAM_NAME_PATTERN)
_SHARD = re.compile(r"[0-9a-f]{2}")
_BLOB = re.compile(r"[0-9a-f]{64}\.vsb")
_OUT_OF_REACH = FileNotFoundError, PermissionError  # a line may have written as another user


class Blobs:
    """Any call may raise `UnavailableError`. Make none inside a writing transaction."""

    def __init__(self, url: str, read: Transaction, write: Transaction) -> None:
        try:
            self._store = BlobStore(url)
        except ValueError as error:
            raise ServiceError(str(error)) from None
        self.url, self._read, self._write = self._store.url, read, write
        self._identity: str | None = None

    def set_up(self) -> None:
        """Tie the store to the database, unless one is."""
        if self._identity:
            return
        with self._read() as connection:
            self._identity = connection.scalar(select(blob_store.c.identity))
        if self._identity is None:
            with _outages(), self._write() as connection:
                found = self._store.identity()
                identity = found or uuid4().hex
                row = upsert(connection, blob_store).values(id=1, identity=identity)
                first = connection.scalar(row.on_conflict_do_nothing().returning(blob_store.c.id))
                if first and not found:
                    self._store.set_identity(identity)
            self.set_up()

    def put(self, stream: str, content: bytes) -> BlobAddress:
        """Return once it is durable."""
        with _outages():
            self._check_identity()
            return self._store.put(stream, content)

    def get(self, address: BlobAddress) -> bytes:
        """Raises `BlobError` only if this is the right store."""
        with _outages():
            try:
                return self._store.get(address)
            except BlobError:
                self._check_identity()
                raise

    def remove(self, addresses: Iterable[BlobAddress]) -> None:
        with _outages():
            self._check_identity()
            for address in addresses:
                self._store.remove(address)

    def removals(self, stream: str) -> list[Callable[[], None]]:
        """Steps that together remove a stream's blobs, also those that no row names.

        The store may be a share with other uses, so only what varisource has named is touched.
        """
        system, root = self._file_system()
        folder = f"{root}/{stream}"
        shards = _entries(system, folder, "directory", _SHARD)
        steps = [partial(_clear, system, shard) for shard in shards]
        return [*steps, partial(_drop_if_empty, system, folder)] if steps else []

    def written_before(self, time: datetime) -> Iterator[list[BlobAddress]]:
        """Those that varisource has named, a folder at a time."""
        system, root = self._file_system()
        for folder in _entries(system, root, "directory", _STREAM):
            for shard in _entries(system, folder, "directory", _SHARD):
                files = _entries(system, shard, "file", _BLOB)
                old = [PurePosixPath(path) for path in files if _written(files[path]) < time]
                yield [BlobAddress(key="/".join(p.parts[-3:]), sha256=p.stem) for p in old]

    def remove_unless_rewritten(self, addresses: Iterable[BlobAddress], since: datetime) -> int:
        """Return how many went. A scan that is sent again gets its blob again, before its row."""
        (system, root), removed = self._file_system(), 0
        for path in (f"{root}/{address.key}" for address in addresses):
            with _failures(), suppress(*_OUT_OF_REACH):
                if _written(system.info(path)) < since:
                    system.rm_file(path)
                    removed += 1
        return removed

    def _file_system(self) -> tuple[Any, str]:
        from fsspec import filesystem, url_to_fs

        with _outages():
            self._check_identity()
        if "://" not in self.url:
            return filesystem("file"), os.path.realpath(self.url)
        system, root = url_to_fs(self.url, use_listings_cache=False)
        return system, root.rstrip("/")

    def _check_identity(self) -> None:
        self.set_up()
        if self._store.identity() != self._identity:
            raise StoreAwayError(
                "it is not the one that this database's scans are in, or its bucket refuses this "
                "user. Give every service the same VARISOURCE_BLOB_URL, mounted and readable"
            )


def _entries(system: Any, folder: str, kind: str, named: re.Pattern[str]) -> dict[str, Any]:
    """Their details, by path. A symbolic link is never followed."""
    with _failures(), suppress(*_OUT_OF_REACH):
        found = [] if system.info(folder).get("islink") else system.ls(folder, detail=True)
        plain = {e["name"]: e for e in found if e["type"] == kind and not e.get("islink")}
        return {path: e for path, e in plain.items() if named.fullmatch(PurePosixPath(path).name)}
    return {}


def _written(details: Mapping[str, Any]) -> datetime:
    """As a folder or a bucket tells it. Where neither does, it counts as new."""
    time: float | datetime = details.get("mtime") or details.get("LastModified") or now()
    return time if isinstance(time, datetime) else datetime.fromtimestamp(time, UTC)


def _clear(system: Any, folder: str) -> None:
    for path in _entries(system, folder, "file", _BLOB):
        with _failures(), suppress(*_OUT_OF_REACH):
            system.rm_file(path)
    _drop_if_empty(system, folder)


def _drop_if_empty(system: Any, folder: str) -> None:
    with suppress(OSError):
        system.rmdir(folder)


@contextmanager
def _failures() -> Iterator[None]:
    try:
        yield
    except Exception as error:  # each of fsspec's back ends has errors of its own
        cause = getattr(error, "strerror", None) or type(error).__name__
        raise UnavailableError(str(StoreAwayError(cause))) from error


@contextmanager
def _outages() -> Iterator[None]:
    try:
        yield
    except StoreAwayError as error:
        raise UnavailableError(str(error)) from error
