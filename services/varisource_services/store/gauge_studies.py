"""The record of a stream's gauge studies. A study never changes, and its scans are not kept."""

from collections import Counter
from typing import Any

from sqlalchemy import Connection, Select, insert, select

from varisource_schemas.base import Page
from varisource_schemas.gauge_studies import GaugeStudy, ListedGaugeStudy
from varisource_services.store.queries import Window, any_id, found
from varisource_services.store.tables import gauge_studies


def add(
    connection: Connection, stream_id: int, model: int, file: str, actor: str, study: GaugeStudy
) -> ListedGaugeStudy:
    row = insert(gauge_studies).values(
        stream_id=stream_id,
        model=model,
        file=file,
        created_by=actor,
        kind=study.kind,
        ratings=Counter(each.rating for each in study.quantities),
        study=study.model_dump_json(),
    )
    added = connection.execute(row.returning(*_listed(stream_id).selected_columns))
    return ListedGaugeStudy(**added.mappings().one())


def get(
    connection: Connection, stream_id: int, study_id: int
) -> tuple[ListedGaugeStudy, GaugeStudy]:
    query = _listed(stream_id).add_columns(gauge_studies.c.study).filter_by(id=any_id(study_id))
    row = found(connection, query, f"This stream has no gauge study {study_id}.")
    return ListedGaugeStudy(**row), GaugeStudy.model_validate_json(row["study"])


def page(connection: Connection, stream_id: int, window: Window) -> Page[ListedGaugeStudy]:
    query = _listed(stream_id)
    return window.page(connection, query, gauge_studies.c.id, ListedGaugeStudy.model_validate)


def _listed(stream_id: int) -> Select[*tuple[Any, ...]]:
    shown = gauge_studies.c[tuple(ListedGaugeStudy.model_fields)]
    return select(*shown).where(gauge_studies.c.stream_id == stream_id)
