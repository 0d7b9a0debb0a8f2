"""Handling many rows at once, in the quickest way that each database has."""

from collections.abc import Collection, Sequence
from datetime import UTC
from typing import Any

from pydantic_core import to_json
from sqlalchemy import ARRAY, JSON, ColumnElement, Connection, Table, Text, any_, insert, literal
from sqlalchemy.dialects import postgresql, sqlite

from varisource_services.store.tables import UtcTime


def insert_all(
    connection: Connection, table: Table, names: Sequence[str], rows: Sequence[Sequence[Any]]
) -> None:
    """Each row holds a value for each of the named columns."""
    if not rows:
        return
    if connection.dialect.name != "postgresql":
        connection.execute(insert(table), [dict(zip(names, row, strict=True)) for row in rows])
        return
    columns, types = list(zip(*rows, strict=True)), []
    for at, name in enumerate(names):
        kind = table.c[name].type
        types.append("text" if isinstance(kind, JSON) else kind.compile(connection.dialect).lower())
        if isinstance(kind, JSON):
            columns[at] = tuple(None if v is None else to_json(v).decode() for v in columns[at])
        elif isinstance(kind, UtcTime):
            columns[at] = tuple(t and t.astimezone(UTC).replace(tzinfo=None) for t in columns[at])
    statement = f"COPY {table.name} ({', '.join(names)}) FROM STDIN (FORMAT BINARY)"
    driver: Any = connection.connection.driver_connection
    with driver.cursor() as cursor, cursor.copy(statement) as copy:
        copy.set_types(types)
        for row in zip(*columns, strict=True):
            copy.write_row(row)


def one_of(
    connection: Connection, column: ColumnElement[str], values: Collection[str]
) -> ColumnElement[bool]:
    """IN, for thousands of values. PostgreSQL takes them far faster as one array."""
    if connection.dialect.name != "postgresql":
        return column.in_(values)
    return column == any_(literal(list(values), ARRAY(Text)))


def upsert(connection: Connection, table: Table) -> postgresql.Insert | sqlite.Insert:
    """An INSERT that can be told what to do on a conflict."""
    on_postgresql = connection.dialect.name == "postgresql"
    return postgresql.insert(table) if on_postgresql else sqlite.insert(table)
