"""A stream's raw scans, of either kind."""

from collections.abc import Iterator, Sequence
from itertools import accumulate

from sqlalchemy import Connection, Table, func, select

from varisource.scans import Scan
from varisource_services.errors import RemovedScanError
from varisource_services.store import scans, surfaces, tables
from varisource_services.store.database import Database
from varisource_services.store.paging import among
from varisource_services.store.streams import StreamState

_SURFACES_PER_QUERY = 1000
_SMALL_GAP = 8  # reading past so few scans is quicker than another query
_LONGEST_READ = 1000


def table_of(stream: StreamState) -> Table:
    return tables.surfaces if stream.settings.kind == "surface" else tables.measurements


def load(
    database: Database, connection: Connection, stream: StreamState, sequences: Sequence[int]
) -> dict[int, Scan]:
    """`sequences` ascend, and so does the result, which lacks those that retention has removed.

    A surface's readings are read when used.
    """
    if stream.settings.kind == "profile":
        return _load_profiles(connection, stream.id, sequences)
    found: dict[int, Scan] = {}
    for start in range(0, len(sequences), _SURFACES_PER_QUERY):
        some = sequences[start : start + _SURFACES_PER_QUERY]
        found |= surfaces.load(database, connection, stream.id, some)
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
    on_surfaces = stream.settings.kind == "surface"
    rows = table_of(stream).c
    size = rows.size if on_surfaces else func.length(rows.z) + func.coalesce(func.length(rows.x), 0)
    query = select(size).where(rows.stream_id == stream.id, among(rows.sequence, sequences))
    totals = accumulate(connection.scalars(query.order_by(rows.sequence)))
    return sequences[: max(1, sum(total <= most_bytes for total in totals))]


def _load_profiles(
    connection: Connection, stream_id: int, sequences: Sequence[int]
) -> dict[int, Scan]:
    wanted = set(sequences)
    return {
        sequence: scan
        for first, last in _reads(sequences)
        for sequence, scan in scans.load(connection, stream_id, first, last).items()
        if sequence in wanted
    }


def _reads(sequences: Sequence[int]) -> Iterator[tuple[int, int]]:
    """The first and last of each span that one query reads."""
    start = 0
    for end, sequence in enumerate(sequences, start=1):
        ends_here = end == len(sequences) or sequences[end] - sequence > _SMALL_GAP + 1
        if ends_here or sequence - sequences[start] >= _LONGEST_READ:
            yield sequences[start], sequence
            start = end
