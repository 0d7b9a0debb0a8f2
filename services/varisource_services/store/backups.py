"""The tables of any revision, read and written in a form that both databases share."""

import fcntl
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import pyarrow as pa
from sqlalchemy import (
    JSON,
    Boolean,
    Connection,
    DateTime,
    Float,
    Integer,
    LargeBinary,
    MetaData,
    String,
    Table,
    Text,
    cast,
    event,
    func,
    select,
    text,
)
from sqlalchemy.types import TypeEngine

from varisource_services.store import revisions
from varisource_services.store.database import Database, lock_file, take_lock
from varisource_services.store.queries import insert_all

CHUNK_BYTES = 8 * 2**20
CHUNK_ROWS = 10_000

_ARROW_TYPES: dict[type[TypeEngine[Any]], pa.DataType] = {
    Boolean: pa.bool_(),
    Integer: pa.int64(),
    Float: pa.float64(),
    DateTime: pa.timestamp("us"),
    LargeBinary: pa.large_binary(),
    String: pa.large_string(),
}

_BACKUP_LOCK = 0x76617262


def allow_pauses(connection: Connection) -> None:
    """For this transaction, which waits for files in between its statements."""
    if connection.dialect.name == "postgresql":
        connection.exec_driver_sql("SET LOCAL idle_in_transaction_session_timeout = 0")
        connection.exec_driver_sql("SET LOCAL statement_timeout = 0")


def tables_at(connection: Connection, revision: str) -> dict[str, Table]:
    """In an order in which they can be filled. JSON is taken as text, and so stays as written."""
    found, names = MetaData(), revisions.table_names(revision)

    @event.listens_for(found, "column_reflect")
    def as_text(_: object, __: object, column: dict[str, Any]) -> None:
        if isinstance(column["type"], JSON):
            column["type"] = Text()

    found.reflect(connection, only=names)
    return {name: found.tables[name] for name in names}


def lock_tables(connection: Connection, tables: Mapping[str, Table], mode: str) -> None:
    """On SQLite, the transaction itself does as much."""
    if connection.dialect.name == "postgresql":
        connection.exec_driver_sql(f"LOCK TABLE {', '.join(tables)} IN {mode} MODE")


def chunks(connection: Connection, table: Table) -> Iterator[pa.Table]:
    """Each is as many rows as would fit `CHUNK_BYTES` if they were all of the widest."""
    columns = [cast(each, Text) if isinstance(each.type, String) else each for each in table.c]
    lengths = [func.length(each) for each in columns if isinstance(each.type, String | LargeBinary)]
    widest = connection.execute(select(*map(func.max, lengths))).one() if lengths else ()
    most = min(CHUNK_BYTES // (1 + sum(length or 0 for length in widest)), CHUNK_ROWS) or 1
    schema = pa.schema({each.name: _arrow_type(each.type) for each in table.c})
    rows = connection.execute(select(*columns).execution_options(yield_per=most))
    for some in rows.partitions(most):
        yield pa.table(list(zip(*some, strict=True)), schema=schema)


def add_chunk(connection: Connection, table: Table, chunk: pa.Table) -> None:
    rows = list(zip(*(column.to_pylist() for column in chunk.columns), strict=True))
    insert_all(connection, table, chunk.column_names, rows)


def last_ids(connection: Connection, tables: Mapping[str, Table]) -> dict[str, int]:
    """The last id that each table gave out, whether or not its row is still there."""
    found = {}
    for name, table in tables.items():
        if (key := table.autoincrement_column) is None:
            continue
        if connection.dialect.name == "postgresql":
            counter = func.pg_get_serial_sequence(name, key.name)
            given = connection.scalar(select(func.pg_sequence_last_value(counter)))
        elif _has_counters(connection):
            query = text("SELECT seq FROM sqlite_sequence WHERE name = :name")
            given = connection.scalar(query, {"name": name})
        else:
            given = None
        if last := max(given or 0, connection.scalar(select(func.max(key))) or 0):
            found[name] = last
    return found


def count_on_from(connection: Connection, table: Table, last_id: int) -> None:
    if connection.dialect.name == "postgresql":
        assert table.autoincrement_column is not None
        counter = func.pg_get_serial_sequence(table.name, table.autoincrement_column.name)
        connection.execute(select(func.setval(counter, last_id)))
    elif _has_counters(connection):
        values = {"name": table.name, "last": last_id}
        connection.execute(text("DELETE FROM sqlite_sequence WHERE name = :name"), values)
        connection.execute(text("INSERT INTO sqlite_sequence VALUES (:name, :last)"), values)


@contextmanager
def under_way(database: Database) -> Iterator[None]:
    if database.on_sqlite:
        with lock_file(f"{database}-backup.lock") as file:
            fcntl.flock(file, fcntl.LOCK_SH)
            yield
        return
    with database.read() as connection:  # a pooler keeps only a transaction's locks
        allow_pauses(connection)
        connection.execute(select(func.pg_advisory_xact_lock_shared(_BACKUP_LOCK)))
        yield


def is_under_way(database: Database) -> bool:
    if database.on_sqlite:
        with lock_file(f"{database}-backup.lock") as file:
            return not take_lock(file)
    with database.read() as connection:
        return not connection.scalar(select(func.pg_try_advisory_xact_lock(_BACKUP_LOCK)))


def _has_counters(connection: Connection) -> bool:
    return bool(
        connection.scalar(text("SELECT 1 FROM sqlite_master WHERE name = 'sqlite_sequence'"))
    )


def _arrow_type(kind: TypeEngine[Any]) -> pa.DataType:
    (found,) = (arrow for ours, arrow in _ARROW_TYPES.items() if isinstance(kind, ours))
    return found
