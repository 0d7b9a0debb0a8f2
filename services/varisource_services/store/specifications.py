"""A stream's specifications, by name."""

from dataclasses import dataclass
from typing import Any

from sqlalchemy import Connection, delete, insert, select

from varisource_schemas.capability import Specification
from varisource_services.store.tables import specifications


@dataclass(frozen=True)
class Kept:
    name: str
    definition: Specification
    model_id: int | None  # for one on a source: the model that it was set for

    @property
    def given(self) -> dict[str, Any]:
        return self.definition.model_dump(exclude_none=True)


def of_stream(connection: Connection, stream_id: int) -> dict[str, Kept]:
    """By name, and in that order."""
    rows = connection.execute(select(specifications).filter_by(stream_id=stream_id))
    kept = {row.name: Kept(row.name, Specification(**row.definition), row.model_id) for row in rows}
    return dict(sorted(kept.items()))  # the databases collate differently


def add(connection: Connection, stream_id: int, kept: Kept) -> None:
    """Needs the stream's lock, as does the next."""
    row = insert(specifications).values(stream_id=stream_id, name=kept.name, model_id=kept.model_id)
    connection.execute(row.values(definition=kept.given))


def remove(connection: Connection, stream_id: int, name: str) -> None:
    connection.execute(delete(specifications).filter_by(stream_id=stream_id, name=name))
