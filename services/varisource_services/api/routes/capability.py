from typing import Annotated, Literal

from fastapi import Path, Query
from pydantic import Field

from varisource_schemas.base import Page
from varisource_schemas.capability import (
    SPECIFICATION_NAME_PATTERN,
    CapabilityStudy,
    StoredSpecification,
)
from varisource_services.api.context import Service, StreamName
from varisource_services.api.filters import Selection
from varisource_services.api.guard import CHANGE, Editing, guarded_router, open_to
from varisource_services.store import streams
from varisource_services.studies import capability, specifications
from varisource_services.studies.specifications import SpecificationChange

router = guarded_router("capability")

_PATH = "/streams/{stream}/specifications"
Name = Annotated[str, Path(pattern=SPECIFICATION_NAME_PATTERN)]


class StudyQuery(Selection):
    parts: int | None = Field(
        default=None,
        ge=1,
        le=max(capability.MOST_SCANS.values()),
        description="The latest so many: at most 5,000 profiles or 200 surfaces. By default that "
        "many, but only 50 surfaces without `since`.",
    )
    span: Literal["limits", "all"] | None = Field(
        default=None,
        description="limits: only the scans since the present limits. That is the default, unless "
        "`parts`, `since` or `until` is given.",
    )
    history: bool = Field(default=False, description="Take scans sent as history too.")


@router.get(_PATH)
def list_specifications(service: Service, stream: StreamName) -> Page[StoredSpecification]:
    """List specifications."""
    with service.database.read() as connection:
        return Page(items=specifications.described(connection, streams.get(connection, stream)))


@router.get(_PATH + "/{name}")
def get_specification(service: Service, stream: StreamName, name: Name) -> StoredSpecification:
    """Get a specification."""
    with service.database.read() as connection:
        return specifications.get(connection, streams.get(connection, stream), name)


@router.put(_PATH + "/{name}", openapi_extra=open_to(CHANGE))
def put_specification(
    service: Service, editor: Editing, stream: StreamName, name: Name, change: SpecificationChange
) -> StoredSpecification:
    """Set or confirm a specification.

    What is left out stays, null removes a limit, and another `quantity` starts from nothing. It
    judges parts from the next scan on. A stream may have 50 specifications.

    One on a source must be confirmed, by a PUT, whenever another model becomes active. Until then
    it gives no indices and lets no part pass.
    """
    return specifications.put(editor, service.scorers, stream, name, change)


@router.delete(_PATH + "/{name}", status_code=204, openapi_extra=open_to(CHANGE))
def delete_specification(editor: Editing, stream: StreamName, name: Name) -> None:
    """Delete a specification."""
    specifications.remove(editor, stream, name)


@router.get("/streams/{stream}/capability")
def get_capability(
    service: Service, stream: StreamName, query: Annotated[StudyQuery, Query()]
) -> CapabilityStudy:
    """Get Cp, Cpk, Pp and Ppk.

    It studies each specification, by default over the scans since the present limits. A study of
    long profiles takes fewer than 5,000, so as to keep to about 20 million readings.
    """
    return capability.study(
        service.database,
        service.scorers,
        stream,
        query.filter,
        query.parts,
        query.history,
        query.span,
    )
