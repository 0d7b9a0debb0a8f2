"""A stream's chart periods, as they are shown."""

from functools import cache, partial

from sqlalchemy import Connection, func, select

from varisource_schemas.base import Page
from varisource_schemas.limits import ChartPeriod
from varisource_services.store import models, periods
from varisource_services.store.paging import Window
from varisource_services.store.tables import chart_periods


def page(connection: Connection, stream_id: int, window: Window) -> Page[ChartPeriod]:
    own, later = chart_periods.c, chart_periods.alias().c
    following = select(func.min(later.first_sequence)).where(
        later.stream_id == stream_id, later.id > own.id
    )
    query = select(own.id, (following.scalar_subquery() - 1).label("last"))
    rows, cursor = window.fetch(connection, query.where(own.stream_id == stream_id), own.id)
    version = cache(partial(models.get, connection, stream_id))
    origin = cache(partial(periods.origin_of, connection))
    items = []
    for row in rows:
        period = periods.get(connection, row["id"])
        items.append(
            ChartPeriod(
                **vars(period),
                last_sequence=row["last"],
                model=period.model_id,
                sources=[source.number for source in version(period.model_id).sources],
                origin=origin(period.limits_id),
            )
        )
    return Page(items=items, next=cursor)
