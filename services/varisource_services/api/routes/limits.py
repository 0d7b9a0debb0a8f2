from varisource_schemas.base import Page
from varisource_schemas.limits import ChartPeriod, LimitsRequest
from varisource_services.api.context import NewestFirst, Service, StreamName
from varisource_services.api.guard import CHANGE, Editing, guarded_router, open_to
from varisource_services.store import periods, streams
from varisource_services.training import new_limits

router = guarded_router("limits")


@router.get("/streams/{stream}/limits")
def list_limits(service: Service, stream: StreamName, window: NewestFirst) -> Page[ChartPeriod]:
    """The stream's chart periods, each with its limits."""
    with service.database.read() as connection:
        return periods.page(connection, streams.get(connection, stream).id, window)


@router.post("/streams/{stream}/limits", status_code=201, openapi_extra=open_to(CHANGE))
def take_limits(
    service: Service, editor: Editing, stream: StreamName, request: LimitsRequest
) -> ChartPeriod:
    """After a deliberate change, take new limits from chosen parts. The model stays."""
    return new_limits.take(editor, service.scorers, stream, request)
