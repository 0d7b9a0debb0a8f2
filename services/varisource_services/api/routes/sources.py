from typing import Annotated

from fastapi import Path, Query

from varisource_schemas.base import Page
from varisource_schemas.models import SourceSummary
from varisource_schemas.shapes import MAX_SOURCE_NUMBER
from varisource_schemas.sources import (
    DEFAULT_DRIVER_PARTS,
    MAX_DRIVER_PARTS,
    Naming,
    SourceName,
    StreamDrivers,
)
from varisource_services.api.context import Service, StreamName
from varisource_services.api.filters import Filter
from varisource_services.api.guard import CHANGE, Editing, guarded_router, open_to
from varisource_services.store import models, streams
from varisource_services.streams import annotating
from varisource_services.studies import drivers

router = guarded_router("sources")

SourceNumber = Annotated[int, Path(ge=1, le=MAX_SOURCE_NUMBER)]
_Parts = Annotated[int, Query(ge=1, le=MAX_DRIVER_PARTS, description="The latest so many.")]


@router.get("/streams/{stream}/sources")
def list_sources(service: Service, stream: StreamName) -> Page[SourceSummary]:
    """Those of the active model, all on one page; none while there is no model."""
    with service.database.read() as connection:
        state = streams.get(connection, stream)
        model = state.active_model
        return Page(items=models.get(connection, state.id, model).sources if model else [])


@router.get("/streams/{stream}/sources/drivers")
def get_drivers(
    service: Service, stream: StreamName, only: Filter, parts: _Parts = DEFAULT_DRIVER_PARTS
) -> StreamDrivers:
    """How much of each source each tag explains, over parts that the model has scored."""
    return drivers.find_drivers(service.database, stream, only, parts)


@router.put("/streams/{stream}/sources/{number}/name", openapi_extra=open_to(CHANGE))
def name_source(
    editor: Editing, stream: StreamName, number: SourceNumber, naming: Naming
) -> SourceName:
    """The name holds in every model version that has a source of this number."""
    annotating.name_source(editor, stream, number, naming.name)
    return SourceName(number=number, name=naming.name)


@router.delete(
    "/streams/{stream}/sources/{number}/name", status_code=204, openapi_extra=open_to(CHANGE)
)
def unname_source(editor: Editing, stream: StreamName, number: SourceNumber) -> None:
    """It goes back to the name that its model made of its read-outs."""
    annotating.name_source(editor, stream, number, None)
