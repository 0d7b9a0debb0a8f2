"""Raw surfaces, kept as their binary messages: in the blob store, or else in their rows."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from sqlalchemy import Connection, select

from varisource.scans import Scan
from varisource_schemas import view_arrays, wire
from varisource_schemas.blobs import BlobAddress, BlobError
from varisource_schemas.views import View
from varisource_services.errors import LostScanError, RemovedScanError, UnavailableError
from varisource_services.store.bulk import insert_all
from varisource_services.store.database import Database
from varisource_services.store.paging import among
from varisource_services.store.tables import scans, surfaces

BLOB_FROM_BYTES = 16 * 2**10  # a smaller message costs less in its row than as a file


@dataclass(frozen=True, slots=True)
class KeptSurface:
    views: int
    size: int  # of its arrays, in bytes
    place: BlobAddress | bytes


class StoredViews(Sequence[View]):
    """Read at each use and never held, so that a baseline need not fit in memory.

    Reading may raise `UnavailableError` or `LostScanError`.
    """

    def __init__(self, count: int, read: Callable[[], tuple[View, ...]]) -> None:
        self._count, self._read = count, read

    def __len__(self) -> int:
        return self._count

    def __getitem__(self, at: Any) -> Any:
        return self._read()[at]

    def __iter__(self) -> Iterator[View]:
        return iter(self._read())


def keep(database: Database, stream: str, scan: wire.ReceivedSurface) -> KeptSurface:
    """Write its blob, which must come before its row. With no store, the row takes it all."""
    blobs, message = database.blobs, scan.message
    place = blobs.put(stream, message) if blobs and len(message) >= BLOB_FROM_BYTES else message
    return KeptSurface(len(scan.views), view_arrays.nbytes(scan.views), place)


def add(connection: Connection, stream_id: int, by_sequence: Mapping[int, KeptSurface]) -> None:
    rows = []
    for sequence, kept in by_sequence.items():
        at = kept.place
        place = (None, None, at) if isinstance(at, bytes) else (at.key, at.sha256, None)
        rows.append((stream_id, sequence, kept.views, kept.size, *place))
    insert_all(connection, surfaces, surfaces.c.keys(), rows)


def load(
    database: Database, connection: Connection, stream_id: int, sequences: Collection[int]
) -> dict[int, Scan]:
    """In order, without tags, and with `StoredViews`."""
    rows = connection.execute(
        select(*surfaces.c["sequence", "views"], scans.c.part_id, scans.c.measured_at)
        .join_from(surfaces, scans)
        .where(surfaces.c.stream_id == stream_id, among(surfaces.c.sequence, sequences))
        .order_by(surfaces.c.sequence)
    )
    found = {}
    for row in rows:
        views = StoredViews(row.views, partial(_read_views, database, stream_id, row.sequence))
        found[row.sequence] = Scan(part_id=row.part_id, measured_at=row.measured_at, views=views)
    return found


def has_blobs(connection: Connection, stream_id: int) -> bool:
    query = select(surfaces.c.sequence).where(
        surfaces.c.stream_id == stream_id, surfaces.c.blob_key.is_not(None)
    )
    return connection.scalar(query.limit(1)) is not None


def in_memory(scan: Scan) -> Scan:
    return replace(scan, views=tuple(scan.views))


def read_message(database: Database, stream_id: int, sequence: int) -> bytes:
    query = select(surfaces).where(
        surfaces.c.stream_id == stream_id, surfaces.c.sequence == sequence
    )
    with database.read() as connection:
        row = connection.execute(query).first()
    if row is None:
        raise RemovedScanError(sequence)
    if row.blob_key is None:
        return bytes(row.message)
    if database.blobs is None:
        raise UnavailableError(
            f"Scan {sequence} is in the blob store, and this service has none. "
            "Give every service the same VARISOURCE_BLOB_URL."
        )
    try:
        return database.blobs.get(BlobAddress(key=row.blob_key, sha256=row.blob_sha256))
    except BlobError as error:
        raise LostScanError(
            f"The blob of scan {sequence}, {row.blob_key}, {error}. Restore it from a backup."
        ) from None


def _read_views(database: Database, stream_id: int, sequence: int) -> tuple[View, ...]:
    scan = wire.decode(read_message(database, stream_id, sequence))
    assert isinstance(scan, wire.ReceivedSurface)
    return scan.views
