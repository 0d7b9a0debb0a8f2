"""CSV and Parquet. A file that an error cuts short is left in a state that readers refuse."""

import io
from collections.abc import Iterable, Iterator

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from varisource_services.exports.cells import cells
from varisource_services.exports.table import PartTable

# The quote is never closed, so that a program stops here and a person sees why.
BROKEN_OFF = b'"ERROR: the export broke off here, so this file is incomplete. Export it again.'
_ROW_GROUP_BYTES = 8 * 2**20


def as_csv(table: PartTable) -> Iterator[bytes]:
    return _csv(table.columns, (_lines(rows.columns) for rows in table.pieces(as_sent=True)))


def csv_of(columns: Iterable[str], pieces: Iterable[Iterable[Iterable[object]]]) -> Iterator[bytes]:
    return _csv(columns, map(_row_lines, pieces))


def as_parquet(table: PartTable) -> Iterator[bytes]:
    """Only a whole file gets the footer, without which it can't be opened."""
    schema = table.schema
    sink = io.BytesIO()
    with pq.ParquetWriter(sink, schema) as writer:
        group, size = [], 0
        for rows in table.pieces():
            group.append(rows)
            size += rows.nbytes
            if size >= _ROW_GROUP_BYTES:
                writer.write_table(pa.Table.from_batches(group, schema))
                group, size = [], 0
                yield _drain(sink)
        writer.write_table(pa.Table.from_batches(group, schema))
    yield _drain(sink)


def _csv(columns: Iterable[str], pieces: Iterable[bytes]) -> Iterator[bytes]:
    yield _row_lines([columns])
    try:
        yield from pieces
    except Exception:
        yield BROKEN_OFF
        raise


def _row_lines(rows: Iterable[Iterable[object]]) -> bytes:
    columns = [pa.array(each) for each in zip(*rows, strict=True)]
    return _lines(columns) if columns else b""


def _lines(columns: Iterable[pa.Array]) -> bytes:
    lines = pc.binary_join_element_wise(*map(cells, columns), ",", null_handling="replace")
    text = pc.binary_join(pa.ListArray.from_arrays([0, len(lines)], lines), "\r\n")
    return bytes(text[0].as_buffer()) + b"\r\n"


def _drain(sink: io.BytesIO) -> bytes:
    """The writer counts its own position, so the sink may start again."""
    written = sink.getvalue()
    sink.seek(0)
    sink.truncate()
    return written
