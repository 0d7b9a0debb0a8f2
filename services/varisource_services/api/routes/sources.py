from typing import Annotated

from fastapi import Path, Query

from varisource_schemas.base import Page
from varisource_schemas.exploring import (
    ChannelSweep,
    SourceMove,
    SurfaceDrawing,
    Sweep,
    ViewPicture,
)
from varisource_schemas.models import SourceSummary
from varisource_schemas.shapes import MAX_SOURCE_NUMBER, DecodeRequest
from varisource_schemas.sources import (
    DEFAULT_DRIVER_PARTS,
    MAX_DRIVER_PARTS,
    Naming,
    SourceName,
    StreamDrivers,
)
from varisource_services.api.context import RowId, Service, StreamName
from varisource_services.api.filters import Filter
from varisource_services.api.guard import CHANGE, VIEW, Editing, guarded_router, open_to
from varisource_services.shapes import drawing, stored
from varisource_services.store import models, streams
from varisource_services.streams import annotating
from varisource_services.studies import drivers

router = guarded_router("sources")

SourceNumber = Annotated[int, Path(ge=1, le=MAX_SOURCE_NUMBER)]
_Parts = Annotated[int, Query(ge=1, le=MAX_DRIVER_PARTS, description="The latest so many.")]


@router.get("/streams/{stream}/sources")
def list_sources(service: Service, stream: StreamName) -> Page[SourceSummary]:
    """List the active model's sources.

    They are all on one page. The list is empty while there is no model.
    """
    with service.database.read() as connection:
        state = streams.get(connection, stream)
        model = state.active_model
        return Page(items=models.get(connection, state.id, model).sources if model else [])


@router.get("/streams/{stream}/sources/drivers")
def get_drivers(
    service: Service, stream: StreamName, only: Filter, parts: _Parts = DEFAULT_DRIVER_PARTS
) -> StreamDrivers:
    """Find which tags explain each source.

    It gives each tag's share of each source's variance, and of the residual's. Only parts that the
    model has scored count, history included, so re-score after a promotion to bring earlier ones
    in.
    """
    return drivers.find_drivers(service.database, stream, only, parts)


@router.put("/streams/{stream}/sources/{number}/name", openapi_extra=open_to(CHANGE))
def name_source(
    editor: Editing, stream: StreamName, number: SourceNumber, naming: Naming
) -> SourceName:
    """Name a source.

    The name holds in every model version that has a source of this number, but not in a downloaded
    model file. No two sources of a stream may share a name.
    """
    annotating.name_source(editor, stream, number, naming.name)
    return SourceName(number=number, name=naming.name)


@router.delete(
    "/streams/{stream}/sources/{number}/name", status_code=204, openapi_extra=open_to(CHANGE)
)
def unname_source(editor: Editing, stream: StreamName, number: SourceNumber) -> None:
    """Remove a source's name.

    The source goes back to the name that its model made of its read-outs.
    """
    annotating.name_source(editor, stream, number, None)


@router.get("/streams/{stream}/models/{model}/sources/{number}/sweep")
def get_sweep(
    service: Service, stream: StreamName, model: RowId, number: SourceNumber
) -> Sweep | ChannelSweep:
    """Get shapes along one source.

    These are frames for a slider: 33, or as few as 9 for large scans. They never change, so fetch
    them once. Sources act on each other, so only `/decode` gives the true shape where several have
    moved. To follow a slider with no wait, add the sweep's difference to the last decoded shape,
    and keep one `/decode` request in flight.
    """
    return drawing.sweep(service.scorer(stream, model), number)


@router.post("/streams/{stream}/models/{model}/moves", openapi_extra=open_to(VIEW))
def describe_moves(
    service: Service, stream: StreamName, model: RowId, request: DecodeRequest
) -> Page[SourceMove]:
    """Put coordinates into words.

    For each coordinate that is not typical, it says what that does to a part. Nothing is stored.
    """
    return Page(items=drawing.moves(service.scorer(stream, model), request.coordinates or ()))


@router.get("/streams/{stream}/models/{model}/drawing")
def get_drawing(service: Service, stream: StreamName, model: RowId) -> SurfaceDrawing:
    """Get a mesh for drawing surfaces.

    It gives a mesh of at most 25,000 points and a flat plan, which never change. To draw a
    deviation, take it at the `kept` samples, subtract the typical part's, and move `points` that
    far along `normals`. A model of profiles gets 409.
    """
    return drawing.surface_drawing(service.scorer(stream, model))


@router.get("/streams/{stream}/scans/{sequence}/pictures")
def list_pictures(service: Service, stream: StreamName, sequence: RowId) -> Page[ViewPicture]:
    """Get a surface's views as images.

    Each view is shown as it was sent, all on one page. A profile has none.
    """
    return Page(items=stored.pictures(service.database, stream, sequence))
