from typing import Annotated

from fastapi import Query

from varisource_schemas.access import AuditEntry
from varisource_schemas.base import Page
from varisource_schemas.streams import STREAM_NAME_PATTERN
from varisource_services.api.context import Paging, Service
from varisource_services.api.guard import CHANGE, guarded_router, open_to
from varisource_services.store import audit

router = guarded_router("audit")


@router.get("/audit", openapi_extra=open_to(CHANGE))
def list_audit_entries(
    service: Service,
    window: Paging,
    stream: Annotated[str | None, Query(pattern=STREAM_NAME_PATTERN)] = None,
    actor: str | None = None,
    action: str | None = None,
) -> Page[AuditEntry]:
    """Read the audit log.

    It says who changed what, in order. An entry is stored with the change that it records, and no
    route alters or deletes one.
    """
    with service.database.read() as connection:
        return audit.page(connection, window, stream, actor, action)
