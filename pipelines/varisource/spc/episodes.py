"""The alarms of a finished run of parts, as the service would have raised them."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import zip_longest

import numpy as np

from varisource.model import VariationModel
from varisource.ordering import time_order
from varisource.prepare.inputs import as_parts, as_scans
from varisource.scans import Array, Scan
from varisource.scoring.assessment import Columns
from varisource.spc.causes.diagnosis import PARTS_AFTER, PARTS_BEFORE, Finding, diagnose
from varisource.spc.causes.history import Event, History
from varisource.spc.containment import others_changed, suspect_range
from varisource.spc.watch.monitor import Monitor, MonitorState
from varisource_schemas.diagnoses import DEFAULT_BUDGET


@dataclass(frozen=True)
class FoundAlarm:
    """Parts are numbered from 1, in time order."""

    raised: int
    ended: int | None
    finding: Finding
    suspects: Sequence[int] = ()  # the suspect parts in time order, as rows of the scans given


def find_alarms(
    model: VariationModel,
    scans: Sequence[Scan] | Array,
    assessed: Columns,
    budget: int = DEFAULT_BUDGET,
    events: Sequence[Event] = (),
) -> list[FoundAlarm]:
    """`assessed` is what the model made of `scans`, row for row. They are taken in time order."""
    scans = as_scans(as_parts(scans))
    order = time_order(scans)
    scans, limits = [scans[row] for row in order.tolist()], model.limits_
    in_order = {name: np.asarray(assessed[name])[order] for name in assessed}
    history = History.of(scans, in_order, events)
    monitor = Monitor(limits, model.source_numbers_, budget)
    changes = monitor.advance(MonitorState(), history.readings)[1]
    ends = {change.signal.raised: change.number for change in changes if change.kind == "ended"}

    def load(numbers: Sequence[int]) -> list[Scan]:
        return [scans[number - 1] for number in numbers]

    signals, alarms = [change.signal for change in changes if change.kind == "raised"], []
    for signal, later in zip_longest(signals, signals[1:]):
        ended = ends.get(signal.raised)
        last = min(signal.raised + PARTS_AFTER, ended or len(scans))
        if later:
            last = min(last, later.last_before(signal.raised))
        window = history[max(signal.began - 1 - PARTS_BEFORE, 0) : last]
        finding = diagnose(model, signal, window, load, later=later)
        span = suspect_range(signal, finding.diagnosis, ended)
        rows = list(range(span.first - 1, span.last or len(scans)))
        others = [n for n in rows if in_order["flag"][n] and not span.takes(scans[n].tags)]
        if not others_changed(others, limits.flag_rate):
            rows = [n for n in rows if span.takes(scans[n].tags)]
        alarms.append(FoundAlarm(signal.raised, ended, finding, order[rows].tolist()))
    return alarms
