"""An envelope to start from, drawn around a stream's latest good parts."""

from dataclasses import replace

from varisource.errors import VarisourceError
from varisource.spc.features import envelope_of
from varisource_schemas.capability import ProposedEnvelope
from varisource_services.errors import ConflictError, ServiceError
from varisource_services.scoring import Scorers
from varisource_services.store import raw, scores, streams
from varisource_services.store.database import Database
from varisource_services.store.parts import PartFilter, Search
from varisource_services.store.queries import Window

FEWEST_PARTS, USUAL_PARTS, MOST_PARTS = 10, 300, 2_000
_MOST_BYTES = 128 * 2**20


def propose(
    database: Database,
    scorers: Scorers,
    name: str,
    only: PartFilter,
    count: int,
    margin: float,
    channel: str | None,
) -> ProposedEnvelope:
    """Of the latest `count` parts that are not flagged, those that failed are left out too."""
    stream = streams.look_up(database, name)
    model = scorers(stream.needed_model()).model
    with database.read() as connection:
        search = Search.plan(connection, stream, replace(only, flag=False))
        latest, _ = search.page(connection, Window(count, newest_first=True))
        given = scores.judgements(connection, stream.id, latest)
        good = sorted(n for n, each in given.items() if each.verdict != "fail")
        good = list(raw.first_within(connection, stream, good, _MOST_BYTES))
        scans = raw.load(database, connection, stream, good)
    if len(scans) < FEWEST_PARTS:
        raise ConflictError(
            f"An envelope needs at least {FEWEST_PARTS} parts that are neither flagged nor failed, "
            f"and these have {len(scans)}. Choose more."
        )
    try:
        definition = envelope_of(model, scans.values(), margin, channel)
    except VarisourceError as error:
        raise ServiceError(str(error)) from error
    return ProposedEnvelope(
        definition=definition, parts=len(scans), first_sequence=min(scans), last_sequence=max(scans)
    )
