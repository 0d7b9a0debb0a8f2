"""A stream's raw scans, of either kind.

A surface is kept as its binary message: in the blob store, or else in its row.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import accumulate
from typing import Any

from sqlalchemy import Connection, Row, Table, func, select

from varisource.scans import Scan
from varisource_schemas import view_arrays, wire
from varisource_schemas.blobs import BlobAddress, BlobError
from varisource_schemas.tags import TagValue
from varisource_schemas.views import View
from varisource_services.errors import LostScanError, RemovedScanError, UnavailableError
from varisource_services.store import tags
from varisource_services.store.database import Database
from varisource_services.store.packing import Packed, unpack
from varisource_services.store.queries import among, insert_all, pieces
from varisource_services.store.streams import StreamState
from varisource_services.store.tables import measurements, scans, surfaces

_SCANS_PER_QUERY = 1000
_TABLES = {"profile": measurements, "surface": surfaces}
_BYTES = {
    "profile": func.length(measurements.c.z) + func.coalesce(func.length(measurements.c.x), 0),
    "surface": surfaces.c.size,
}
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


def table_of(stream: StreamState) -> Table:
    return _TABLES[stream.settings.kind]


def load(
    database: Database, connection: Connection, stream: StreamState, sequences: Sequence[int]
) -> dict[int, Scan]:
    """`sequences` ascend, and so does the result, which lacks those that retention has removed.

    Each has its id, time and tags. A surface's readings are read when used.
    """
    table = table_of(stream)
    query = select(scans.c.part_id, scans.c.measured_at).join_from(table, scans)
    query = query.where(table.c.stream_id == stream.id).order_by(table.c.sequence)
    read: Callable[[Row[Any], Mapping[str, TagValue]], Scan] = _profile
    columns = measurements.c["sequence", "z", "x", "channels"]
    if table is surfaces:
        columns, read = surfaces.c["sequence", "views"], partial(_surface, database, stream.id)
    found: dict[int, Scan] = {}
    for some in pieces(sequences, _SCANS_PER_QUERY):
        these = among(table.c.sequence, some), among(scans.c.sequence, some)
        tagged = tags.load(connection, stream.id, some)
        rows = connection.execute(query.add_columns(*columns).where(*these))
        found |= {row.sequence: read(row, tagged[row.sequence]) for row in rows}
    return found


def load_one(
    database: Database, connection: Connection, stream: StreamState, sequence: int
) -> Scan:
    if found := load(database, connection, stream, [sequence]):
        return found[sequence]
    raise RemovedScanError(sequence)


def first_within(
    connection: Connection, stream: StreamState, sequences: Sequence[int], most_bytes: int
) -> Sequence[int]:
    """As many of the first of these ascending scans as fit in that memory, and at least one."""
    if not sequences:
        return sequences
    rows, size = table_of(stream).c, _BYTES[stream.settings.kind]
    query = select(size).where(rows.stream_id == stream.id, among(rows.sequence, sequences))
    totals = accumulate(connection.scalars(query.order_by(rows.sequence)))
    return sequences[: max(1, sum(total <= most_bytes for total in totals))]


def keep_surface(database: Database, stream: str, scan: wire.ReceivedSurface) -> KeptSurface:
    """Write its blob, which must come before its row. With no store, the row takes it all."""
    blobs, message = database.blobs, scan.message
    place = blobs.put(stream, message) if blobs and len(message) >= BLOB_FROM_BYTES else message
    return KeptSurface(len(scan.views), view_arrays.nbytes(scan.views), place)


def add_surfaces(
    connection: Connection, stream_id: int, by_sequence: Mapping[int, KeptSurface]
) -> None:
    rows = []
    for sequence, kept in by_sequence.items():
        at = kept.place
        place = (None, None, at) if isinstance(at, bytes) else (at.key, at.sha256, None)
        rows.append((stream_id, sequence, kept.views, kept.size, *place))
    insert_all(connection, surfaces, surfaces.c.keys(), rows)


def has_blobs(connection: Connection, stream_id: int) -> bool:
    query = select(surfaces.c.sequence).where(
        surfaces.c.stream_id == stream_id, surfaces.c.blob_key.is_not(None)
    )
    return connection.scalar(query.limit(1)) is not None


def in_memory(scan: Scan) -> Scan:
    return replace(scan, views=tuple(scan.views))


def unless_lost(scan: Scan) -> Scan | None:
    """As `in_memory`, or None for a surface whose blob is lost."""
    try:
        return in_memory(scan) if scan.views else scan
    except LostScanError:
        return None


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


def _profile(row: Row[Any], tagged: Mapping[str, TagValue]) -> Scan:
    z, x, channels = unpack(Packed(row.x, row.z, row.channels))
    return Scan(z, x, row.part_id, row.measured_at, tagged, channels=channels)


def _surface(
    database: Database, stream_id: int, row: Row[Any], tagged: Mapping[str, TagValue]
) -> Scan:
    views = StoredViews(row.views, partial(_read_views, database, stream_id, row.sequence))
    return Scan(part_id=row.part_id, measured_at=row.measured_at, tags=tagged, views=views)


def _read_views(database: Database, stream_id: int, sequence: int) -> tuple[View, ...]:
    scan = wire.decode(read_message(database, stream_id, sequence))
    assert isinstance(scan, wire.ReceivedSurface)
    return scan.views
