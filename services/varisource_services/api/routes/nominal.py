from typing import Annotated, Literal

from fastapi import Query

from varisource_services.api.bodies import FILE_BODY, Body
from varisource_services.api.context import Service, StreamName
from varisource_services.api.downloads import Download, a_file
from varisource_services.api.guard import CHANGE, LARGE_BODY, Editing, guarded_router, open_to
from varisource_services.errors import NotFoundError
from varisource_services.store import streams
from varisource_services.store.streams import MeshFile
from varisource_services.training.nominal import set_nominal

router = guarded_router("nominal")

_PATH = "/streams/{stream}/nominal"
Format = Annotated[Literal["stl", "ply"], Query(alias="format")]


@router.put(_PATH, status_code=204, openapi_extra=open_to(CHANGE) | FILE_BODY | LARGE_BODY)
def give_nominal(editor: Editing, stream: StreamName, kind: Format, body: Body) -> None:
    """Set the nominal mesh.

    The body is an STL or PLY file in the stream's unit. Every later training registers to it, and
    measures from it. Existing models keep their reference, and a first model that is not yet active
    starts afresh.
    """
    set_nominal(editor, stream, MeshFile(kind, body))


@router.delete(_PATH, status_code=204, openapi_extra=open_to(CHANGE))
def remove_nominal(editor: Editing, stream: StreamName) -> None:
    """Remove the nominal mesh."""
    set_nominal(editor, stream, None)


@router.get(_PATH, responses=a_file())
def download_nominal(service: Service, stream: StreamName) -> Download:
    """Download the nominal mesh."""
    with service.database.read() as connection:
        file = streams.nominal_of(connection, streams.get(connection, stream).id)
    if file is None:
        raise NotFoundError(f"Stream {stream!r} has no nominal mesh.")
    return Download(file.content, f"{stream}.{file.format}")
