from dataclasses import replace
from typing import Annotated

from fastapi import Depends, Query

from varisource_schemas.alarms import Alarm, AlarmDetail, AlarmState, Closing
from varisource_schemas.base import Page
from varisource_schemas.diagnoses import AlarmKind
from varisource_schemas.shapes import MAX_SOURCE_NUMBER
from varisource_services.alarms import describing, workflow
from varisource_services.api.context import NewestFirst, RowId, Service, StreamName
from varisource_services.api.guard import CHANGE, Editing, guarded_router, open_to
from varisource_services.store import streams
from varisource_services.store.alarms import AlarmFilter

router = guarded_router("alarms")

_ANY_OF = Query(description="Repeat it for any of several.", default_factory=list)


async def _filter(
    state: Annotated[list[AlarmState], _ANY_OF],
    kind: Annotated[list[AlarmKind], _ANY_OF],
    source: Annotated[int | None, Query(ge=1, le=MAX_SOURCE_NUMBER)] = None,
) -> AlarmFilter:
    return AlarmFilter(None, set(state), set(kind), source)


Filter = Annotated[AlarmFilter, Depends(_filter)]


@router.get("/alarms")
def list_all_alarms(
    service: Service, window: NewestFirst, only: Filter, station: str | None = None
) -> Page[Alarm]:
    """Those of every stream, or of one station and its part numbers."""
    only = replace(only, station=station)
    return describing.page(service.database, service.scorers, only, window)


@router.get("/streams/{stream}/alarms")
def list_alarms(
    service: Service, stream: StreamName, window: NewestFirst, only: Filter
) -> Page[Alarm]:
    """Each with its diagnosis as of now."""
    only = replace(only, stream_id=streams.look_up(service.database, stream).id)
    return describing.page(service.database, service.scorers, only, window)


@router.get("/streams/{stream}/alarms/{alarm}")
def get_alarm(service: Service, stream: StreamName, alarm: RowId) -> AlarmDetail:
    """With the shapes before and after, and the earlier alarms that looked alike."""
    stream_id = streams.look_up(service.database, stream).id
    return describing.in_detail(service.database, service.scorers, stream_id, alarm)


@router.post("/streams/{stream}/alarms/{alarm}/acknowledge", openapi_extra=open_to(CHANGE))
def acknowledge_alarm(service: Service, editor: Editing, stream: StreamName, alarm: RowId) -> Alarm:
    """Say that someone is looking into it."""
    workflow.acknowledge(editor, stream, alarm)
    return describing.describe(service.database, service.scorers, alarm)


@router.post("/streams/{stream}/alarms/{alarm}/close", openapi_extra=open_to(CHANGE))
def close_alarm(
    service: Service, editor: Editing, stream: StreamName, alarm: RowId, closing: Closing
) -> Alarm:
    """Record the cause and what was done. A process that is still off then raises a new alarm."""
    workflow.close(editor, service.scorers, stream, alarm, closing)
    return describing.describe(service.database, service.scorers, alarm)
