"""What an alarm means: which source, how far, since when, and what goes with it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime, tzinfo
from statistics import mode
from types import MappingProxyType

import numpy as np
from scipy.stats import trim_mean

from varisource.model import VariationModel
from varisource.prepare.recipe import Recipe
from varisource.scans import Array, Scan
from varisource.sources import readouts
from varisource.sources.describe import measure_move
from varisource.spc.causes import leads, sentences
from varisource.spc.causes.history import History
from varisource.spc.causes.leads import Lead
from varisource.spc.causes.onset import Onset, locate
from varisource.spc.causes.patterns import common_pattern
from varisource.spc.causes.suspects import Moment, find_suspects
from varisource.spc.causes.tags import TagColumn, tag_columns
from varisource.spc.limits import Limits
from varisource.spc.watch.bank import SETTLING_PARTS
from varisource.spc.watch.reference import WILD
from varisource.spc.watch.state import Signal
from varisource_schemas.diagnoses import Diagnosis, Move, Pattern, Suspect

PARTS_BEFORE = 1000
PARTS_AFTER = 1000
_MOST_SCANS = 40
_CLEAR_GROUP = 0.01
_FEWEST_MARKED = 5
_COUNT_NOISE = 0.25
_FEWEST_FOR_A_LEVEL = 20
_TRIM = 0.1


@dataclass(frozen=True)
class Finding:
    """The shapes are at `model.x_`. For scatter, they are of parts two standard deviations up."""

    diagnosis: Diagnosis
    before: Array
    after: Array
    pattern: Array | None


@dataclass(frozen=True)
class _Case:
    """Its rows are those of the parts that the lead has a value for."""

    lead: Lead
    onset: Onset
    suspects: list[Suspect]
    group: Array  # (parts,) bool: the parts that the first suspect names, or else all
    only: bool = False

    @property
    def changed(self) -> Array:
        return self.onset.start + np.flatnonzero(self.group[self.onset.rows])


def diagnose(
    model: VariationModel,
    limits: Limits,
    signal: Signal,
    history: History,
    load: Callable[[Sequence[int]], Sequence[Scan]],
    names: Mapping[int, str] = MappingProxyType({}),
    zone: tzinfo | None = None,
) -> Finding:
    """`history` reaches from well before the signal to the latest part that belongs to it."""
    counted = signal.kind in ("unscored", "dropouts")
    history = history if counted else history.only(history.readings.scored)
    case = _investigate(limits, signal, history, zone)
    lead, onset, changed, readings = case.lead, case.onset, case.changed, history.readings
    moves = [] if counted else _moves(model, limits, signal, case, history)
    usual = limits.reference.residual and limits.reference.residual.median
    pattern = shape = None
    if lead.kind == "residual" and usual:
        shape, pattern = _pattern(model, case, history, load, usual)
    hits = changed[lead.values[changed] >= (1 if counted else WILD)].tolist()
    last = int(changed[-1]) if onset.end < len(readings) else None
    found = Diagnosis(
        kind="drift" if onset.ramp > 1 and lead.kind == "shift" else lead.kind,
        sentence="",
        source=None if lead.column is None else model.source_numbers_[lead.column],
        first_sequence=readings.numbers[changed[0]],
        first_part_id=history.part_ids[changed[0]],
        first_measured_at=history.times[changed[0]],
        last_sequence=None if last is None else readings.numbers[last],
        start_range=tuple(readings.numbers[list(onset.plausible)].tolist()),
        parts=len(changed),
        moves=moves,
        residual_ratio=np.median(readings.residual[changed]) / usual
        if usual and not counted
        else None,
        share=len(hits) / len(changed) if lead.column is None else None,
        pattern=pattern,
        suspects=case.suspects,
        advice="",
    )
    telling = sentences.Telling(
        {source.number: source.name for source in model.sources_} | dict(names),
        model.units_,
        zone,
        None if last is None else history.part_ids[last],
        case.only,
        mode([history.reasons[row] for row in hits] or [""]).removeprefix("not scored: "),
    )
    words = {"sentence": sentences.sentence(found, telling), "advice": sentences.advice(found)}
    before, after = _shapes(model, limits, found)
    after = after if shape is None else after + np.nan_to_num(shape)
    return Finding(found.model_copy(update=words), before, after, shape)


def _investigate(limits: Limits, signal: Signal, history: History, zone: tzinfo | None) -> _Case:
    readings = history.readings
    began, raised = np.searchsorted(readings.numbers, [signal.began, signal.raised]).tolist()
    raised = min(raised, len(readings) - 1)
    # A drift is under way well before a chart starts to climb. Further back lie other events.
    earliest = max(min(began, raised) - max(2 * (raised - began), 100), 0)
    if signal.kind in ("unscored", "dropouts"):
        hits = ~readings.scored if signal.kind == "unscored" else readings.missing > limits.missing
        lead, earliest = (
            Lead(signal.kind, None, hits.astype(float), _COUNT_NOISE),
            min(began, raised),
        )
    else:
        until = raised + 1 + SETTLING_PARTS  # what comes later has an alarm of its own
        lead = leads.choose(readings, limits.reference, signal.aside, earliest, raised, until)
    columns, events = tag_columns(history.tags), _moments(history, zone)

    def examine(lead: Lead) -> _Case:
        onset = locate(lead.values, earliest, raised, lead.noise, ramps=lead.kind == "shift")
        suspects = find_suspects(lead.values, onset, columns, events)
        case = _Case(lead, onset, suspects, np.ones(len(readings), dtype=bool))
        return _narrowed(case, columns, earliest, raised)

    case = examine(lead)
    if lead.kind not in ("scatter", "residual") or not any(each.has_groups for each in columns):
        return case
    # One cavity that shifts looks like scatter or a poor fit, until the parts are told apart.
    sources = [n for n in range(len(limits.reference.sources)) if n not in signal.aside]
    shifts = [examine(leads.shift_of(readings, limits.reference, column)) for column in sources]
    clear = [s for s in shifts if not s.group.all() and s.suspects[0].p_value < _CLEAR_GROUP]
    rivals = [*clear, *[case] * (lead.kind == "residual")]

    def size(each: _Case) -> float:
        return leads.mean_square(each.lead, each.onset, each.changed, readings, limits.reference)

    return max(rivals, key=size, default=case)


def _narrowed(case: _Case, columns: Sequence[TagColumn], earliest: int, raised: int) -> _Case:
    """Where one group leads the suspects, the change is measured and dated on its parts."""
    if not case.suspects or (first := case.suspects[0]).kind != "group":
        return case
    column = next(each for each in columns if each.name == first.tag)
    group, lead = column.codes == column.values.index(first.value), case.lead
    rows, others = np.flatnonzero(group), lead.values[case.onset.rows][~group[case.onset.rows]]
    low, high = np.searchsorted(rows, [earliest, raised + 1]).tolist()
    if high <= low:
        return case
    values = lead.values[rows] - _level_before(lead.values, group, earliest)
    own = locate(values, low, high - 1, min(lead.noise, 1), ramps=lead.kind == "shift")
    onset = replace(
        own,
        start=int(rows[own.start]),
        end=int(rows[own.end - 1]) + 1 if own.end < len(rows) else len(group),
        ramp=int(rows[own.start + own.ramp - 1] - rows[own.start]) + 1,
        plausible=(int(rows[own.plausible[0]]), int(rows[own.plausible[1]])),
    )
    rest = abs(others.mean() - _level_before(lead.values, ~group, earliest))
    only = rest < max(0.2 * abs(own.size), 2.5 * others.std() / np.sqrt(len(others)))
    return replace(case, onset=onset, group=group, only=bool(only))


def _level_before(values: Array, group: Array, row: int) -> float:
    """A cavity may always have stood apart from the others."""
    before = values[:row][group[:row]]
    return float(np.mean(before)) if len(before) >= _FEWEST_FOR_A_LEVEL and not group.all() else 0.0


def _moments(history: History, zone: tzinfo | None) -> list[Moment]:
    """Each event, at the first part that followed it."""

    def seconds(time: datetime) -> float:
        return time.replace(tzinfo=time.tzinfo or zone or UTC).timestamp()

    if not history.events:
        return []
    times = np.maximum.accumulate([seconds(time) if time else -np.inf for time in history.times])
    moments = []
    for event in sorted(history.events, key=lambda event: seconds(event.at)):
        if 0 < (row := int(np.searchsorted(times, seconds(event.at)))) < len(times):
            what = "an event" if event.kind == "other" else f"a {event.kind.replace('_', ' ')}"
            note = f" ({event.note[:80]})" if event.note else ""
            moments.append(Moment(row, event.kind, f"{what}{note} was logged"))
    return moments


def _moves(
    model: VariationModel, limits: Limits, signal: Signal, case: _Case, history: History
) -> list[Move]:
    changed, shape = case.changed, case.onset.shape(len(history.readings))
    early = changed[history.readings.numbers[changed] <= signal.raised + SETTLING_PARTS]
    moves: list[Move] = []
    for column, behaviour in enumerate(limits.reference.sources):
        values = leads.in_sigmas(history.readings.coordinates[:, column], behaviour)
        level = _level_before(values, case.group, case.onset.start)
        values = values - level
        leading = column == case.lead.column
        evidence = len(early) * (np.median(values[early]) / behaviour.inertia) ** 2 / 2
        if not leading and (column in signal.aside or evidence < leads.CLEAR):
            continue
        size = case.onset.size if leading and case.onset.ramp > 1 else None
        size = float(trim_mean(values[changed], _TRIM)) if size is None else size
        left = values[changed] - size * shape[changed]
        scatter = float(np.abs(left).mean() * np.sqrt(np.pi / 2))
        before = behaviour.mean + level * behaviour.overall
        told = scatter if leading and case.lead.kind == "scatter" else size
        path = column, before, before + (told or 1e-6) * behaviour.overall
        change = measure_move(model.autoencoder_, model.gauge_, model.recipe_, *path)
        move = Move(
            source=model.source_numbers_[column],
            before=before,
            after=before + size * behaviour.overall,
            sigmas=size,
            scatter=scatter,
            words=readouts.describe(change, model.units_),
        )
        moves.insert(0 if leading else len(moves), move)
    return moves


def _pattern(
    model: VariationModel,
    case: _Case,
    history: History,
    load: Callable[[Sequence[int]], Sequence[Scan]],
    usual: float,
) -> tuple[Array | None, Pattern | None]:
    values = case.lead.values[case.changed]
    least = WILD if (values >= WILD).sum() >= _FEWEST_MARKED else values.mean()
    rows = case.changed[values >= min(least, values.max())]  # the mark may be on some parts only
    rows = rows[np.unique(np.linspace(0, len(rows) - 1, _MOST_SCANS).astype(int))]
    readings = history.readings[rows]
    scans = load(readings.numbers.tolist())
    return common_pattern(model, scans, readings.coordinates, usual) or (None, None)


def _shapes(model: VariationModel, limits: Limits, found: Diagnosis) -> Array:
    coordinates = np.tile([each.mean for each in limits.reference.sources], (2, 1))
    for move in found.moves:
        column = model.column_of(move.source)
        coordinates[:, column] = move.before, move.after
        if found.kind == "scatter" and move.source == found.source:
            sigma = limits.reference.sources[column].overall
            coordinates[:, column] += 2 * sigma, 2 * sigma * move.scatter
    vectors = model.decode(coordinates)
    return model.recipe_.curves(vectors) if isinstance(model.recipe_, Recipe) else vectors
