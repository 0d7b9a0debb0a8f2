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
    """Show how a file is understood.

    Nothing is stored. A zip is read as a folder. If all of it lies in one folder, that folder is
    read. A zip gets 422 if it has a password, another compression than deflate, or a name that
    comes twice or leads out of its folder. A file that can't be read gets 422 with the reader's
    message, which names the options as the command line does.
    """
    reading = uploads.read(actor, request, body)
    return showing.describe(reading) if reading else Response(status_code=204)


@router.post("/files/preview", response_model=RecipePreview, **TAKES_A_FILE)
def preview_recipe(
    request: Annotated[PreviewRequest, Query()], body: Body, actor: Actor
) -> RecipePreview | Response:
    """Try a recipe on a file.

    It is tried on up to 200 profiles or 6 surfaces from across the file, with no nominal mesh. What
    the recipe decides by itself is decided again from the whole baseline at training. Nothing is
    stored.
    """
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
    """Import a file's scans.

    They get the ids, times and order that `varisource send` gives them, so a file that comes twice
    adds nothing, and an import that was cut short can be repeated. To go in steps, pass `limit`,
    and each reply's `next` as `start`. A dry run scores every scan, so it takes nearly as long as
    the import.

    A stream that is archived or of the other kind gives 409. So does one whose recipe has
    `builtin_codes` false, unless the request says so too.
    """
    state = streams.writable(streams.look_up(service.database, stream))
    if reading := uploads.read(actor, request, body):
        return storing.store(service.ingestor, state, reading, request, actor)
    return Response(status_code=204)
