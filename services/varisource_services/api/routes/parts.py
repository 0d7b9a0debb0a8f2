from typing import Annotated

from fastapi import Query
from pydantic import AfterValidator, StringConstraints
from starlette.convertors import PathConvertor, register_url_convertor

from varisource_schemas.base import Page, Time, storable
from varisource_schemas.parts import Part, StoredScan
from varisource_schemas.sizes import MAX_TAG_NAME_LENGTH, MAX_TAG_TEXT_LENGTH, MAX_TAGS
from varisource_schemas.tags import TagUpdate
from varisource_services.api.context import Paging, Service, StreamName
from varisource_services.api.guard import CHANGE, guarded_router, open_to
from varisource_services.store import parts, streams
from varisource_services.store.parts import PartFilter


class _AnyText(PathConvertor):
    regex = "(?s:.+)"  # `path` stops at a line break


def _name_and_value(tag: str) -> str:
    if ":" not in tag:
        raise ValueError("must be name:value, such as cavity:3")
    return storable(tag)


register_url_convertor("text", _AnyText())
router = guarded_router("parts")

PartId = Annotated[str, AfterValidator(storable)]
Tag = Annotated[
    str,
    StringConstraints(max_length=MAX_TAG_NAME_LENGTH + 1 + MAX_TAG_TEXT_LENGTH),
    AfterValidator(_name_and_value),
]


@router.get("/streams/{stream}/parts")
def list_parts(
    service: Service,
    stream: StreamName,
    window: Paging,
    since: Annotated[Time | None, Query(description="Measured at or after.")] = None,
    until: Annotated[Time | None, Query(description="Measured before.")] = None,
    tag: Annotated[
        list[Tag] | None, Query(max_length=MAX_TAGS, description="`name:value`; all must match.")
    ] = None,
    flag: bool | None = None,
    part_id: PartId | None = None,
) -> Page[StoredScan]:
    """One item per scan, in order of arrival."""
    only = PartFilter(since, until, tag or (), flag, part_id)
    with service.database.read() as connection:
        return parts.page(connection, streams.get(connection, stream), only, window)


@router.get("/streams/{stream}/parts/{part_id:text}")
def get_part(service: Service, stream: StreamName, part_id: PartId) -> Part:
    """A part's latest scan, with its others listed."""
    with service.database.read() as connection:
        return parts.get(connection, streams.get(connection, stream), part_id)


@router.patch("/streams/{stream}/parts/{part_id:text}", openapi_extra=open_to(CHANGE))
def tag_part(service: Service, stream: StreamName, part_id: PartId, update: TagUpdate) -> Part:
    """Add or correct tags, such as a lab result."""
    with service.database.write() as connection:
        state = streams.get(connection, stream, lock=True)
        parts.set_tags(connection, state, part_id, update.tags)
        return parts.get(connection, state, part_id)
