"""One query, run for each of many keys."""

from collections.abc import Callable, Collection, Sequence
from typing import Any

from sqlalchemy import ARRAY, ColumnElement, Connection, Row, Select, bindparam, func, select, true


class LookUp:
    """PostgreSQL takes all the keys in one statement. It still looks each up by itself, whatever
    the planner believes of a table that grows fast."""

    def __init__(
        self, query_of: Callable[..., Select[*tuple[Any, ...]]], *like: ColumnElement[Any]
    ) -> None:
        """`query_of` takes the parts of a key, which have the types of the columns `like`."""
        types = {f"key_{n}": column.type for n, column in enumerate(like)}
        self._names = list(types)
        self._one = query_of(*(bindparam(name, type_=kind) for name, kind in types.items()))
        arrays = (bindparam(name, type_=ARRAY(kind)) for name, kind in types.items())
        keys = func.unnest(*arrays).table_valued(*types).render_derived()
        found = query_of(*keys.c).offset(0).lateral()  # an offset keeps it from becoming a join
        self._all = select(found).join_from(keys, found, true())

    def rows(
        self, connection: Connection, keys: Collection[Sequence[Any]]
    ) -> list[Row[*tuple[Any, ...]]]:
        if len(keys) > 1 and connection.dialect.name == "postgresql":
            return list(self._run(connection, self._all, [*map(list, zip(*keys, strict=True))]))
        return [row for key in keys for row in self._run(connection, self._one, key)]

    def _run(
        self, connection: Connection, query: Select[*tuple[Any, ...]], key: Sequence[Any]
    ) -> Sequence[Row[*tuple[Any, ...]]]:
        return connection.execute(query, dict(zip(self._names, key, strict=True))).all()
