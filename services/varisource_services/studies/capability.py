"""Capability studies: a stream's specifications, held against its latest parts."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from sqlalchemy import Connection

from varisource.scans import Array, Scan
from varisource.scoring.statistics import source_name
from varisource.spc import features
from varisource.spc.capability import capability
from varisource_schemas.capability import (
    Capability,
    CapabilityStudy,
    Caution,
    Specification,
    SpecifiedCapability,
    StoredSpecification,
)
from varisource_services.errors import ServiceError
from varisource_services.scoring import Scorer, Scorers
from varisource_services.store import charts, parts, raw, streams
from varisource_services.store.database import Database
from varisource_services.store.parts import PartFilter, Search
from varisource_services.store.queries import Window
from varisource_services.store.streams import StreamState
from varisource_services.studies.specifications import described, fault

MOST_SCANS = {"profile": 5_000, "surface": 200}
USUAL_SCANS = {"profile": 500, "surface": 50}
MOST_READINGS = 20_000_000  # of profiles, which may be long
_SCANS_AT_ONCE = 50


def study(
    database: Database,
    scorers: Scorers,
    name: str,
    only: PartFilter,
    count: int | None,
    history: bool,
) -> CapabilityStudy:
    """Without a `count`, a span of time is taken whole."""
    stream = streams.look_up(database, name)
    scorer = scorers(stream.active_model) if stream.active_model else None
    kind = stream.settings.kind
    most = MOST_SCANS[kind]
    if count and count > most:
        raise ServiceError(f"A study of {kind}s takes at most {most:,} parts. Ask for fewer.")
    with database.read() as connection:
        stored = described(connection, stream)
        count = count or (most if only.since else USUAL_SCANS[kind])
        found, earlier = _latest(connection, stream, only, count, history)
    problems = {each.name: _problem(each, scorer) for each in stored}
    wanted = {each.name: each.definition for each in stored if not problems[each.name]}
    used, values = _measure(database, stream, scorer, wanted, found) if scorer else ([], {})
    studied = {name: _capability(stream, used, values[name], wanted[name]) for name in values}
    with database.read() as connection:
        ends = parts.load(connection, stream, {*used[:1], *used[-1:]}, None)
    return CapabilityStudy(
        model=stream.active_model,
        scans=len(used),
        most_scans=most,
        cut_short=earlier or len(used) < len(found),
        first_measured_at=ends[0].measured_at if ends else None,
        last_measured_at=ends[-1].measured_at if ends else None,
        items=[
            SpecifiedCapability(
                **dict(each),
                unit=features.unit_of(scorer.model, each.definition) if scorer else "",
                capability=studied.get(each.name),
                problem=problems[each.name],
            )
            for each in stored
        ],
    )


def _capability(
    stream: StreamState, sequences: Sequence[int], values: Array, definition: Specification
) -> Capability:
    found = capability(values, definition)
    removed = int(np.isnan(values[np.array(sequences) <= stream.removed_until]).sum())
    if not removed:
        return found
    message = (
        f"{removed:,} of the parts have no value, and are of an age at which "
        "VARISOURCE_KEEP_SCANS_DAYS has removed their readings."
    )
    warnings = [Caution(kind="missing", message=message), *found.warnings]
    return found.model_copy(update={"warnings": warnings})


def _problem(specification: StoredSpecification, scorer: Scorer | None) -> str | None:
    if scorer is None:
        return "The stream has no active model yet. Wait for its training."
    if not specification.confirmed:
        return (
            f"It was set for model {specification.model}, and the coordinates of model "
            f"{scorer.model_id} may mean something else. Check its limits, and PUT it again."
        )
    return fault(scorer, specification.definition)


def _latest(
    connection: Connection, stream: StreamState, only: PartFilter, count: int, history: bool
) -> tuple[list[int], bool]:
    """In order of arrival, and whether there are earlier ones."""
    if stream.period is None:
        return [], False
    every_period = replace(stream, period=replace(stream.period, first_sequence=1))
    search = Search.plan(connection, every_period, replace(only, charted=not history))
    found, cursor = search.page(connection, Window(count, newest_first=True))
    return found[::-1], cursor is not None


def _measure(
    database: Database,
    stream: StreamState,
    scorer: Scorer,
    wanted: Mapping[str, Specification],
    sequences: list[int],
) -> tuple[list[int], dict[str, Array]]:
    """The last of these scans, as far back as `MOST_READINGS` allows, and their values by name.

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
        )
    stored = {name: table[source_name(number)] for name, number in sources.items()}
    values = pd.DataFrame(stored, sequences, list(wanted), np.float64)
    unscored = set(values.index[np.isnan(table["flag"])].tolist()) if sources else set()
    needed = sequences if on_scans else sorted(unscored)
    readings = 0
    while needed and readings < MOST_READINGS:
        needed, some = needed[:-_SCANS_AT_ONCE], needed[-_SCANS_AT_ONCE:]
        with database.read() as connection:
            scans = raw.load(database, connection, stream, some)
        readings += sum(len(scan.z) for scan in scans.values())
        if on_scans and scans:
            readable = (raw.unless_lost(scan) or Scan() for scan in scans.values())  # or no value
            found = features.measure(model, list(on_scans.values()), readable)
            values.loc[list(scans), list(on_scans)] = found
        if fresh := [sequence for sequence in scans if sequence in unscored]:
            places = [score.coordinates for score in scorer.score([scans[at] for at in fresh])]
            rows = [
                [place and place[number - 1] for number in sources.values()] for place in places
            ]
            values.loc[fresh, list(sources)] = np.array(rows, dtype=np.float64)
    if needed:
        values = values[values.index > needed[-1]]
    return values.index.tolist(), {name: values[name].to_numpy() for name in wanted}
