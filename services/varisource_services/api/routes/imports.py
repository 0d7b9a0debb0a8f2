from typing import Annotated, Any

from fastapi import Query, Response

from varisource_schemas.imports import FileReading, Imported, RecipePreview
from varisource_services.api.bodies import FILE_BODY, Body
from varisource_services.api.context import Service, StreamName
from varisource_services.api.guard import CHANGE, LARGE_BODY, Actor, guarded_router, open_to
from varisource_services.importing import showing, storing
from varisource_services.importing.queries import FileRequest, ImportRequest, PreviewRequest
from varisource_services.importing.uploads import Uploads
from varisource_services.store import streams

router = guarded_router("files")

uploads = Uploads()
TAKES_A_FILE: dict[str, Any] = {
    "openapi_extra": open_to(CHANGE) | FILE_BODY | LARGE_BODY,
    "responses": {204: {"description": "Nothing is kept under `key`. Repeat it with the file."}},
}


@router.post("/files/reading", response_model=FileReading, **TAKES_A_FILE)
def read_file(
    request: Annotated[FileRequest, Query()], body: Body, actor: Actor
) -> FileReading | Response:
    """Say how a file, or a zip of files, is understood. Nothing is stored."""
    reading = uploads.read(actor, request, body)
    return showing.describe(reading) if reading else Response(status_code=204)


@router.post("/files/preview", response_model=RecipePreview, **TAKES_A_FILE)
def preview_recipe(
    request: Annotated[PreviewRequest, Query()], body: Body, actor: Actor
) -> RecipePreview | Response:
    """Try a recipe on some of a file's scans. Nothing is stored."""
    reading = uploads.read(actor, request, body)
    return showing.preview(reading, request) if reading else Response(status_code=204)


@router.post("/streams/{stream}/imports", response_model=Imported, **TAKES_A_FILE)
def import_file(
    service: Service,
    stream: StreamName,
    request: Annotated[ImportRequest, Query()],
    body: Body,
    actor: Actor,
) -> Imported | Response:
    """Store a file's scans, as `varisource send` would. Importing them again adds nothing."""
    state = streams.writable(streams.look_up(service.database, stream))
    if reading := uploads.read(actor, request, body):
        return storing.store(service.ingestor, state, reading, request, actor)
    return Response(status_code=204)
