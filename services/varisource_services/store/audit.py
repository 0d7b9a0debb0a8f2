"""Who changed what. An entry commits with the change that it records."""

from collections.abc import Collection, Sequence
from typing import Any

from pydantic import JsonValue
from sqlalchemy import Connection, insert, select

from varisource_schemas.access import AuditEntry
from varisource_schemas.base import Page
from varisource_services.store.queries import Window, insert_all
from varisource_services.store.tables import audit, now


def record(
    connection: Connection, actor: str, action: str, stream: str | None, **detail: JsonValue
) -> None:
    """`action` is a thing and a verb, such as `model.promoted`."""
    connection.execute(
        insert(audit).values(actor=actor, action=action, stream=stream, detail=detail)
    )


def record_all(
    connection: Connection, action: str, stream: str, entries: Sequence[tuple[str, Any]]
) -> None:
    """Each is an actor and a detail."""
    rows = [(now(), actor, action, stream, detail) for actor, detail in entries]
    insert_all(connection, audit, ("at", "actor", "action", "stream", "detail"), rows)


def latest_id(connection: Connection, stream: str | None, actions: Collection[str]) -> int:
    """0 if there is none."""
    query = select(audit.c.id).where(audit.c.stream == stream, audit.c.action.in_(actions))
    return connection.scalar(query.order_by(audit.c.id.desc()).limit(1)) or 0


def after(
    connection: Connection, entry_id: int, stream: str | None, actions: Collection[str]
) -> list[AuditEntry]:
    query = select(audit).where(
        audit.c.id > entry_id, audit.c.stream == stream, audit.c.action.in_(actions)
    )
    return [AuditEntry(**row) for row in connection.execute(query.order_by(audit.c.id)).mappings()]


def page(
    connection: Connection,
    window: Window,
    stream: str | None = None,
    actor: str | None = None,
    action: str | None = None,
) -> Page[AuditEntry]:
    wanted = {"stream": stream, "actor": actor, "action": action}
    query = select(audit).filter_by(**{k: v for k, v in wanted.items() if v is not None})
    return window.page(connection, query, audit.c.id, AuditEntry.model_validate)
