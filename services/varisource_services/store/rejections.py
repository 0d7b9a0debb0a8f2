"""Messages that were refused, with their cause and their bytes.

One is open until the same message is stored as a scan, by a replay or by arriving again.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from sqlalchemy import (
    ColumnElement,
    Connection,
    LargeBinary,
    and_,
    bindparam,
    func,
    select,
    true,
    update,
)

from varisource_schemas.base import Page
from varisource_schemas.rejections import Cause, Refusal, Rejection
from varisource_services.errors import NotFoundError
from varisource_services.store.bulk import one_of, upsert
from varisource_services.store.paging import Window
from varisource_services.store.tables import rejections

LISTED_BYTES = 4096
_SIZE = func.length(rejections.c.payload).label("size")


@dataclass(frozen=True)
class NewRejection:
    key: str
    payload: bytes
    part_id: str | None
    refusal: Refusal


@dataclass(frozen=True)
class RejectionFilter:
    stream: str | None = None
    cause: Cause | None = None
    ids: Collection[int] | None = None
    open: bool = True

    @property
    def condition(self) -> ColumnElement[bool]:
        return and_(
            rejections.c.sequence.is_(None) if self.open else rejections.c.sequence.is_not(None),
            true() if self.stream is None else rejections.c.stream == self.stream,
            true() if self.cause is None else rejections.c.cause == self.cause,
            true() if self.ids is None else rejections.c.id.in_(self.ids),
        )


def add(connection: Connection, stream: str, new: Sequence[NewRejection]) -> None:
    """One whose key is known only gets its cause renewed."""
    by_key = {rejection.key: rejection for rejection in new}
    if not by_key:
        return
    rows = [
        {"key": key, "payload": one.payload, "part_id": one.part_id, **one.refusal.model_dump()}
        for key, one in sorted(by_key.items())  # in one order, or two writers could deadlock
    ]
    statement = upsert(connection, rejections).values(stream=stream)
    renewed = {name: statement.excluded[name] for name in Refusal.model_fields}
    connection.execute(
        statement.on_conflict_do_update(index_elements=["stream", "key"], set_=renewed), rows
    )


def close(connection: Connection, stream: str, sequences: Mapping[str, int]) -> None:
    """Note the scans that the messages with these keys are now stored as, if any was rejected."""
    if not sequences:
        return
    own = rejections.c.stream == stream
    query = select(rejections.c.key).where(own, one_of(connection, rejections.c.key, sequences))
    keys = connection.scalars(query).all()
    if rows := [{"its_key": key, "stored_as": sequences[key]} for key in keys]:
        its_row = update(rejections).where(own, rejections.c.key == bindparam("its_key"))
        connection.execute(its_row.values(sequence=bindparam("stored_as")), rows)


def page(connection: Connection, only: RejectionFilter, window: Window) -> Page[Rejection]:
    query = select(
        *rejections.c["id", "stream", "part_id", "received_at", "cause", "message", "sequence"],
        rejections.c.key.label("origin"),
        _SIZE,
        func.substr(rejections.c.payload, 1, LISTED_BYTES, type_=LargeBinary).label("start"),
    ).where(only.condition)
    rows, cursor = window.fetch(connection, query, rejections.c.id)
    items = [
        Rejection(**row, payload=(row["start"] or b"").decode(errors="replace")) for row in rows
    ]
    return Page(items=items, next=cursor)


def sizes(connection: Connection, only: RejectionFilter) -> dict[int, int]:
    """The bytes of each, by id, oldest first."""
    query = select(rejections.c.id, _SIZE).where(only.condition).order_by(rejections.c.id)
    return dict(connection.execute(query).all())


def read_payloads(connection: Connection, ids: Collection[int]) -> dict[str, bytes]:
    """By key, oldest first."""
    query = select(*rejections.c["key", "payload"]).where(rejections.c.id.in_(ids))
    return dict(connection.execute(query.order_by(rejections.c.id)).all())


def read_payload(connection: Connection, rejection_id: int) -> bytes:
    payloads = read_payloads(connection, [rejection_id])
    if not payloads:
        raise NotFoundError(f"There is no rejection {rejection_id}.")
    return payloads.popitem()[1]
