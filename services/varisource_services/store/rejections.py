"""Messages that were refused, with their cause and their bytes.

One is open until the same message is stored as a scan, by a replay or by arriving again, or until
a person dismisses it.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from itertools import groupby
from operator import itemgetter

from sqlalchemy import (
    ColumnElement,
    Connection,
    LargeBinary,
    RowMapping,
    and_,
    bindparam,
    delete,
    func,
    or_,
    select,
    true,
    update,
)

from varisource_schemas import wire
from varisource_schemas.base import Page
from varisource_schemas.blobs import BlobAddress
from varisource_schemas.rejections import STRAY, Cause, Refusal, Rejection
from varisource_schemas.sizes import MAX_PAGE_ITEMS
from varisource_services.errors import NotFoundError
from varisource_services.store.look_ups import LookUp
from varisource_services.store.queries import Window, upsert
from varisource_services.store.tables import rejections, streams

LISTED_BYTES = 4096
_LONGEST_REFERENCE = 2**16
_SIZE = func.length(rejections.c.payload).label("size")
_FILING = select(*rejections.c["stream", "key", "id"])
_FILED = LookUp(
    lambda stream, key: _FILING.filter_by(stream=stream, key=key), *rejections.c["stream", "key"]
)


@dataclass(frozen=True)
class Message:
    stream: str  # the name that it is filed under
    key: str
    payload: bytes
    history: bool


@dataclass(frozen=True)
class NewRejection:
    message: Message
    part_id: str | None
    refusal: Refusal


@dataclass(frozen=True)
class RejectionFilter:
    stream: str | None = None  # or `STRAY`
    cause: Cause | None = None
    ids: Collection[int] | None = None
    until_id: int | None = None
    open: bool = True

    @property
    def condition(self) -> ColumnElement[bool]:
        name = rejections.c.stream
        named = name.not_in(select(streams.c.name)) if self.stream == STRAY else name == self.stream
        return and_(
            rejections.c.sequence.is_(None) if self.open else rejections.c.sequence.is_not(None),
            true() if self.stream is None else named,
            true() if self.cause is None else rejections.c.cause == self.cause,
            true() if self.ids is None else rejections.c.id.in_(self.ids),
            true() if self.until_id is None else rejections.c.id <= self.until_id,
        )


def add(connection: Connection, new: Sequence[NewRejection]) -> None:
    """Their ids keep their order. One whose key is known only gets its cause renewed."""
    by_key = {(each.message.stream, each.message.key): each for each in new}
    if not by_key:
        return
    rows = [
        {**vars(one.message), "part_id": one.part_id, **vars(one.refusal)}
        for one in by_key.values()
    ]
    statement = upsert(connection, rejections)
    renewed = {name: statement.excluded[name] for name in Refusal.model_fields}
    # PostgreSQL would copy the whole row even where nothing changes.
    differs = or_(*(rejections.c[name] != value for name, value in renewed.items()))
    connection.execute(
        statement.on_conflict_do_update(
            index_elements=["stream", "key"], set_=renewed, where=differs
        ),
        rows,
    )


def ids_of(
    connection: Connection, places: Collection[tuple[str, str]]
) -> dict[tuple[str, str], int]:
    """For those messages that were rejected. Each is the name that it came under, and its key."""
    if connection.dialect.name == "postgresql" or len(places) == 1:
        rows = _FILED.rows(connection, places)
    else:
        rows = []
        for stream, own in groupby(sorted(places), itemgetter(0)):
            keys = rejections.c.key.in_([key for _, key in own])
            rows += connection.execute(_FILING.where(rejections.c.stream == stream, keys))
    return {(row.stream, row.key): row.id for row in rows}


def close(connection: Connection, stored: Mapping[int, tuple[str, int]]) -> None:
    """Note the stream and the sequence number that each rejection, by id, is now stored under."""
    if rows := [{"its_id": each, "home": home, "scan": n} for each, (home, n) in stored.items()]:
        its_row = update(rejections).where(rejections.c.id == bindparam("its_id"))
        closing = its_row.values(stored_in=bindparam("home"), sequence=bindparam("scan"))
        connection.execute(closing, rows)


def remove(connection: Connection, only: RejectionFilter) -> int:
    return connection.execute(delete(rejections).where(only.condition)).rowcount


def count(connection: Connection, only: RejectionFilter, most: int) -> int:
    some = select(rejections.c.id).where(only.condition).limit(most).subquery()
    return connection.execute(select(func.count()).select_from(some)).scalar_one()


def waiting_under(name: ColumnElement[str], most: int) -> ColumnElement[int]:
    """As `count`, for each row of a query of streams."""
    some = select(rejections.c.id).where(RejectionFilter().condition, rejections.c.stream == name)
    counted = some.limit(most).correlate(streams).subquery()
    return select(func.count()).select_from(counted).scalar_subquery()


def stored_since(connection: Connection, before: datetime) -> list[int]:
    """The ids of some that came before this time, and are open no more."""
    old = RejectionFilter(open=False).condition, rejections.c.received_at < before
    return list(connection.scalars(select(rejections.c.id).where(*old).limit(MAX_PAGE_ITEMS)))


def referred_blobs(connection: Connection) -> Iterator[BlobAddress]:
    """An open rejection of a reference can be replayed only with its blob."""
    small = func.length(rejections.c.payload) <= _LONGEST_REFERENCE
    query = select(rejections.c.payload).where(RejectionFilter().condition, small)
    for payload in connection.scalars(query.execution_options(yield_per=100)):
        with suppress(wire.MalformedError):
            try:
                wire.decode(payload)
            except wire.ByReferenceError as reference:
                yield reference.blob


def page(connection: Connection, only: RejectionFilter, window: Window) -> Page[Rejection]:
    query = select(
        *rejections.c["id", "stream", "part_id", "received_at", "cause", "message", "sequence"],
        rejections.c.stored_in,
        rejections.c.key.label("origin"),
        _SIZE,
        func.substr(rejections.c.payload, 1, LISTED_BYTES, type_=LargeBinary).label("start"),
    ).where(only.condition)

    def listed(row: RowMapping) -> Rejection:
        return Rejection(**row, payload=(row["start"] or b"").decode(errors="replace"))

    return window.page(connection, query, rejections.c.id, listed)


def sizes(connection: Connection, only: RejectionFilter) -> dict[int, int]:
    """The bytes of each, by id, oldest first."""
    query = select(rejections.c.id, _SIZE).where(only.condition).order_by(rejections.c.id)
    return dict(connection.execute(query).all())


def messages(connection: Connection, ids: Collection[int]) -> dict[int, Message]:
    query = select(*rejections.c["id", "stream", "key", "payload", "history"])
    rows = connection.execute(query.where(rejections.c.id.in_(ids)))
    return {row.id: Message(*row[1:]) for row in rows}


def read_payload(connection: Connection, rejection_id: int) -> bytes:
    if found := messages(connection, [rejection_id]):
        return found[rejection_id].payload
    raise NotFoundError(f"There is no rejection {rejection_id}.")
