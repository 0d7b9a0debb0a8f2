from typing import Annotated

from fastapi import Query

from varisource_schemas.base import Page
from varisource_schemas.rejections import (
    STRAY,
    Cause,
    Dismissed,
    DismissRequest,
    Loss,
    Rejection,
    Replayed,
    ReplayRequest,
)
from varisource_services.api.context import Paging, RowId, Service, StreamName
from varisource_services.api.downloads import Download, a_file
from varisource_services.api.guard import CHANGE, Actor, guarded_router, open_to
from varisource_services.ingest.replay import dismiss, replay
from varisource_services.store import messaging, rejections
from varisource_services.store.rejections import RejectionFilter

router = guarded_router("rejections")

Open = Annotated[bool, Query(description="False lists those that have been stored since.")]


@router.get("/rejections")
def list_all_rejections(
    service: Service,
    window: Paging,
    cause: Cause | None = None,
    open: Open = True,
    stray: Annotated[
        bool, Query(description="Only those under a name that no stream has.")
    ] = False,
) -> Page[Rejection]:
    """List all rejected messages.

    Those that name no stream, or a misspelt one, are found only here. One that has since been
    stored is kept until it is 30 days old.
    """
    only = RejectionFilter(STRAY if stray else None, cause, open=open)
    with service.database.read() as connection:
        return rejections.page(connection, only, window)


@router.post("/rejections/dismiss", openapi_extra=open_to(CHANGE))
def dismiss_rejections(service: Service, actor: Actor, request: DismissRequest) -> Dismissed:
    """Delete open rejections for good.

    Nothing else removes an open one, except deleting its stream.
    """
    return dismiss(service.database, actor, request)


@router.get("/rejections/{rejection}/payload", responses=a_file())
def download_rejection(service: Service, rejection: RowId) -> Download:
    """Download a rejected message.

    It comes byte for byte as it was sent.
    """
    with service.database.read() as connection:
        return Download(rejections.read_payload(connection, rejection), f"rejection-{rejection}")


@router.get("/streams/{stream}/rejections")
def list_rejections(
    service: Service,
    stream: StreamName,
    window: Paging,
    cause: Cause | None = None,
    open: Open = True,
) -> Page[Rejection]:
    """List rejected messages.

    The stream need not exist yet. Those of a part number are filed under its station.
    """
    with service.database.read() as connection:
        return rejections.page(connection, RejectionFilter(stream, cause, open=open), window)


@router.post("/streams/{stream}/rejections/replay", openapi_extra=open_to(CHANGE))
def replay_rejections(
    service: Service, actor: Actor, stream: StreamName, request: ReplayRequest | None = None
) -> Replayed:
    """Replay rejected messages.

    They are stored in order of time, after the stream's other scans, and are charted and published
    like any others. A misspelt `stream` inside a message is passed over. A message that names
    another real stream stays rejected, until you choose it with `filed_under`. The replay runs in
    the API's process, so mend an `internal` cause first.
    """
    return replay(service.ingestor, actor, stream, request or ReplayRequest())


@router.get("/losses")
def list_losses(service: Service, window: Paging) -> Page[Loss]:
    """List gaps in the Kafka topic.

    At each, Kafka had dropped messages before any worker read them.
    """
    with service.database.read() as connection:
        return messaging.page_of_losses(connection, window)
