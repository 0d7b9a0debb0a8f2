"""Model versions, which never change. The names given to sources are laid over them."""

from collections.abc import Mapping
from functools import partial
from typing import Any

from sqlalchemy import Connection, RowMapping, Select, delete, func, insert, select

from varisource_schemas.base import Page
from varisource_schemas.models import ModelDescription, ModelVersion
from varisource_services.store.queries import Window, any_id, found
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
    query = _versions(stream_id).where(models.c.id == any_id(model_id))
    row = found(connection, query, f"This stream has no model {model_id}.")
    return _version(given_names(connection, stream_id), row)


def page(connection: Connection, stream_id: int, window: Window) -> Page[ModelVersion]:
    version = partial(_version, given_names(connection, stream_id))
    return window.page(connection, _versions(stream_id), models.c.id, version)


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


def _versions(stream_id: int) -> Select[*tuple[Any, ...]]:
    used = select(limits.c.model_id).join_from(chart_periods, limits)
    used = used.where(chart_periods.c.stream_id == stream_id).order_by(chart_periods.c.id.desc())
    active = used.limit(1).scalar_subquery().label("active_id")
    return select(models, active).where(models.c.stream_id == stream_id)


def _version(names: Mapping[int, str], row: RowMapping) -> ModelVersion:
    sources = []
    for source in row["description"]["sources"]:
        given, own = names.get(source["number"]), source["name"]
        unit = source.get("unit", row["description"]["unit"])  # that of an arc length
        naming = {"name": given or own, "given_name": given, "own_name": own}
        sources.append(source | naming | {"unit": unit})
    active = row["id"] == row["active_id"]
    description = row["description"] | {"sources": sources}
    return ModelVersion(id=row["id"], created_at=row["created_at"], active=active, **description)
