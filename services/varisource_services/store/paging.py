"""Picking rows by whole-number keys, such as ids and sequence numbers.

A cursor is the key of a page's last row, so rows that arrive later shift nothing.
"""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from sqlalchemy import BigInteger, ColumnElement, Connection, RowMapping, Select, and_, literal

_CLOSE = 30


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
            after = literal(self.after, BigInteger)  # it may be past the range of the key's type
            query = query.where(key < after if self.newest_first else key > after)
        query = query.order_by(key.desc() if self.newest_first else key).limit(self.limit + 1)
        rows = connection.execute(query).mappings().all()
        more = len(rows) > self.limit
        return rows[: self.limit], str(rows[self.limit - 1][key]) if more else None

    def over(self, keys: range) -> range:
        """Of these ascending keys, those from the cursor on, in this window's order."""
        if self.newest_first:
            stop = keys.stop if self.after is None else min(keys.stop, self.after)
            return range(keys.start, stop)[::-1]
        return range(max(keys.start, (self.after or 0) + 1), keys.stop)


def pieces(keys: range, size: int) -> Iterator[range]:
    return (keys[start : start + size] for start in range(0, len(keys), size))


def runs(keys: Sequence[int]) -> list[tuple[int, int]]:
    """The first and last of each unbroken run in ascending `keys`."""
    found: list[tuple[int, int]] = []
    for key in keys:
        first = found.pop()[0] if found and found[-1][1] == key - 1 else key
        found.append((first, key))
    return found


def among(key: ColumnElement[int], values: Collection[int]) -> ColumnElement[bool]:
    """A planner with poor statistics reads all that lies between the bounds, or all if none are
    given and the table is small. So they are given where the values lie close together.
    """
    low, high = min(values, default=1), max(values, default=0)
    if len(values) == high - low + 1:
        return key.between(low, high)
    listed = key.in_(values)
    return and_(key.between(low, high), listed) if high - low < _CLOSE * len(values) else listed
