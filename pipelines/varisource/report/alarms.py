"""The alarms of a run, as the report tells them."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from varisource.ordering import epoch_seconds
from varisource.report.charts import Charts
from varisource.report.drawings import Drawings
from varisource.report.figures import Figure
from varisource.scans import Scan
from varisource.scoring.assessment import Assessment
from varisource.scoring.statistics import source_name
from varisource.spc.causes.history import Event
from varisource.spc.episodes import FoundAlarm
from varisource_schemas.diagnoses import Diagnosis

SHOWN_IN_FULL = 6
_LEAST_CONTEXT, _MOST_CONTEXT = 100, 1000  # parts before the start, and after the alarm
_LOST_SCAN = 5  # weighs as much as a part that is so many sigmas off
_SIGMAS_PER_RATIO = 3


@dataclass(frozen=True)
class AlarmView:
    """Parts are numbered from 1. Only the most important alarms have figures."""

    number: int
    diagnosis: Diagnosis
    raised: int
    ended: int | None
    shapes: Figure | None
    chart: Figure | None

    @property
    def span(self) -> Figure:
        """For the charts. On those of other statistics it is faint."""
        found = self.diagnosis
        sources = [source_name(move.source) for move in found.moves]
        others = {"residual": ["residual", "local"], "unscored": [], "dropouts": [], "untagged": []}
        return {
            "number": self.number,
            "first": found.first_sequence,
            "last": self.diagnosis.last_sequence or self.ended,
            "statistics": sources + others.get(found.kind, ["t2"]),
        }


def alarm_views(
    alarms: Sequence[FoundAlarm], assessed: Assessment, charts: Charts, drawings: Drawings
) -> list[AlarmView]:
    """In the order in which they were raised."""
    ranked = sorted(alarms, key=lambda alarm: _importance(alarm, len(assessed.flags)), reverse=True)
    views = []
    for number, alarm in enumerate(alarms, start=1):
        found, shapes, chart = alarm.finding.diagnosis, None, None
        if any(alarm is each for each in ranked[:SHOWN_IN_FULL]):
            chart = _chart(alarm, assessed, charts) | {"alarm": number}
            if found.moves or alarm.finding.pattern is not None:
                shapes = drawings.change(alarm.finding)
        views.append(AlarmView(number, found, alarm.raised, alarm.ended, shapes, chart))
    return views


def event_marks(events: Sequence[Event], scans: Sequence[Scan]) -> list[Figure]:
    """Each at the first of the ordered `scans` that follows it; none if it lies outside them."""
    times = [epoch_seconds(scan.measured_at) for scan in scans if events and scan.measured_at]
    marks = []
    for event in sorted(events, key=lambda event: epoch_seconds(event.at)):
        at = epoch_seconds(event.at)
        sequence = bisect_left(times, at) + 1 if times and times[0] <= at <= times[-1] else None
        marks.append(
            {"at": str(event.at), "kind": event.kind, "note": event.note, "sequence": sequence}
        )
    return marks


def _importance(alarm: FoundAlarm, n_parts: int) -> float:
    """Roughly the sigmas by which a part was off, times the parts that were made meanwhile."""
    found = alarm.finding.diagnosis
    ratios = [found.residual_ratio or 1, *(move.scatter for move in found.moves)]
    size = max(
        1,
        _SIGMAS_PER_RATIO * (max(ratios) - 1),
        _LOST_SCAN * (found.share or 0),
        *(abs(move.sigmas) for move in found.moves),
    )
    return size * ((alarm.ended or n_parts) - found.first_sequence + 1)


def _chart(alarm: FoundAlarm, assessed: Assessment, charts: Charts) -> Figure:
    found = alarm.finding.diagnosis
    start, last = found.first_sequence - 1, alarm.ended or len(assessed.flags)
    # A drift shows only over its length; a step shows best from close by.
    lasted = (last if found.kind == "drift" else alarm.raised) - start
    context = min(max(lasted, _LEAST_CONTEXT), _MOST_CONTEXT)
    statistic = "missing" if found.source is None else source_name(found.source)
    if found.kind == "residual":
        statistic = max(
            ("residual", "local"),
            key=lambda name: (
                np.nanquantile(assessed[name][start:last], 0.75)
                / (charts.limited[name].high or 1e300)
            ),
        )
    group = next((each for each in found.suspects[:1] if each.kind == "group"), None)
    return charts.control(statistic, slice(max(start - context, 0), alarm.raised + context), group)
