from typing import Annotated

from fastapi import Query, Response

from varisource_schemas.base import Page
from varisource_schemas.gauge_studies import GaugeOptions, ListedGaugeStudy, StoredGaugeStudy
from varisource_services.api.bodies import Body
from varisource_services.api.context import Paging, RowId, Service, StreamName
from varisource_services.api.guard import Actor, guarded_router
from varisource_services.api.routes.imports import TAKES_A_FILE, uploads
from varisource_services.importing.queries import FileRequest
from varisource_services.store import gauge_studies, streams
from varisource_services.studies import gauge

router = guarded_router("gauge studies")

_PATH = "/streams/{stream}/gauge-studies"


class GaugeRequest(FileRequest, GaugeOptions):
    pass


@router.post(_PATH, status_code=201, response_model=StoredGaugeStudy, **TAKES_A_FILE)
def make_gauge_study(
    service: Service,
    stream: StreamName,
    request: Annotated[GaugeRequest, Query()],
    body: Body,
    actor: Actor,
) -> StoredGaugeStudy | Response:
    """Run a gauge study on a file.

    The body is a file of repeat scans, as for an import. It is studied with the active model and
    the stream's specifications. The result is kept for as long as the stream. The file is not, and
    its scans enter no chart or baseline.
    """
    state = streams.look_up(service.database, stream)
    scorer = gauge.scorer_for(service.scorers, state)
    request = request.model_copy(update=gauge.read_options_for(scorer, request.channels))
    if not (reading := uploads.read(actor, request, body)):
        return Response(status_code=204)
    made = gauge.make(service.database, scorer, state, actor, request.name, reading, request)
    return gauge.get(service.database, service.scorers, stream, made)


@router.get(_PATH)
def list_gauge_studies(
    service: Service, stream: StreamName, window: Paging
) -> Page[ListedGaugeStudy]:
    """List gauge studies."""
    with service.database.read() as connection:
        return gauge_studies.page(connection, streams.get(connection, stream).id, window)


@router.get(_PATH + "/{study}")
def get_gauge_study(service: Service, stream: StreamName, study: RowId) -> StoredGaugeStudy:
    """Get a gauge study."""
    return gauge.get(service.database, service.scorers, stream, study)
