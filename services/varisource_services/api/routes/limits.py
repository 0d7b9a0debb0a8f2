from fastapi import Response

from varisource_schemas.base import Page
from varisource_schemas.limits import ChartPeriod, LimitsRequest, Retraining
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


@router.post(
    "/streams/{stream}/limits",
    status_code=201,
    response_model=None,
    responses={
        201: {"model": ChartPeriod},
        202: {"model": Retraining, "description": "It first trains a new model"},
    },
    openapi_extra=open_to(CHANGE),
)
def take_limits(
    service: Service,
    editor: Editing,
    stream: StreamName,
    request: LimitsRequest,
    response: Response,
) -> ChartPeriod | Retraining:
    """After a deliberate change, take new limits from chosen parts, and accept its alarms.

    The model stays, unless it no longer describes those parts.
    """
    taken = new_limits.take(editor, service.scorers, stream, request)
    if isinstance(taken, Retraining):
        response.status_code = 202
    return taken
