"""The versions of a stream's rules for a verdict."""

from sqlalchemy import Connection, insert, select, update

from varisource_schemas.base import Page
from varisource_schemas.rules import RulesVersion
from varisource_services.store import specifications, streams, tables
from varisource_services.store.queries import Window, any_id, found
from varisource_services.store.tables import rules


def revise(connection: Connection, name: str, actor: str) -> None:
    """After a change to the specifications or to `fail_flagged`. Needs the stream's lock."""
    stream = streams.get(connection, name)
    kept, version = specifications.of_stream(connection, stream.id), (stream.rules or 0) + 1
    row = insert(rules).values(
        stream_id=stream.id,
        version=version,
        specifications={name: each.given for name, each in kept.items()},
        models={name: each.model_id for name, each in kept.items() if each.model_id},
        fail_flagged=stream.settings.fail_flagged,
        first_sequence=stream.last_sequence + 1,
        created_by=actor,
    )
    connection.execute(row)
    connection.execute(update(tables.streams).filter_by(id=stream.id).values(rules=version))


def get(connection: Connection, stream_id: int, version: int) -> RulesVersion:
    query = select(rules).where(rules.c.stream_id == stream_id, rules.c.version == any_id(version))
    missing = f"This stream's rules have no version {version}."
    return RulesVersion(**found(connection, query, missing))


def page(connection: Connection, stream_id: int, window: Window) -> Page[RulesVersion]:
    query = select(rules).where(rules.c.stream_id == stream_id)
    return window.page(connection, query, rules.c.version, lambda row: RulesVersion(**row))
