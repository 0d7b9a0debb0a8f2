from typing import Annotated

from fastapi import Path, Query

from varisource_schemas.base import Page
from varisource_schemas.charts import Chart, ChartOptions, TextbookChart
from varisource_schemas.sizes import MAX_PAGE_ITEMS
from varisource_services.api.context import Cursor, Limit, Service, StreamName
from varisource_services.api.filters import Selection
from varisource_services.api.guard import guarded_router
from varisource_services.charts import charting
from varisource_services.errors import ConflictError
from varisource_services.store import streams
from varisource_services.store.queries import Window

router = guarded_router("charts")


class ChartQuery(ChartOptions, Selection):
    limit: Limit = MAX_PAGE_ITEMS
    cursor: Cursor = None


@router.get("/streams/{stream}/charts")
def list_charts(
    service: Service, stream: StreamName, limit: Limit = MAX_PAGE_ITEMS, cursor: Cursor = None
) -> Page[Chart]:
    """One chart per statistic, each with its latest `limit` points. `next` leads back in time."""
    with service.database.read() as connection:
        state = streams.get(connection, stream)
    if state.active_model is None:
        return Page(items=[])
    model = service.scorers(state.active_model).model
    with service.database.read() as connection:
        return charting.overview(connection, state, model, _latest(limit, cursor))


@router.get("/streams/{stream}/charts/{statistic}")
def get_chart(
    service: Service,
    stream: StreamName,
    statistic: Annotated[str, Path(max_length=20, description="source_1…, t2, residual or local.")],
    query: Annotated[ChartQuery, Query()],
) -> TextbookChart:
    """The latest `limit` points of a textbook chart, over the current period's live scans that
    pass the filters. The types `t2` and `mewma` take all sources together, as the statistic `t2`.
    """
    with service.database.read() as connection:
        state = streams.get(connection, stream)
    if state.active_model is None:
        raise ConflictError(f"Stream {stream!r} has no active model yet. Wait for its training.")
    model = service.scorers(state.active_model).model
    window = _latest(query.limit, query.cursor)
    with service.database.read() as connection:
        return charting.textbook_chart(
            connection, state, model, statistic, query, query.filter, window
        )


def _latest(limit: int, cursor: str | None) -> Window:
    return Window(limit, int(cursor) if cursor else None, newest_first=True)
