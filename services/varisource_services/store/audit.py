"""Who changed what. An entry commits with the change that it records."""

from pydantic import JsonValue
from sqlalchemy import Connection, insert

from varisource_services.store.tables import audit


def record(
    connection: Connection, actor: str, action: str, stream: str | None, **detail: JsonValue
) -> None:
    """`action` is a thing and a verb, such as `model.promoted`."""
    connection.execute(
        insert(audit).values(actor=actor, action=action, stream=stream, detail=detail)
    )
