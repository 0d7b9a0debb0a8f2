from varisource_schemas.base import Page
from varisource_schemas.parts import Part, StoredScan
from varisource_schemas.tags import TagUpdate
from varisource_services.api.context import Paging, Service, StreamName
from varisource_services.api.filters import ChosenModel, Filter
from varisource_services.api.guard import CHANGE, Editing, guarded_router, open_to
from varisource_services.store import parts, streams
from varisource_services.streams import tagging

router = guarded_router("parts")


@router.get("/streams/{stream}/parts")
def list_parts(
    service: Service, stream: StreamName, window: Paging, only: Filter
) -> Page[StoredScan]:
    """List scans with their scores.

    There is one item per scan, in order of arrival. With `model`, that model's scores are shown and
    filtered, and are null where it has not scored the scan. A scan with no score matches neither
    value of `flag`, and has the verdict `none`.

    Flags and tags are indexed. Coordinates are not, so a rare range reads through the stream unless
    another filter narrows it. So does a range of time with over 20,000 scans, up to its first
    match.
    """
    with service.database.read() as connection:
        return parts.page(
            connection, streams.get_with(connection, stream, only.model), only, window
        )


@router.get("/streams/{stream}/parts/{part_id:text}")
def get_part(service: Service, stream: StreamName, part_id: str, model: ChosenModel = None) -> Part:
    """Get one part.

    This gives its latest scan with its score under each model, and its other scans. Percent-encode
    the id; a `/` may stay as it is.
    """
    with service.database.read() as connection:
        return parts.get(connection, streams.get_with(connection, stream, model), part_id, model)


@router.patch("/streams/{stream}/parts/{part_id:text}", openapi_extra=open_to(CHANGE))
def tag_part(editor: Editing, stream: StreamName, part_id: str, update: TagUpdate) -> Part:
    """Add, correct or remove tags.

    Use it for what is known only later, such as a lab result. Once a tag has been set or removed
    here, sending an old file again brings none of its earlier values back.
    """
    return tagging.tag_part(editor, stream, part_id, update.tags)
