"""Cursors. Each is the key of a page's last row, so rows that arrive later shift nothing."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from sqlalchemy import ColumnElement, Connection, RowMapping, Select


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
            query = query.where(key < self.after if self.newest_first else key > self.after)
        query = query.order_by(key.desc() if self.newest_first else key).limit(self.limit + 1)
        rows = connection.execute(query).mappings().all()
        more = len(rows) > self.limit
        return rows[: self.limit], str(rows[self.limit - 1][key]) if more else None
