"""The backup file: a tar of `header.json`, the tables in chunks, the blobs and `manifest.json`.

It is written and read from start to end, with one member in memory at a time.
"""

import hashlib
import io
import tarfile
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import IO

import pyarrow as pa
from pydantic import BaseModel, ValidationError

from varisource_schemas.blobs import BlobAddress
from varisource_services.errors import ServiceError

FORMAT = 1
HEADER, MANIFEST, TABLES, BLOBS = "header.json", "manifest.json", "tables/", "blobs/"
_LARGEST_MEMBER = 2**30


class Versioned(BaseModel):
    """What the header of every format has."""

    format: int
    release: str


class Offsets(BaseModel):
    """Kafka's commits before the snapshot."""

    topic_id: str = ""
    by_partition: dict[int, int] = {}


class Header(Versioned):
    revision: str  # of the tables
    taken_at: datetime
    blob_store: str | None  # its identity
    offsets: Offsets | None = None  # only from release 0.1.0, whose tables had none
    last_ids: dict[str, int]


class Manifest(BaseModel):
    rows: dict[str, int]  # by table
    blobs: int
    lost_blobs: int  # those that the store no longer had
    sha256: dict[str, str]  # by `_Checksums`


@dataclass(frozen=True)
class Chunk:
    table: str
    rows: pa.Table


@dataclass(frozen=True)
class Blob:
    address: BlobAddress
    content: bytes


class _Checksums:
    """One for the header, each table and all the blobs, over their members' names and contents."""

    def __init__(self) -> None:
        self._running = defaultdict[str, "hashlib._Hash"](hashlib.sha256)

    def add(self, name: str, content: bytes) -> None:
        part = BLOBS if name.startswith(BLOBS) else name.rpartition("/")[0] or name
        self._running[part].update(f"{name} {len(content)}\n".encode(errors="replace"))
        self._running[part].update(content)

    def by_part(self) -> dict[str, str]:
        return {part: running.hexdigest() for part, running in self._running.items()}


class Writer:
    def __init__(self, file: IO[bytes], header: Header) -> None:
        self._file, self._time = file, int(header.taken_at.timestamp())
        self._checksums, self._rows, self._blobs = _Checksums(), Counter[str](), 0
        self._add(HEADER, header.model_dump_json(indent=1).encode())

    def add_rows(self, table: str, rows: pa.Table) -> None:
        packed, options = io.BytesIO(), pa.ipc.IpcWriteOptions(compression="zstd")
        with pa.ipc.new_file(packed, rows.schema, options=options) as file:
            file.write_table(rows)
        self._add(f"{TABLES}{table}/{self._rows[table]:012}.arrow", packed.getvalue())
        self._rows[table] += len(rows)

    def add_blob(self, address: BlobAddress, content: bytes) -> None:
        self._add(BLOBS + address.key, content)
        self._blobs += 1

    def finish(self, lost_blobs: int) -> Manifest:
        sha256 = self._checksums.by_part()
        manifest = Manifest(
            rows=self._rows, blobs=self._blobs, lost_blobs=lost_blobs, sha256=sha256
        )
        self._add(MANIFEST, manifest.model_dump_json(indent=1).encode())
        self._file.write(bytes(2 * tarfile.BLOCKSIZE))
        return manifest

    def _add(self, name: str, content: bytes) -> None:
        """Not through a TarFile, which remembers every member."""
        member = tarfile.TarInfo(name)
        member.size, member.mtime, member.mode = len(content), self._time, 0o600
        self._file.writelines((member.tobuf(), content, bytes(-len(content) % tarfile.BLOCKSIZE)))
        self._checksums.add(name, content)


def read_header(path: Path) -> Header:
    """No checksum is compared."""
    name, content = next(_members(path), ("", b""))
    try:
        found = Versioned.model_validate_json(content if name == HEADER else b"")
        if found.format > FORMAT:
            raise newer(path, found.release)
        return Header.model_validate_json(content)
    except ValidationError:
        raise _no_backup(path) from None


def check(path: Path) -> Manifest:
    """Read all of it, and raise unless it is whole."""
    *_, content = (content for name, content in _checked(path) if name == MANIFEST)
    return Manifest.model_validate_json(content)


def contents(path: Path) -> Iterator[Chunk | Blob]:
    """For a file that has passed `check`. If it has changed since, this raises at the end."""
    for name, content in _checked(path):
        try:
            if name.startswith(TABLES):
                yield Chunk(name.split("/")[1], pa.ipc.open_file(content).read_all())
            elif name.startswith(BLOBS):
                key, sha256 = name.removeprefix(BLOBS), hashlib.sha256(content).hexdigest()
                yield Blob(BlobAddress(key=key, sha256=sha256), content)
        except (pa.ArrowException, ValidationError):
            raise damaged(path, f"{name!r} can't be read") from None


def newer(path: Path, release: str) -> ServiceError:
    return ServiceError(f"{path} is from a newer release, {release}. Upgrade varisource to use it.")


def damaged(path: Path, cause: str) -> ServiceError:
    return ServiceError(f"{path} is damaged: {cause}. Copy it again, or take another backup.")


def _checked(path: Path) -> Iterator[tuple[str, bytes]]:
    checksums = _Checksums()
    for name, content in _members(path):
        if name == MANIFEST:
            try:
                stated, found = Manifest.model_validate_json(content).sha256, checksums.by_part()
            except ValidationError:
                raise damaged(path, "its manifest can't be read") from None
            if wrong := {part for part, _ in stated.items() ^ found.items()}:
                raise damaged(path, f"the checksum of {min(wrong)!r} doesn't match")
            yield name, content
            return
        checksums.add(name, content)
        yield name, content
    raise damaged(path, "it ends before its manifest")


def _members(path: Path) -> Iterator[tuple[str, bytes]]:
    begun = False
    try:
        with path.open("rb") as file, tarfile.open(fileobj=file, mode="r:") as tar:
            while member := tar.next():
                tar.members.clear()  # type: ignore[attr-defined]
                content = tar.extractfile(member) if member.isreg() else None
                if content is None or member.size > _LARGEST_MEMBER:
                    raise tarfile.ReadError
                yield member.name, content.read()
                begun = True
    except tarfile.TarError:
        raise (damaged(path, "it is cut short") if begun else _no_backup(path)) from None
    except OSError as error:
        raise ServiceError(f"{path} can't be read: {error.strerror}.") from error


def _no_backup(path: Path) -> ServiceError:
    return ServiceError(
        f"{path} is no varisource backup, or its start is damaged. If it was compressed, unpack it."
    )
