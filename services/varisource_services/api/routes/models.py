from fastapi import Response

from varisource_schemas.base import Page
from varisource_schemas.baselines import BaselineScan
from varisource_schemas.models import ModelVersion
from varisource_schemas.streams import StreamDetail
from varisource_services.api.bodies import FILE_BODY, Body
from varisource_services.api.context import Paging, RowId, Service, StreamName
from varisource_services.api.downloads import Download, a_file
from varisource_services.api.guard import (
    CHANGE,
    LARGE_BODY,
    Actor,
    Editing,
    guarded_router,
    open_to,
)
from varisource_services.store import baselines, models, streams
from varisource_services.streams import edits
from varisource_services.training import promotion, uploads

router = guarded_router("models")


@router.get("/streams/{stream}/models")
def list_models(service: Service, stream: StreamName, window: Paging) -> Page[ModelVersion]:
    """List model versions."""
    with service.database.read() as connection:
        return models.page(connection, streams.get(connection, stream).id, window)


@router.get("/streams/{stream}/models/{model}")
def get_model(service: Service, stream: StreamName, model: RowId) -> ModelVersion:
    """Get a model and its baseline review.

    A version never changes, apart from the names that people give to its sources.
    """
    with service.database.read() as connection:
        return models.get(connection, streams.get(connection, stream).id, model)


@router.get("/streams/{stream}/models/{model}/file", responses=a_file())
def download_model(service: Service, stream: StreamName, model: RowId) -> Download:
    """Download a model file.

    `varisource.load`, `varisource score` and `varisource report` take it. It has the stream's
    source numbers, so it gives the stored coordinates, which a file that was uploaded may not.
    """
    with service.database.read() as connection:
        version = models.get(connection, streams.get(connection, stream).id, model)
        return Download(models.read_file(connection, version.id), f"{stream}-{model}.safetensors")


@router.get("/streams/{stream}/models/{model}/baseline")
def list_baseline(
    service: Service, stream: StreamName, model: RowId, window: Paging
) -> Page[BaselineScan]:
    """List a model's baseline scans.

    Those `left_out` are not listed. An uploaded model has none.
    """
    with service.database.read() as connection:
        stream_id = streams.get(connection, stream).id
        version = models.get(connection, stream_id, model)
        return baselines.page(connection, stream_id, version.id, window)


@router.post(
    "/streams/{stream}/models",
    status_code=201,
    openapi_extra=open_to(CHANGE) | FILE_BODY | LARGE_BODY,
)
def upload_model(service: Service, stream: StreamName, body: Body, actor: Actor) -> ModelVersion:
    """Upload a model file.

    It takes a file from `varisource fit`, which then waits to be promoted. A file that is damaged
    or of a newer format gets 422. One whose kind, units, number of points or range of x doesn't
    suit the stream gets 409, and this is checked again at promotion.
    """
    return uploads.upload(service.database, stream, body, actor)


@router.post(
    "/streams/{stream}/models/{model}/promote",
    responses={202: {"model": StreamDetail, "description": "It first scores the waiting scans"}},
    openapi_extra=open_to(CHANGE),
)
def promote_model(
    editor: Editing, stream: StreamName, model: RowId, response: Response
) -> StreamDetail:
    """Make a model active.

    It scores new scans, in a new chart period. Stored scans keep their scores until they are
    re-scored. On a stream with no active model, this ends the automatic training, and any waiting
    scans are scored before the model becomes active.
    """
    promotion.promote(editor, stream, model)
    with editor.database.snapshot() as connection:
        state = edits.describe(connection, stream)
    if state.active_model is None:
        response.status_code = 202
    return state


@router.post("/streams/{stream}/rollback", openapi_extra=open_to(CHANGE))
def roll_back(editor: Editing, stream: StreamName) -> StreamDetail:
    """Return to the previous model.

    That model gets the limits that it last had. Each call goes one further back, until it gets 409.
    """
    return promotion.roll_back(editor, stream)
