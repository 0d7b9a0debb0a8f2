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
    """List all streams' alarms.

    Archived streams are left out. `station` keeps to one station and its part numbers.
    """
    only = replace(only, station=station)
    return describing.page(service.database, service.scorers, only, window)


@router.get("/streams/{stream}/alarms")
def list_alarms(
    service: Service, stream: StreamName, window: NewestFirst, only: Filter
) -> Page[Alarm]:
    """List alarms.

    A list brings at most 25 diagnoses up to date, for at most 5 seconds, and leaves the rest
    `pending`.
    """
    only = replace(only, stream_id=streams.look_up(service.database, stream).id)
    return describing.page(service.database, service.scorers, only, window)


@router.get("/streams/{stream}/alarms/{alarm}")
def get_alarm(service: Service, stream: StreamName, alarm: RowId) -> AlarmDetail:
    """Get an alarm and its diagnosis.

    It comes with the shapes before and after, and up to five earlier alarms that looked alike. The
    latest 500 alarms and the latest 500 closed ones are compared.
    """
    stream_id = streams.look_up(service.database, stream).id
    return describing.in_detail(service.database, service.scorers, stream_id, alarm)


@router.post("/streams/{stream}/alarms/{alarm}/acknowledge", openapi_extra=open_to(CHANGE))
def acknowledge_alarm(service: Service, editor: Editing, stream: StreamName, alarm: RowId) -> Alarm:
    """Acknowledge an alarm.

    This says that someone is looking into it, and cancels its escalations. Repeating it changes
    nothing.
    """
    workflow.acknowledge(editor, stream, alarm)
    return describing.describe(service.database, service.scorers, alarm)


@router.post("/streams/{stream}/alarms/{alarm}/close", openapi_extra=open_to(CHANGE))
def close_alarm(
    service: Service, editor: Editing, stream: StreamName, alarm: RowId, closing: Closing
) -> Alarm:
    """Close an alarm, with cause and action.

    Its charts start again 50 parts later, since parts made before the repair may still be on their
    way. A process that is still off then raises a new alarm, which `repeats` this one. Changing a
    closed alarm gets 409, unless new limits closed it.
    """
    workflow.close(editor, service.scorers, stream, alarm, closing)
    return describing.describe(service.database, service.scorers, alarm)
