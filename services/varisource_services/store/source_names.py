"""The names that people give to sources. A name goes with a number, through every model."""

from sqlalchemy import Connection, delete, insert, select

from varisource_services.store.tables import source_names


def of_stream(connection: Connection, stream_id: int) -> dict[int, str]:
    query = select(*source_names.c["number", "name"]).where(source_names.c.stream_id == stream_id)
    return dict(connection.execute(query).all())


def replace(connection: Connection, stream_id: int, number: int, name: str | None) -> None:
    """Needs the stream's lock."""
    key = {"stream_id": stream_id, "number": number}
    connection.execute(delete(source_names).filter_by(**key))
    if name is not None:
        connection.execute(insert(source_names).values(**key, name=name))
