"""One query, run for each of many keys."""

from collections.abc import Callable, Collection, Sequence
from typing import Any

from pydantic_core import to_json
from sqlalchemy import (
    ARRAY,
    JSON,
    ColumnElement,
    Connection,
    Row,
    Select,
    Text,
    bindparam,
    cast,
    func,
    select,
    true,
)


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
        arrays = (cast(_texts(name), ARRAY(kind)) for name, kind in types.items())
        keys = func.unnest(*arrays).table_valued(*types).render_derived()
        found = query_of(*keys.c).offset(0).lateral()  # an offset keeps it from becoming a join
        self._all = select(found).join_from(keys, found, true())

    def rows(
        self, connection: Connection, keys: Collection[Sequence[Any]]
    ) -> list[Row[*tuple[Any, ...]]]:
        """Any time in a key must be in UTC."""
        if len(keys) > 1 and connection.dialect.name == "postgresql":
            lists = [to_json(each).decode() for each in zip(*keys, strict=True)]
            return list(self._run(connection, self._all, lists))
        return [row for key in keys for row in self._run(connection, self._one, key)]

    def _run(
        self, connection: Connection, query: Select[*tuple[Any, ...]], key: Sequence[Any]
    ) -> Sequence[Row[*tuple[Any, ...]]]:
        return connection.execute(query, dict(zip(self._names, key, strict=True))).all()


def _texts(name: str) -> ColumnElement[Any]:
    """An array, from a parameter that is a list in JSON. The driver writes arrays far slower."""
    items = func.json_array_elements_text(cast(bindparam(name, type_=Text), JSON))
    return func.array(select(items).scalar_subquery())
