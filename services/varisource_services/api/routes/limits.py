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
    """List chart periods and their limits."""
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
    """Take new limits from chosen parts.

    Use it after a deliberate change. It takes 30 to 20,000 profiles of at most 256 MiB together, or
    up to 300 surfaces. Avoid `exclude.flagged`, since the old limits flag the changed parts. The
    charts start afresh, and stored scores stay as they are.

    If the model no longer describes those parts, new limits alone would hide faults. A job then
    trains a model on them with the active one's method, number of sources and recipe, and promotes
    it. The old limits apply until then. If the model or the limits change meanwhile, the job fails,
    and its model waits to be promoted.

    An alarm is closed as `accepted` if more than half of the chosen parts were made during its
    change. Alarms for silence or for unscored scans stay open, as do those for a group, such as a
    cavity, that none of the chosen parts belongs to. History never counts as made during a change.

    A rollback restores a model with the limits that it last had. A promotion, a re-scoring and the
    downloaded file use the model's own limits.
    """
    taken = new_limits.take(editor, service.scorers, stream, request)
    if isinstance(taken, Retraining):
        response.status_code = 202
    return taken
