"""Finding, among a run of parts, the change that a signal is about."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import tzinfo
from functools import partial

import numpy as np
import pandas as pd

from varisource.model import VariationModel
from varisource.ordering import epoch_seconds
from varisource.scans import Array
from varisource.scoring.adjustment import lack, value_codes
from varisource.spc.causes import leads
from varisource.spc.causes.earlier import Earlier
from varisource.spc.causes.history import History
from varisource.spc.causes.leads import Lead
from varisource.spc.causes.onset import Onset, locate
from varisource.spc.causes.suspects import Moment, find_suspects
from varisource.spc.watch.cusum_set import SETTLING_PARTS
from varisource.spc.watch.state import Signal
from varisource.tags import TagColumn, tag_columns
from varisource_schemas.diagnoses import Suspect

COUNTED = ("unscored", "dropouts", "untagged")
_CLEAR_GROUP = 0.01
_COUNT_NOISE = 0.25
_CLEAR_MOVE, _LEAST_MOVE = 3.0, 0.3  # in standard errors, and in σ of good parts
_FEWEST_FOR_A_LEVEL = 10
_LOOK_BACK, _LOOK_BACK_ON_TOP = 100, 10


@dataclass(frozen=True)
class Case:
    """Its rows are those of the parts that the lead has a value for."""

    lead: Lead
    onset: Onset
    suspects: list[Suspect]
    group: Array  # (parts,) bool: the parts that the first suspect names, or else all
    raised: int
    earlier: Earlier
    only: bool = False  # the other groups changed far less, if at all
    alone: bool = False  # and none of them shows any change

    @property
    def changed(self) -> Array:
        return self.onset.start + np.flatnonzero(self.group[self.onset.rows])


def investigate(
    model: VariationModel,
    signal: Signal,
    history: History,
    sizes: Array,
    zone: tzinfo | None,
    statistic: int | None = None,
) -> Case:
    """`sizes` (sources,) say how much one σ of each changes a part. Where the scans have
    shown which `statistic` it is about, that leads."""
    readings, limits = history.readings, model.limits_
    climbing = np.flatnonzero(
        (readings.numbers >= signal.began) & (readings.numbers <= signal.raised)
    )
    began, raised = climbing[[0, -1]].tolist() if len(climbing) else [len(readings) - 1] * 2
    # A drift is under way well before a chart starts to climb. Further back lie other events.
    back = _LOOK_BACK_ON_TOP if signal.on_top else max(2 * (raised - began), _LOOK_BACK)
    earliest = max(began - back, 0)
    own = model.n_sources_ if signal.source is None else model.column_of(signal.source)
    earlier = Earlier.of(signal, own, readings, limits.reference, slice(began, raised + 1))
    columns, events = tag_columns(history.tags), _moments(history, zone)
    if signal.kind in COUNTED:
        hits = {
            "unscored": ~readings.scored,
            "dropouts": readings.missing > limits.missing,
            "untagged": lack(limits.accepted, history.tags),
        }[signal.kind]
        lead, earliest = Lead(signal.kind, None, hits.astype(float), _COUNT_NOISE), began
    else:
        until = raised + 1 + SETTLING_PARTS  # what comes later has an alarm of its own
        every = leads.candidates(readings, limits.reference, earlier, sizes)
        if signal.group and own in earlier.statistics:
            for column in (each for each in columns if each.name == signal.group[0]):
                every = [_from_own_levels(each, column, began) for each in every]
        wanted = None if statistic == model.n_sources_ else statistic
        shown = [each for each in every if each.column == wanted and each.kind != "scatter"]
        every = shown if shown and statistic is not None else every
        lead = leads.choose(every, readings, limits.reference, earliest, raised, until)

    def examine(lead: Lead, among: Array | None = None) -> Case:
        onset = locate(lead.values, earliest, raised, lead.noise, ramps=lead.kind == "shift")
        onset = onset if among is None else _among(lead, among, onset, earliest, raised)
        suspects = find_suspects(lead.values, onset, columns, events)
        case = Case(lead, onset, suspects, np.ones(len(readings), dtype=bool), raised, earlier)
        return _narrowed(case, columns, earliest)

    case, charted = examine(lead), None
    if signal.group:
        charted = value_codes(history.tags, signal.group[0], signal.group[1:]) == 0
    may_hide_one = lead.kind in ("scatter", "residual") and any(c.has_groups for c in columns)
    if charted is None and not may_hide_one:
        return case
    # One cavity that shifts looks like scatter, a poor fit or nothing, until it is told apart.
    shifts = [examine(each, charted) for each in every if each.kind == "shift"]
    clear = [s for s in shifts if not s.group.all() and s.suspects[0].p_value < _CLEAR_GROUP]
    rivals = [*clear, *[case] * (lead.kind == "residual")]

    def size(each: Case) -> float:
        return leads.mean_square(each.lead, each.onset, each.changed, readings, limits.reference)

    return max(rivals, key=size, default=case)


def _from_own_levels(lead: Lead, column: TagColumn, began: int) -> Lead:
    """One cavity may already be off when another goes wrong."""
    rows = slice(max(began - _FEWEST_FOR_A_LEVEL * len(column.values), 0), began)
    levels = pd.Series(lead.values[rows]).groupby(column.codes[rows]).mean()
    return replace(lead, values=lead.values - levels.reindex(column.codes).fillna(0).to_numpy())


def _narrowed(case: Case, columns: Sequence[TagColumn], earliest: int) -> Case:
    """Where one group leads the suspects, the change is measured and dated on its parts."""
    if not case.suspects or (first := case.suspects[0]).kind != "group":
        return case
    column = next(each for each in columns if each.name == first.tag)
    group, lead = column.has(first.value), case.lead
    others = lead.values[case.onset.rows][~group[case.onset.rows]]
    onset = _among(lead, group, case.onset, earliest, case.raised)
    if onset is case.onset:
        return case
    rest = abs(others.mean() - level_before(lead.values, ~group, onset.start))
    only = rest < max(0.2 * abs(onset.size), 2.5 * others.std() / np.sqrt(len(others)))
    only &= not any((each.kind, each.tag) == (first.kind, first.tag) for each in case.suspects[1:])
    alone = only and not _another_moved(lead.values, onset, column, group)
    return replace(case, onset=onset, group=group, only=bool(only), alone=bool(alone))


def _another_moved(values: Array, onset: Onset, column: TagColumn, group: Array) -> bool:
    """Any other group by itself, or all of them together, against its own earlier parts."""
    rows = np.arange(len(values))
    since, before = (rows >= onset.start) & (rows < onset.end), rows < onset.start
    scatter = values[~group & since].std()
    others = [column.codes == code for code in np.unique(column.codes[~group & since])]
    for own in [~group, *others]:
        now, then = values[own & since], values[own & before]
        known = len(then) >= _FEWEST_FOR_A_LEVEL
        move = abs(now.mean() - (then.mean() if known else 0))
        error = scatter * np.sqrt(1 / len(now) + (1 / len(then) if known else 0))
        if move > max(_CLEAR_MOVE * error, _LEAST_MOVE):
            return True
    return False


def _among(lead: Lead, group: Array, of_all: Onset, earliest: int, raised: int) -> Onset:
    """The onset on the parts of `group` (parts,) alone, if any came in time."""
    rows = np.flatnonzero(group)
    low, high = np.searchsorted(rows, [earliest, raised + 1]).tolist()
    if high <= low:
        return of_all
    values = lead.values[rows] - level_before(lead.values, group, of_all.start)
    own = locate(values, low, high - 1, min(lead.noise, 1), ramps=lead.kind == "shift")
    return replace(
        own,
        likelihoods=of_all.likelihoods,
        start=int(rows[own.start]),
        end=int(rows[own.end - 1]) + 1 if own.end < len(rows) else len(group),
        ramp=int(rows[own.start + own.ramp - 1] - rows[own.start]) + 1,
        plausible=(int(rows[own.plausible[0]]), int(rows[own.plausible[1]])),
    )


def level_before(values: Array, group: Array, row: int) -> float:
    """A cavity may always have stood apart from the others. What chance explains is left out."""
    before = values[:row][group[:row]]
    if len(before) < _FEWEST_FOR_A_LEVEL or group.all():
        return 0.0
    mean = float(before.mean())
    return mean * max(1 - 2 * float(before.var()) / len(before) / max(mean**2, 1e-300), 0)


def _moments(history: History, zone: tzinfo | None) -> list[Moment]:
    """Each event, at the first part that followed it."""
    if not history.events:
        return []
    seconds = partial(epoch_seconds, zone=zone)
    times = np.maximum.accumulate([seconds(time) if time else -np.inf for time in history.times])
    moments = []
    for event in sorted(history.events, key=lambda event: seconds(event.at)):
        if 0 < (row := int(np.searchsorted(times, seconds(event.at)))) < len(times):
            what = "an event" if event.kind == "other" else f"a {event.kind.replace('_', ' ')}"
            note = f" ({event.note[:80]})" if event.note else ""
            moments.append(Moment(row, event.kind, f"{what}{note} was logged"))
    return moments
