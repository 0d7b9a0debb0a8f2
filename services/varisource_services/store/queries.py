"""What queries share: pages, many rows at once, and the database's clock.

A cursor is the key of a page's last row, so rows that arrive later shift nothing.
"""

from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, TypeVar, cast

from pydantic_core import to_json
from sqlalchemy import (
    ARRAY,
    JSON,
    BigInteger,
    ColumnElement,
    Connection,
    RowMapping,
    Select,
    Table,
    Text,
    and_,
    any_,
    func,
    insert,
    literal,
    select,
)
from sqlalchemy.dialects import postgresql, sqlite

from varisource_schemas.base import Page
from varisource_services.errors import NotFoundError
from varisource_services.store.tables import UtcTime, now

Item = TypeVar("Item")
Keys = TypeVar("Keys", bound=Sequence[int])

_CLOSE = 30

Transaction = Callable[[], AbstractContextManager[Connection]]


@dataclass(frozen=True)
class Window:
    limit: int
    after: int | None = None
    newest_first: bool = False

    def fetch(
        self, connection: Connection, query: Select[*tuple[Any, ...]], key: ColumnElement[int]
    ) -> tuple[Sequence[RowMapping], str | None]:
        """Return this window's rows, and the next one's cursor."""
        if self.after is not None:
            after = any_id(self.after)
            query = query.where(key < after if self.newest_first else key > after)
        query = query.order_by(key.desc() if self.newest_first else key).limit(self.limit + 1)
        rows = connection.execute(query).mappings().all()
        more = len(rows) > self.limit
        return rows[: self.limit], str(rows[self.limit - 1][key]) if more else None

    def page(
        self,
        connection: Connection,
        query: Select[*tuple[Any, ...]],
        key: ColumnElement[int],
        item: Callable[[RowMapping], Item],
    ) -> Page[Item]:
        rows, cursor = self.fetch(connection, query, key)
        return Page(items=[item(row) for row in rows], next=cursor)

    def over(self, keys: range) -> range:
        """Of these ascending keys, those from the cursor on, in this window's order."""
        if self.newest_first:
            stop = keys.stop if self.after is None else min(keys.stop, self.after)
            return range(keys.start, stop)[::-1]
        return range(max(keys.start, (self.after or 0) + 1), keys.stop)


def found(connection: Connection, query: Select[*tuple[Any, ...]], missing: str) -> RowMapping:
    """Its one row. `missing` tells the user that there is none."""
    if (row := connection.execute(query).mappings().first()) is None:
        raise NotFoundError(missing)
    return row


def any_id(value: int) -> ColumnElement[int]:
    """For a comparison with a key, since a user may give one past the range of the key's type."""
    return literal(min(value, 2**63 - 1), BigInteger)


def pieces(keys: Keys, size: int) -> Iterator[Keys]:
    return (cast(Keys, keys[start : start + size]) for start in range(0, len(keys), size))


def runs(keys: Sequence[int]) -> list[tuple[int, int]]:
    """The first and last of each unbroken run in ascending `keys`."""
    spans: list[tuple[int, int]] = []
    for key in keys:
        first = spans.pop()[0] if spans and spans[-1][1] == key - 1 else key
        spans.append((first, key))
    return spans


def among(key: ColumnElement[int], values: Collection[int]) -> ColumnElement[bool]:
    """A planner with poor statistics reads all that lies between the bounds, or all if none are
    given and the table is small. So they are given where the values lie close together.
    """
    if isinstance(values, range) and values.step == 1:
        return key.between(values.start, values.stop - 1)
    low, high = min(values, default=1), max(values, default=0)
    if len(values) == high - low + 1:
        return key.between(low, high)
    listed = key.in_(values)
    return and_(key.between(low, high), listed) if high - low < _CLOSE * len(values) else listed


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
            types[at] = "timestamptz"  # the same bytes as a time in UTC with no zone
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


def clock(connection: Connection) -> datetime:
    """The database's time, since those who share it may each have another."""
    if connection.dialect.name == "sqlite":  # it is on this machine
        return now()
    time: datetime = connection.execute(select(func.clock_timestamp())).scalar_one()
    return time.astimezone(UTC)  # in the session's zone, adding to it would go by the wall clock
