from typing import Annotated

from fastapi import Query
from pydantic import Field

from varisource_schemas.base import Page
from varisource_schemas.capability import ProposedEnvelope
from varisource_schemas.rules import RulesVersion
from varisource_schemas.scans import ChannelName
from varisource_services.api.context import NewestFirst, RowId, Service, StreamName
from varisource_services.api.filters import Selection
from varisource_services.api.guard import guarded_router
from varisource_services.store import rules, streams
from varisource_services.studies import envelopes

router = guarded_router("verdicts")


class EnvelopeQuery(Selection):
    margin: float = Field(ge=1e-12, le=1e12, description="Its distance from the outermost part.")
    channel: ChannelName | None = None
    parts: int = Field(
        default=envelopes.USUAL_PARTS,
        ge=envelopes.FEWEST_PARTS,
        le=envelopes.MOST_PARTS,
        description="The latest so many.",
    )


@router.get("/streams/{stream}/rules")
def list_rules(service: Service, stream: StreamName, window: NewestFirst) -> Page[RulesVersion]:
    """List versions of the verdict rules.

    The newest is in force.
    """
    with service.database.read() as connection:
        return rules.page(connection, streams.get(connection, stream).id, window)


@router.get("/streams/{stream}/rules/{version}")
def get_rules(service: Service, stream: StreamName, version: RowId) -> RulesVersion:
    """Get a version of the rules."""
    with service.database.read() as connection:
        return rules.get(connection, streams.get(connection, stream).id, version)


@router.get("/streams/{stream}/envelope")
def propose_envelope(
    service: Service, stream: StreamName, query: Annotated[EnvelopeQuery, Query()]
) -> ProposedEnvelope:
    """Propose an envelope around good parts.

    It is drawn around the latest parts that are neither flagged nor failed, as far in x as all of
    them reach. Nothing is stored.
    """
    return envelopes.propose(
        service.database,
        service.scorers,
        stream,
        query.filter,
        query.parts,
        query.margin,
        query.channel,
    )
