"""Who changed what. An entry commits with the change that it records."""

from pydantic import JsonValue
from sqlalchemy import Connection, insert, select

from varisource_schemas.access import AuditEntry
from varisource_schemas.base import Page
from varisource_services.store.paging import Window
from varisource_services.store.tables import audit


def record(
    connection: Connection, actor: str, action: str, stream: str | None, **detail: JsonValue
) -> None:
    """`action` is a thing and a verb, such as `model.promoted`."""
    connection.execute(
        insert(audit).values(actor=actor, action=action, stream=stream, detail=detail)
    )


def page(
    connection: Connection,
    window: Window,
    stream: str | None = None,
    actor: str | None = None,
    action: str | None = None,
) -> Page[AuditEntry]:
    wanted = {"stream": stream, "actor": actor, "action": action}
    query = select(audit).filter_by(**{k: v for k, v in wanted.items() if v is not None})
    rows, cursor = window.fetch(connection, query, audit.c.id)
    return Page(items=[AuditEntry(**row) for row in rows], next=cursor)
