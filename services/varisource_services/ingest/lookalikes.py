"""Saying of a flagged part which other part number of its station it would pass as.

Only a part that is scored as it arrives is compared, with the part numbers that were last made and
have a model. Two that differ by less than their own variation can't be told apart.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice

from sqlalchemy import Connection

from varisource.errors import ModelFileError
from varisource.scans import Scan
from varisource.scoring.assessment import LOOKS_LIKE
from varisource_schemas.parts import Score
from varisource_schemas.sizes import DEFAULT_PART_NUMBERS
from varisource_services.scoring import Scorers
from varisource_services.store import periods, stations, streams
from varisource_services.store.database import Database
from varisource_services.store.periods import Period
from varisource_services.store.streams import StreamState

MOST_COMPARED = DEFAULT_PART_NUMBERS  # each costs a model in memory, and a scoring of the part


def named(
    database: Database,
    scorers: Scorers,
    stream: StreamState,
    scans: Sequence[Scan],
    scores: Sequence[Score],
) -> list[Score]:
    """The scores, where a reason may now end in "looks like TAG VALUE"."""
    flagged = [row for row, score in enumerate(scores) if score.flag]
    if not flagged:
        return list(scores)
    with database.read() as connection:
        others = list(islice(_others(connection, stream), MOST_COMPARED))
    passed: dict[int, list[tuple[float, str]]] = {}
    for words, period in others:
        with suppress(ModelFileError):  # the scans of that part number show it
            scorer = scorers.of(period)
            rows = [row for row in flagged if not scorer.model.mismatch(scans[row])]
            for row, score in zip(rows, scorer.score([scans[row] for row in rows]), strict=True):
                if not score.flag:
                    passed.setdefault(row, []).append((score.severity, words))
    renamed = list(scores)
    for row, passes in passed.items():
        reason = f"{scores[row].reason.removesuffix('.')}{LOOKS_LIKE}{min(passes)[1]}"
        renamed[row] = scores[row].model_copy(update={"reason": reason})
    return renamed


def _others(connection: Connection, stream: StreamState) -> Iterator[tuple[str, Period]]:
    """The tag and value of each that has a model, the most recently made first."""
    station = streams.find(connection, stream.station or "")
    if not (station and (tag := station.settings.part_number_tag)):
        return
    for each in stations.members(connection, station.name):
        in_use = each.part_number and each.id != stream.id and each.state != "archived"
        if in_use and (period := periods.current_period(connection, each.id)):
            yield f"{tag} {each.part_number}", period
