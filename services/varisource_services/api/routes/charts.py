from varisource_schemas.base import Page
from varisource_schemas.charts import Chart
from varisource_schemas.sizes import MAX_PAGE_ITEMS
from varisource_services.api.context import Cursor, Limit, Service, StreamName
from varisource_services.api.guard import guarded_router
from varisource_services.store import charts, streams
from varisource_services.store.paging import Window

router = guarded_router("charts")


@router.get("/streams/{stream}/charts")
def list_charts(
    service: Service, stream: StreamName, limit: Limit = MAX_PAGE_ITEMS, cursor: Cursor = None
) -> Page[Chart]:
    """One chart per statistic, each with its latest `limit` points. `next` leads back in time."""
    window = Window(limit, int(cursor) if cursor else None, newest_first=True)
    with service.database.read() as connection:
        return charts.page(connection, streams.get(connection, stream), window)
