"""Messages that were refused, with their cause and their bytes."""

from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy import Connection, LargeBinary, func, insert, select

from varisource_schemas.base import Page
from varisource_schemas.rejections import Refusal, Rejection
from varisource_services.errors import NotFoundError
from varisource_services.store.paging import Window
from varisource_services.store.tables import rejections

LISTED_BYTES = 4096


@dataclass(frozen=True)
class NewRejection:
    key: str
    payload: bytes
    part_id: str | None
    refusal: Refusal


def add(connection: Connection, stream: str, new: Sequence[NewRejection]) -> None:
    """Store those whose key is new. Needs the stream's lock."""
    by_key = {rejection.key: rejection for rejection in new}
    if not by_key:
        return
    stored = select(rejections.c.key).where(rejections.c.stream == stream)
    known = set(connection.scalars(stored.where(rejections.c.key.in_(by_key))))
    rows = [
        {"key": key, "payload": one.payload, "part_id": one.part_id, **one.refusal.model_dump()}
        for key, one in by_key.items()
        if key not in known
    ]
    if rows:
        connection.execute(insert(rejections).values(stream=stream), rows)


def page(connection: Connection, stream: str, window: Window) -> Page[Rejection]:
    query = select(
        *rejections.c["id", "part_id", "received_at", "cause", "message"],
        func.length(rejections.c.payload).label("size"),
        func.substr(rejections.c.payload, 1, LISTED_BYTES, type_=LargeBinary).label("start"),
    ).where(rejections.c.stream == stream)
    rows, cursor = window.fetch(connection, query, rejections.c.id)
    items = [Rejection(**row, payload=row["start"].decode(errors="replace")) for row in rows]
    return Page(items=items, next=cursor)


def read_payload(connection: Connection, stream: str, rejection_id: int) -> bytes:
    query = select(rejections.c.payload).where(
        rejections.c.stream == stream, rejections.c.id == rejection_id
    )
    payload: bytes | None = connection.scalar(query)
    if payload is None:
        raise NotFoundError(f"Stream {stream!r} has no rejection {rejection_id}.")
    return payload
