"""A stream's nominal mesh, as the file that was sent."""

from dataclasses import asdict, dataclass

from sqlalchemy import Connection, delete, insert, select

from varisource_services.store.tables import nominals


@dataclass(frozen=True)
class MeshFile:
    format: str
    content: bytes


def find(connection: Connection, stream_id: int) -> MeshFile | None:
    query = select(*nominals.c["format", "content"]).where(nominals.c.stream_id == stream_id)
    row = connection.execute(query).first()
    return MeshFile(*row) if row else None


def replace(connection: Connection, stream_id: int, file: MeshFile | None) -> None:
    """Needs the stream's lock."""
    connection.execute(delete(nominals).where(nominals.c.stream_id == stream_id))
    if file:
        connection.execute(insert(nominals).values(stream_id=stream_id, **asdict(file)))
