"""Many rows as Arrow columns.

Python's threads take turns, so a loop over a million rows would hold up every scan meanwhile.
Arrow works outside those turns.
"""

from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv
from sqlalchemy import Boolean, Connection, Double, Integer, Select, Text, cast, func, null, select

from varisource_services.store.tables import UtcTime

_TYPES = {
    Boolean: pa.bool_(),
    Integer: pa.int64(),
    Double: pa.float64(),
    UtcTime: pa.timestamp("us"),
}
_SQLITE_TYPES = {pa.bool_(): pa.int8(), pa.timestamp("us"): pa.string()}


def fetch(connection: Connection, query: Select[*tuple[Any, ...]]) -> pa.RecordBatch:
    """In no order. JSON comes as its text, and times in UTC with no zone."""
    schema = pa.schema(
        (name, next((t for kind, t in _TYPES.items() if isinstance(each.type, kind)), pa.string()))
        for name, each in query.selected_columns.items()
    )
    read = _from_sqlite if connection.dialect.name == "sqlite" else _from_postgresql
    return pa.record_batch(read(connection, query, schema), schema=schema)


def in_order_of(rows: pa.RecordBatch, sequences: pa.Array) -> pa.RecordBatch:
    """A row for each of these sequence numbers, all null where `rows` has none."""
    return rows.take(pc.index_in(sequences, rows["sequence"]))


def number_lists(texts: pa.Array) -> pa.Array:
    """From the JSON of lists that hold numbers and nulls."""
    lists = pc.split_pattern(pc.ascii_trim(texts, "[]"), ",")
    items = pc.ascii_trim_whitespace(lists.values)
    numbers = pc.if_else(pc.is_in(items, pa.array(["null", ""])), None, items).cast(pa.float64())
    return pa.ListArray.from_arrays(lists.offsets, numbers, mask=lists.is_null())


def nth(lists: pa.Array, number: int) -> pa.Array:
    """Each list's item of this number, counted from 1. Null where it is too short."""
    places = pc.add(lists.offsets[:-1], number - 1)
    return lists.values.take(pc.if_else(pc.less(places, lists.offsets[1:]), places, None))


def _from_sqlite(
    connection: Connection, query: Select[*tuple[Any, ...]], schema: pa.Schema
) -> list[pa.Array]:
    """Row by row, since SQLite would round numbers that it made into text."""
    stored = pa.struct((each.name, _SQLITE_TYPES.get(each.type, each.type)) for each in schema)
    with connection.execute(query) as result:
        found = pa.array(result.cursor.fetchall(), stored).flatten()
    return [column.cast(kind) for column, kind in zip(found, schema.types, strict=True)]


def _from_postgresql(
    connection: Connection, query: Select[*tuple[Any, ...]], schema: pa.Schema
) -> list[pa.Array]:
    """As one text. A row's is CSV in brackets, which get a column each to themselves."""
    driver: Any = connection.connection.driver_connection
    if not driver.info.parameter_status("DateStyle").startswith("ISO"):
        connection.exec_driver_sql("SET LOCAL DateStyle = ISO")
    line = cast(func.row(null(), *query.subquery().c, null()), Text)
    if (text := connection.scalar(select(func.string_agg(line, "\n")))) is None:
        return [pa.array([], kind) for kind in schema.types]
    content = text.encode()
    table = csv.read_csv(
        pa.BufferReader(content),
        csv.ReadOptions(
            use_threads=False, block_size=len(content) + 1, column_names=["(", *schema.names, ")"]
        ),
        csv.ParseOptions(escape_char="\\", newlines_in_values=True),
        csv.ConvertOptions(
            column_types=schema,
            include_columns=schema.names,
            null_values=[""],
            true_values=["t"],
            false_values=["f"],
            strings_can_be_null=True,
            quoted_strings_can_be_null=False,
        ),
    )
    return [column.combine_chunks() for column in table.columns]
