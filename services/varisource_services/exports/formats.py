"""CSV and Parquet. A file that an error cuts short is left in a state that readers refuse."""

import csv
import io
from collections.abc import Iterable, Iterator
from datetime import datetime

import pyarrow as pa
import pyarrow.parquet as pq

from varisource.report.score_table import spreadsheet_text
from varisource_services.exports.table import PartTable

# The quote is never closed, so that a program stops here and a person sees why.
BROKEN_OFF = b'"ERROR: the export broke off here, so this file is incomplete. Export it again.'
_ROW_GROUP_BYTES = 8 * 2**20
_ARROW_TYPES = {
    str: pa.string(),
    int: pa.int64(),
    float: pa.float64(),
    bool: pa.bool_(),
    datetime: pa.timestamp("us", "UTC"),
}


def as_csv(table: PartTable) -> Iterator[bytes]:
    return csv_of(table.columns, table.pieces())


def csv_of(columns: Iterable[str], pieces: Iterable[Iterable[Iterable[object]]]) -> Iterator[bytes]:
    yield _csv_lines([columns])
    try:
        for rows in pieces:
            yield _csv_lines(rows)
    except Exception:
        yield BROKEN_OFF
        raise


def as_parquet(table: PartTable) -> Iterator[bytes]:
    """Only a whole file gets the footer, without which it can't be opened."""
    schema = pa.schema({name: _ARROW_TYPES[kind] for name, kind in table.columns.items()})
    sink = io.BytesIO()
    with pq.ParquetWriter(sink, schema) as writer:
        group, size = [], 0
        for rows in table.pieces():
            group.append(pa.record_batch(list(zip(*rows, strict=True)), schema=schema))
            size += group[-1].nbytes
            if size >= _ROW_GROUP_BYTES:
                writer.write_table(pa.Table.from_batches(group))
                group, size = [], 0
                yield _drain(sink)
        writer.write_table(pa.Table.from_batches(group, schema))
    yield _drain(sink)


def _csv_lines(rows: Iterable[Iterable[object]]) -> bytes:
    text = io.StringIO()
    csv.writer(text).writerows(map(_csv_cell, row) for row in rows)
    return text.getvalue().encode()


def _csv_cell(value: object) -> object:
    if isinstance(value, datetime):
        return value.isoformat(timespec="microseconds")  # readers expect one format all through
    return spreadsheet_text(value)


def _drain(sink: io.BytesIO) -> bytes:
    """The writer counts its own position, so the sink may start again."""
    written = sink.getvalue()
    sink.seek(0)
    sink.truncate()
    return written
