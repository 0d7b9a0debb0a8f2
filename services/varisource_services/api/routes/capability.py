from typing import Annotated

from fastapi import Path, Query
from pydantic import Field

from varisource_schemas.base import Page
from varisource_schemas.capability import (
    SPECIFICATION_NAME_PATTERN,
    CapabilityStudy,
    Specification,
    StoredSpecification,
)
from varisource_schemas.changes import change_of
from varisource_services.api.context import Service, StreamName
from varisource_services.api.editing import BasedOn
from varisource_services.api.guard import CHANGE, Actor, guarded_router, open_to
from varisource_services.api.selection import Selection
from varisource_services.errors import ConflictError, ServiceError
from varisource_services.store import specifications, streams
from varisource_services.streams import edits
from varisource_services.studies import capability

router = guarded_router("capability")

_PATH = "/streams/{stream}/specifications"
Name = Annotated[str, Path(pattern=SPECIFICATION_NAME_PATTERN)]


class SpecificationChange(change_of(Specification)):  # type: ignore[misc]
    """What is left out stays, and null removes it. Another `quantity` starts from nothing."""


class StudyQuery(Selection):
    parts: int | None = Field(
        default=None,
        ge=1,
        le=max(capability.MOST_SCANS.values()),
        description="The latest so many: 500 profiles or 50 surfaces, or all from `since`. "
        "At most 5,000 profiles or 200 surfaces.",
    )
    history: bool = Field(default=False, description="Take scans sent as history too.")


@router.get(_PATH)
def list_specifications(service: Service, stream: StreamName) -> Page[StoredSpecification]:
    with service.database.read() as connection:
        state = streams.get(connection, stream)
        kept = specifications.of_stream(connection, state.id)
        return Page(items=capability.described(connection, state, kept))


@router.get(_PATH + "/{name}")
def get_specification(service: Service, stream: StreamName, name: Name) -> StoredSpecification:
    with service.database.read() as connection:
        state = streams.get(connection, stream)
        kept = specifications.get(connection, state, name)
        return capability.described(connection, state, [kept])[0]


@router.put(_PATH + "/{name}", openapi_extra=open_to(CHANGE))
def put_specification(
    service: Service,
    actor: Actor,
    stream: StreamName,
    name: Name,
    change: SpecificationChange,
    based_on: BasedOn = None,
) -> StoredSpecification:
    """Set or change a specification, or confirm one on a source for the model that is active."""
    with service.database.read() as connection:
        model = streams.get(connection, stream).active_model
    scorer = service.scorers(model) if model else None  # no model is loaded under the lock
    with service.database.write() as connection:
        edits.check(connection, stream, based_on, _subject(name))
        state = streams.get(connection, stream, lock=True)
        definition = _definition_after(specifications.find(connection, state, name), change)
        if definition.source:
            edits.check(connection, stream, based_on, edits.MODEL)
        if model is None and definition.source:
            raise ConflictError(f"Stream {stream!r} has no sources yet. Wait for its training.")
        if definition.source and state.active_model != model:
            raise ConflictError("Another model has just become active. Check the limits again.")
        if fault := scorer and capability.fault(scorer, definition):
            raise ServiceError(fault)
        kept = specifications.put(connection, actor, state, name, definition)
        return capability.described(connection, state, [kept])[0]


@router.delete(_PATH + "/{name}", status_code=204, openapi_extra=open_to(CHANGE))
def delete_specification(
    service: Service, actor: Actor, stream: StreamName, name: Name, based_on: BasedOn = None
) -> None:
    with service.database.write() as connection:
        edits.check(connection, stream, based_on, _subject(name))
        specifications.remove(connection, actor, streams.get(connection, stream, lock=True), name)


@router.get("/streams/{stream}/capability")
def get_capability(
    service: Service, stream: StreamName, query: Annotated[StudyQuery, Query()]
) -> CapabilityStudy:
    """Cp, Cpk, Pp and Ppk of each specification, on the latest scans that pass the filters."""
    with service.database.read() as connection:
        state = streams.get(connection, stream)
    scorer = service.scorers(state.active_model) if state.active_model else None
    return capability.study(
        service.database, state, scorer, query.filter, query.parts, query.history
    )


def _definition_after(
    kept: specifications.Kept | None, change: SpecificationChange
) -> Specification:
    goes_on = kept and change.quantity in (None, kept.definition.quantity)
    return edits.apply(Specification, kept.definition if kept and goes_on else None, change)


def _subject(name: str) -> edits.Subject:
    actions = ("specification.set", "specification.confirmed", "specification.deleted")
    return edits.Subject(*actions, name=name)
