"""A stream's specifications, by name."""

from dataclasses import dataclass

from sqlalchemy import Connection, delete, insert, select

from varisource_schemas.capability import MAX_SPECIFICATIONS, Specification
from varisource_services.errors import ConflictError, NotFoundError
from varisource_services.store import audit
from varisource_services.store.streams import StreamState
from varisource_services.store.tables import specifications


@dataclass(frozen=True)
class Kept:
    name: str
    definition: Specification
    model_id: int | None  # for one on a source: the model that it was set for


def of_stream(connection: Connection, stream_id: int) -> list[Kept]:
    rows = connection.execute(select(specifications).filter_by(stream_id=stream_id))
    kept = [Kept(row.name, Specification(**row.definition), row.model_id) for row in rows]
    return sorted(kept, key=lambda each: each.name)  # the databases collate differently


def find(connection: Connection, stream: StreamState, name: str) -> Kept | None:
    return next((kept for kept in of_stream(connection, stream.id) if kept.name == name), None)


def get(connection: Connection, stream: StreamState, name: str) -> Kept:
    if kept := find(connection, stream, name):
        return kept
    raise NotFoundError(f"Stream {stream.name!r} has no specification {name!r}.")


def put(
    connection: Connection, actor: str, stream: StreamState, name: str, definition: Specification
) -> Kept:
    """Needs the stream's lock. One on a source is set for the active model."""
    others = {each.name: each for each in of_stream(connection, stream.id)}
    kept = Kept(name, definition, stream.active_model if definition.source else None)
    before = others.pop(name, None)
    if kept == before:
        return kept
    if len(others) >= MAX_SPECIFICATIONS:
        raise ConflictError(
            f"Stream {stream.name!r} has {MAX_SPECIFICATIONS} specifications, which is the most. "
            "Delete one first."
        )
    given = definition.model_dump(exclude_none=True)
    connection.execute(delete(specifications).filter_by(stream_id=stream.id, name=name))
    row = insert(specifications).values(stream_id=stream.id, name=name, model_id=kept.model_id)
    connection.execute(row.values(definition=given))
    was = before.definition.model_dump(exclude_none=True) if before else None
    action = "specification.confirmed" if was == given else "specification.set"
    audit.record(
        connection,
        actor,
        action,
        stream.name,
        name=name,
        definition=given,
        before=was,
        model=kept.model_id,
    )
    return kept


def remove(connection: Connection, actor: str, stream: StreamState, name: str) -> None:
    """Needs the stream's lock."""
    was = get(connection, stream, name).definition.model_dump(exclude_none=True)
    connection.execute(delete(specifications).filter_by(stream_id=stream.id, name=name))
    audit.record(connection, actor, "specification.deleted", stream.name, name=name, before=was)
