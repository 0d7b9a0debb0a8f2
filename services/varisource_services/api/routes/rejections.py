from varisource_schemas.base import Page
from varisource_schemas.rejections import Rejection
from varisource_services.api.context import Paging, RowId, Service, StreamName
from varisource_services.api.downloads import Download
from varisource_services.api.guard import guarded_router
from varisource_services.store import rejections, streams

router = guarded_router("rejections")


@router.get("/streams/{stream}/rejections")
def list_rejections(service: Service, stream: StreamName, window: Paging) -> Page[Rejection]:
    with service.database.read() as connection:
        return rejections.page(connection, streams.get(connection, stream).name, window)


@router.get("/streams/{stream}/rejections/{rejection}/payload", responses=Download.RESPONSES)
def download_rejection(service: Service, stream: StreamName, rejection: RowId) -> Download:
    """The rejected message, byte for byte."""
    with service.database.read() as connection:
        payload = rejections.read_payload(connection, stream, rejection)
    return Download(payload, f"{stream}-rejection-{rejection}.json")
