"""Capability studies: a stream's specifications, held against its latest parts."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Literal

import numpy as np
import pandas as pd
from sqlalchemy import Connection

from varisource.scans import Array, Scan
from varisource.scoring.readings import Readings
from varisource.scoring.statistics import STORED, source_name
from varisource.spc import features
from varisource.spc.capability import capability, once_each
from varisource.spc.tolerances import Tally
from varisource_schemas.capability import (
    Capability,
    CapabilityStudy,
    Caution,
    Specification,
    SpecifiedCapability,
    StoredSpecification,
    StudySpan,
)
from varisource_services.errors import ServiceError
from varisource_services.scoring import Scorer, Scorers, or_none
from varisource_services.store import charts, models, periods, raw, scans, streams
from varisource_services.store.database import Database
from varisource_services.store.parts import PartFilter, Search
from varisource_services.store.queries import Window
from varisource_services.store.streams import StreamState
from varisource_services.studies.specifications import described

MOST_SCANS = {"profile": 5_000, "surface": 200}
USUAL_SCANS = {"profile": 5_000, "surface": 50}  # each surface may take a registration
MOST_READINGS = 20_000_000  # of profiles, which may be long
_SCANS_AT_ONCE = 50


def study(
    database: Database,
    scorers: Scorers,
    name: str,
    only: PartFilter,
    count: int | None,
    history: bool,
    span: Literal["limits", "all"] | None,
) -> CapabilityStudy:
    """Without a `count`, a span of time is taken whole. Asking for either reaches back past the
    present limits, unless `span` says otherwise."""
    stream = streams.look_up(database, name)
    scorer = scorers.of(stream.period) if stream.period else None
    span = span or ("all" if count or only.since or only.until else "limits")
    kind = stream.settings.kind
    most = MOST_SCANS[kind]
    if count and count > most:
        raise ServiceError(f"A study of {kind}s takes at most {most:,} parts. Ask for fewer.")
    with database.read() as connection:
        stored = described(connection, stream)
        count = count or (most if only.since else USUAL_SCANS[kind])
        covered, first = _start(connection, stream) if span == "limits" else (span, 1)
        found, earlier = _latest(connection, stream, only, first, count, history)
    problems = {each.name: problem_of(each, scorer) for each in stored}
    wanted = {each.name: each.definition for each in stored if not problems[each.name]}
    listed, studied, rescans, tally = [], {}, 0, Tally()
    if scorer:
        values, table = _measure(database, stream, scorer, wanted, found, tally)
        with database.read() as connection:
            listed = list(scans.listed(connection, stream.id, values.index.tolist()))
        readings = Readings.of(table, [Scan(part_id=row.part_id) for row in listed])
        reference = scorer.model.limits_.reference
        rescans = int(reference.rescans(readings).sum())
        for name, column in values.items():
            once = once_each(column.to_numpy(), readings, reference)
            studied[name] = _noting_removed(capability(once, wanted[name]), stream, column)
    return CapabilityStudy(
        model=stream.active_model,
        span=covered,
        scans=len(listed),
        rescans=rescans,
        most_scans=most,
        cut_short=earlier or len(listed) < len(found),
        first_sequence=listed[0].sequence if listed else None,
        last_sequence=listed[-1].sequence if listed else None,
        first_measured_at=listed[0].measured_at if listed else None,
        last_measured_at=listed[-1].measured_at if listed else None,
        items=[
            SpecifiedCapability(
                **dict(each),
                unit=features.unit_of(scorer.model, each.definition) if scorer else "",
                capability=studied.get(each.name),
                problem=problems[each.name],
                shares_out=_rounded(tally.shares_out(each.definition)),
            )
            for each in stored
        ],
    )


def _rounded(shares: Array | None) -> list[float | None] | None:
    return None if shares is None else or_none(shares.round(4))


def _noting_removed(found: Capability, stream: StreamState, values: pd.Series) -> Capability:
    """`values` are by sequence number."""
    removed = int(values[values.index <= stream.removed_until].isna().sum())
    if not removed:
        return found
    message = (
        f"{removed:,} of the parts have no value, and are of an age at which "
        "VARISOURCE_KEEP_SCANS_DAYS has removed their readings."
    )
    warnings = [Caution(kind="missing", message=message), *found.warnings]
    return found.model_copy(update={"warnings": warnings})


def problem_of(specification: StoredSpecification, scorer: Scorer | None) -> str | None:
    if scorer is None:
        return "The stream has no active model yet. Wait for its training."
    if not specification.confirmed:
        return (
            f"It was set for model {specification.model}, and the coordinates of model "
            f"{scorer.model_id} may mean something else. Check its limits, and PUT it again."
        )
    return features.fault(scorer.model, specification.definition)


def _start(connection: Connection, stream: StreamState) -> tuple[StudySpan, int]:
    """Of the time since the present limits. Until a scan comes, their baseline stands in."""
    first, period = periods.charts_began(connection, stream.id), stream.period
    if period is None or first <= max(stream.last_sequence, 1):
        return "limits", first
    if origin := periods.origin_of(connection, period.limits_id):
        return "baseline", origin.spans[0][0]
    trained_from = models.get(connection, stream.id, period.model_id).first_sequence
    return ("baseline", trained_from) if trained_from else ("all", 1)


def _latest(
    connection: Connection,
    stream: StreamState,
    only: PartFilter,
    first: int,
    count: int,
    history: bool,
) -> tuple[list[int], bool]:
    """From the scan `first` on, in order of arrival, and whether there are earlier ones."""
    if stream.period is None:
        return [], False
    search = Search.plan(connection, stream, replace(only, live=not history), first)
    found, cursor = search.page(connection, Window(count, newest_first=True))
    return found[::-1], cursor is not None


def _measure(
    database: Database,
    stream: StreamState,
    scorer: Scorer,
    wanted: Mapping[str, Specification],
    sequences: list[int],
    tally: Tally,
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The last of these scans, as far back as `MOST_READINGS` allows: their values by name, and
    their stored scores.

    A scan that the active model has not scored is scored now, and that score is not stored.
    """
    model = scorer.model
    sources = {name: each.source for name, each in wanted.items() if each.source}
    on_scans = {name: each for name, each in wanted.items() if not each.source}
    with database.read() as connection:
        table = charts.assessed(
            connection,
            stream.id,
            scorer.model_id,
            model.source_numbers_,
            np.array(sequences, np.int64),
            STORED,
            adjusted=False,
        )
    stored = {name: table[source_name(number)] for name, number in sources.items()}
    values = pd.DataFrame(stored, sequences, list(wanted), np.float64)
    unscored = set(values.index[np.isnan(table["flag"])].tolist()) if sources else set()
    needed = sequences if on_scans else sorted(unscored)
    readings = 0
    while needed and readings < MOST_READINGS:
        needed, some = needed[:-_SCANS_AT_ONCE], needed[-_SCANS_AT_ONCE:]
        with database.read() as connection:
            loaded = raw.load(database, connection, stream, some)
        readings += sum(scan.points for scan in loaded.values())
        if on_scans and loaded:
            readable = (raw.unless_lost(scan) or Scan() for scan in loaded.values())  # or no value
            found = features.measure(model, list(on_scans.values()), readable, tally)
            values.loc[list(loaded), list(on_scans)] = found
        if fresh := [sequence for sequence in loaded if sequence in unscored]:
            places = [score.coordinates for score in scorer.score([loaded[at] for at in fresh])]
            rows = [
                [place and place[number - 1] for number in sources.values()] for place in places
            ]
            values.loc[fresh, list(sources)] = np.array(rows, dtype=np.float64)
    if needed:
        values = values[values.index > needed[-1]]
    return values, pd.DataFrame(table, sequences).loc[values.index]
