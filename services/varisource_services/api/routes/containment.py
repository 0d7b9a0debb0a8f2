from itertools import chain
from typing import Annotated

from fastapi import Depends, Query, Response

from varisource_schemas.base import Page
from varisource_schemas.containment import (
    Containment,
    Decision,
    DecisionRequest,
    Disposition,
    ListedPart,
    PartChoice,
    PartState,
)
from varisource_schemas.tags import TagFilter
from varisource_schemas.verdicts import Verdict
from varisource_services.api.context import NewestFirst, Paging, RowId, Service, StreamName
from varisource_services.api.downloads import a_file, streamed
from varisource_services.api.guard import CHANGE, SCORE, Editing, guarded_router, open_to
from varisource_services.containment import deciding, listing, part_states
from varisource_services.exports import formats, suspects
from varisource_services.store import holds, streams

router = guarded_router("containment")

_ALARM = "/streams/{stream}/alarms/{alarm}"
_Number = Annotated[int | None, Query(ge=1, le=10**15)]


async def _choice(
    state: Disposition | None = None,
    suspect: bool | None = None,
    verdict: Verdict | None = None,
    tag: TagFilter | None = None,
    first_sequence: _Number = None,
    last_sequence: _Number = None,
) -> PartChoice:
    return PartChoice(**locals())


def _diagnosed(service: Service, stream: StreamName, alarm: RowId) -> int:
    listing.refresh(service.database, service.scorers, stream, alarm)
    return alarm


Choice = Annotated[PartChoice, Depends(_choice)]
Diagnosed = Annotated[int, Depends(_diagnosed)]


@router.get(_ALARM + "/containment")
def get_containment(service: Service, stream: StreamName, alarm_id: Diagnosed) -> Containment:
    """Summarise an alarm's suspect parts.

    This says which parts are suspect, what has become of them, and whether the process is back. An
    alarm for a silent line has no suspects.
    """
    return listing.containment(service.database, stream, alarm_id)


@router.get(_ALARM + "/parts")
def list_suspects(
    service: Service, stream: StreamName, alarm_id: Diagnosed, only: Choice, window: Paging
) -> Page[ListedPart]:
    """List an alarm's suspect parts.

    The list also has any other part that was decided on under this alarm.
    """
    return listing.page(service.database, stream, alarm_id, only, window)


@router.get(_ALARM + "/parts.csv", responses=a_file("text/csv"))
def export_suspects(
    service: Service, stream: StreamName, alarm_id: Diagnosed, only: Choice
) -> Response:
    """Export an alarm's suspect parts."""
    rows = suspects.rows(listing.pieces(service.database, stream, alarm_id, only))
    content = formats.csv_of(suspects.COLUMNS, chain([next(rows)], rows))  # a refusal comes first
    return streamed(content, f"{stream}-alarm-{alarm_id}-parts.csv", "text/csv")


@router.post("/streams/{stream}/decisions", status_code=201, openapi_extra=open_to(CHANGE))
def decide(
    service: Service, editor: Editing, stream: StreamName, request: DecisionRequest
) -> Decision:
    """Hold, release or scrap parts.

    Holding all of an alarm's parts also holds those still to come, until all are released together.
    Each alarm holds a part by itself, so a release lifts only the hold under the given alarm, or
    with no `alarm` the hold by hand. Scrapping is final. A decision covers every scan of a part id.

    If one of `parts` is unknown or scrapped, nothing is changed. A decision that would change
    nothing gets 409. The stream's scans wait while a decision is stored.
    """
    if request.alarm and request.action == "hold":
        listing.refresh(service.database, service.scorers, stream, request.alarm)
    return deciding.decide(editor, stream, request)


@router.get("/streams/{stream}/decisions")
def list_decisions(
    service: Service,
    stream: StreamName,
    window: NewestFirst,
    alarm: _Number = None,
    part_id: str | None = None,
) -> Page[Decision]:
    """List decisions on parts."""
    with service.database.read() as connection:
        return holds.page(connection, streams.get(connection, stream).id, alarm, part_id, window)


@router.get("/streams/{stream}/held-parts")
def list_held_parts(service: Service, stream: StreamName, window: Paging) -> Page[ListedPart]:
    """List the parts on hold.

    That is every part that is held now, under an alarm or by hand.
    """
    return listing.held(service.database, stream, window)


@router.get("/streams/{stream}/part-states/{part_id:text}", openapi_extra=open_to(SCORE))
def get_part_state(service: Service, stream: StreamName, part_id: str) -> PartState:
    """Ask whether a part may pass.

    This is for a station further down the line. Let a part on only if `may_pass` is true. A part
    that was never scanned gets 404. A station answers for all its part numbers.
    """
    with service.database.snapshot() as connection:
        return part_states.look_up(connection, stream, part_id)
