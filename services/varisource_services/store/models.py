"""Models, their limits, the chart periods that put both to use, and their scores."""

from collections.abc import Mapping
from dataclasses import dataclass

from sqlalchemy import Connection, RowMapping, insert, select, update

from varisource_schemas.base import Page
from varisource_schemas.charts import ControlLimits
from varisource_schemas.models import ModelDescription, ModelVersion
from varisource_schemas.parts import Score
from varisource_services.errors import NotFoundError
from varisource_services.store.paging import Window
from varisource_services.store.tables import chart_periods, limits, model_files, models, scores


@dataclass(frozen=True)
class Period:
    id: int
    model_id: int
    first_sequence: int
    limits: ControlLimits


def add(connection: Connection, stream_id: int, description: ModelDescription, file: bytes) -> int:
    row = insert(models).values(
        stream_id=stream_id, description=description.model_dump(mode="json")
    )
    model_id: int = connection.execute(row.returning(models.c.id)).scalar_one()
    connection.execute(insert(model_files).values(model_id=model_id, content=file))
    return model_id


def get(connection: Connection, stream_id: int, model_id: int) -> ModelVersion:
    query = select(models).where(models.c.stream_id == stream_id, models.c.id == model_id)
    row = connection.execute(query).mappings().first()
    if row is None:
        raise NotFoundError(f"This stream has no model {model_id}.")
    return _version(row, current_period(connection, stream_id))


def page(connection: Connection, stream_id: int, window: Window) -> Page[ModelVersion]:
    query = select(models).where(models.c.stream_id == stream_id)
    rows, cursor = window.fetch(connection, query, models.c.id)
    period = current_period(connection, stream_id)
    return Page(items=[_version(row, period) for row in rows], next=cursor)


def read_file(connection: Connection, model_id: int) -> bytes:
    query = select(model_files.c.content).where(model_files.c.model_id == model_id)
    return bytes(connection.execute(query).scalar_one())


def start_period(
    connection: Connection,
    stream_id: int,
    model_id: int,
    bounds: ControlLimits,
    first_sequence: int,
) -> None:
    """Make a model and these limits the active ones. Needs the stream's lock."""
    row = insert(limits).values(model_id=model_id, bounds=bounds.model_dump(mode="json"))
    limits_id = connection.execute(row.returning(limits.c.id)).scalar_one()
    connection.execute(
        insert(chart_periods).values(
            stream_id=stream_id, limits_id=limits_id, first_sequence=first_sequence
        )
    )


def current_period(connection: Connection, stream_id: int) -> Period | None:
    row = connection.execute(
        select(chart_periods, limits.c.model_id, limits.c.bounds)
        .join_from(chart_periods, limits)
        .where(chart_periods.c.stream_id == stream_id)
        .order_by(chart_periods.c.id.desc())
        .limit(1)
    ).first()
    if row is None:
        return None
    return Period(row.id, row.model_id, row.first_sequence, ControlLimits(**row.bounds))


def add_scores(
    connection: Connection, stream_id: int, model_id: int, by_sequence: Mapping[int, Score]
) -> None:
    if not by_sequence:
        return
    rows = [
        {"sequence": sequence, **score.model_dump(exclude={"model"})}
        for sequence, score in by_sequence.items()
    ]
    connection.execute(insert(scores).values(stream_id=stream_id, model_id=model_id), rows)
    scored = models.c.scored + len(rows)
    connection.execute(update(models).where(models.c.id == model_id).values(scored=scored))


def count_scored(connection: Connection, model_id: int) -> int:
    query = select(models.c.scored).where(models.c.id == model_id)
    return int(connection.execute(query).scalar_one())


def _version(row: RowMapping, period: Period | None) -> ModelVersion:
    active = period is not None and period.model_id == row["id"]
    return ModelVersion(
        id=row["id"], created_at=row["created_at"], active=active, **row["description"]
    )
