"""Model versions, which never change. The names given to sources are laid over them."""

from collections.abc import Mapping

from sqlalchemy import BigInteger, Connection, RowMapping, delete, func, insert, literal, select

from varisource_schemas.base import Page
from varisource_schemas.models import ModelDescription, ModelVersion
from varisource_services.errors import NotFoundError
from varisource_services.store.queries import Window
from varisource_services.store.tables import (
    chart_periods,
    limits,
    model_files,
    models,
    source_names,
)


def add(connection: Connection, stream_id: int, description: ModelDescription, file: bytes) -> int:
    row = insert(models).values(
        stream_id=stream_id, description=description.model_dump(mode="json")
    )
    model_id: int = connection.execute(row.returning(models.c.id)).scalar_one()
    connection.execute(insert(model_files).values(model_id=model_id, content=file))
    return model_id


def get(connection: Connection, stream_id: int, model_id: int) -> ModelVersion:
    wanted = literal(min(model_id, 2**63 - 1), BigInteger)  # it may be past the column's range
    query = select(models).where(models.c.stream_id == stream_id, models.c.id == wanted)
    row = connection.execute(query).mappings().first()
    if row is None:
        raise NotFoundError(f"This stream has no model {model_id}.")
    names = given_names(connection, stream_id)
    return _version(row, _active(connection, stream_id), names)


def page(connection: Connection, stream_id: int, window: Window) -> Page[ModelVersion]:
    query = select(models).where(models.c.stream_id == stream_id)
    rows, cursor = window.fetch(connection, query, models.c.id)
    active = _active(connection, stream_id)
    names = given_names(connection, stream_id)
    return Page(items=[_version(row, active, names) for row in rows], next=cursor)


def latest(connection: Connection, stream_id: int) -> int | None:
    query = select(func.max(models.c.id)).where(models.c.stream_id == stream_id)
    model_id: int | None = connection.scalar(query)
    return model_id


def source_numbers(connection: Connection, stream_id: int) -> set[int]:
    """Among all versions, since any may be promoted. Holds while the stream is locked."""
    query = select(models.c.description["sources"]).where(models.c.stream_id == stream_id)
    versions = connection.scalars(query)
    return {int(source["number"]) for sources in versions for source in sources}


def read_file(connection: Connection, model_id: int) -> bytes:
    query = select(model_files.c.content).where(model_files.c.model_id == model_id)
    return bytes(connection.execute(query).scalar_one())


def given_names(connection: Connection, stream_id: int) -> dict[int, str]:
    query = select(*source_names.c["number", "name"]).where(source_names.c.stream_id == stream_id)
    return dict(connection.execute(query).all())


def name_source(connection: Connection, stream_id: int, number: int, name: str | None) -> None:
    """Needs the stream's lock."""
    key = {"stream_id": stream_id, "number": number}
    connection.execute(delete(source_names).filter_by(**key))
    if name is not None:
        connection.execute(insert(source_names).values(**key, name=name))


def _active(connection: Connection, stream_id: int) -> int | None:
    query = select(limits.c.model_id).join_from(chart_periods, limits)
    query = query.where(chart_periods.c.stream_id == stream_id).order_by(chart_periods.c.id.desc())
    model_id: int | None = connection.scalar(query.limit(1))
    return model_id


def _version(row: RowMapping, active: int | None, names: Mapping[int, str]) -> ModelVersion:
    sources = []
    for source in row["description"]["sources"]:
        given, own = names.get(source["number"]), source["name"]
        sources.append(source | {"name": given or own, "given_name": given, "own_name": own})
    description = row["description"] | {"sources": sources}
    return ModelVersion(
        id=row["id"], created_at=row["created_at"], active=active == row["id"], **description
    )
