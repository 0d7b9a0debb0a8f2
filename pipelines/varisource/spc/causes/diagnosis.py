"""What an alarm means: which source, how far, since when, and what goes with it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import tzinfo
from statistics import mode
from types import MappingProxyType

import numpy as np
from scipy.stats import trim_mean

from varisource.calibration.in_control import WILD
from varisource.calibration.limits import Limits
from varisource.model import VariationModel
from varisource.scans import Array, Scan
from varisource.scoring.assessment import NOT_SCORED
from varisource.spc.causes import leads, sentences
from varisource.spc.causes.cases import Case, investigate, level_before
from varisource.spc.causes.history import History
from varisource.spc.causes.patterns import common_pattern
from varisource.spc.watch.cusum_set import SETTLING_PARTS
from varisource.spc.watch.state import Signal
from varisource_schemas.diagnoses import Diagnosis, Move, Pattern

PARTS_BEFORE = 1000
PARTS_AFTER = 1000
_MOST_SCANS = 40
_FEWEST_MARKED = 5
_CONFIRMED = 6.0  # log likelihood
_TRIM = 0.1


@dataclass(frozen=True)
class Finding:
    """The shapes are at `model.x_`. For scatter, they are of parts two standard deviations up."""

    diagnosis: Diagnosis
    before: Array
    after: Array
    pattern: Array | None


def diagnose(
    model: VariationModel,
    limits: Limits,
    signal: Signal,
    history: History,
    load: Callable[[Sequence[int]], Sequence[Scan]],
    names: Mapping[int, str] = MappingProxyType({}),
    zone: tzinfo | None = None,
    known_pattern: tuple[Array | None, Pattern | None] = (None, None),
) -> Finding:
    """`history` reaches from well before the signal to the latest part that belongs to it.

    Where `load` returns nothing, since the scans are gone, `known_pattern` stands.
    """
    counted = signal.kind in ("unscored", "dropouts")
    history = history if counted else history.only(np.flatnonzero(history.readings.scored))
    history = history.in_time_order()
    case = investigate(limits, signal, history, zone)
    lead, onset, changed, readings = case.lead, case.onset, case.changed, history.readings
    moves = [] if counted else _moves(model, limits, signal, case, history)
    usual = limits.reference.residual and limits.reference.residual.median
    pattern = shape = None
    if lead.kind == "residual" and usual:
        shape, pattern = _pattern(model, case, history, load, usual) or known_pattern
    hits = changed[lead.values[changed] >= (1 if counted else WILD)].tolist()
    last = int(changed[-1]) if onset.end < len(readings) else None
    found = Diagnosis(
        kind="drift" if onset.ramp > 1 and lead.kind == "shift" else lead.kind,
        sentence="",
        source=None if lead.column is None else model.source_numbers_[lead.column],
        first_sequence=readings.numbers[changed[0]],
        first_part_id=history.part_ids[changed[0]],
        first_measured_at=history.times[changed[0]],
        last_sequence=None if last is None else readings.numbers[changed].max(),
        start_range=tuple(sorted(readings.numbers[list(onset.plausible)].tolist())),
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
        mode([history.reasons[row] for row in hits] or [""]).removeprefix(NOT_SCORED),
        _unconfirmed_since(case, history),
    )
    words = {
        "sentence": sentences.sentence(found, telling),
        "advice": sentences.advice(found, telling),
    }
    before, after = _shapes(model, limits, found)
    after = after if shape is None else after + np.nan_to_num(shape)
    return Finding(found.model_copy(update=words), before, after, shape)


def _unconfirmed_since(case: Case, history: History) -> int:
    """How many parts have followed a signal that they don't bear out, or else 0."""
    later = len(history.readings) - 1 - case.raised
    weak = case.group.all() and case.onset.evidence < _CONFIRMED
    return later if weak and later >= SETTLING_PARTS else 0


def _moves(
    model: VariationModel, limits: Limits, signal: Signal, case: Case, history: History
) -> list[Move]:
    changed, shape = case.changed, case.onset.shape(len(history.readings))
    early = changed[changed <= max(case.raised, changed[0]) + SETTLING_PARTS]
    moves: list[Move] = []
    for column, behaviour in enumerate(limits.reference.sources):
        values = leads.in_sigmas(history.readings.coordinates[:, column], behaviour)
        level = level_before(values, case.group, case.onset.start)
        values = values - level
        leading = column == case.lead.column
        evidence = len(early) * (np.median(values[early]) / behaviour.inertia) ** 2 / 2
        if not leading and (column in signal.aside or evidence < leads.CLEAR):
            continue
        size = float(trim_mean(values[changed], _TRIM))
        if leading and case.onset.ramp > 1:
            size += case.onset.size * (1 - shape[changed].mean())  # where the drift has got to
        left = values[changed] - size * shape[changed]
        scatter = float(np.abs(left).mean() * np.sqrt(np.pi / 2))
        before = behaviour.mean + level * behaviour.overall
        told = scatter if leading and case.lead.kind == "scatter" else size
        number, reached = model.source_numbers_[column], before + (told or 1e-6) * behaviour.overall
        move = Move(
            source=number,
            before=before,
            after=before + size * behaviour.overall,
            sigmas=size,
            scatter=scatter,
            words=model.describe_move(number, reached, before),
        )
        moves.insert(0 if leading else len(moves), move)
    return moves


def _pattern(
    model: VariationModel,
    case: Case,
    history: History,
    load: Callable[[Sequence[int]], Sequence[Scan]],
    usual: float,
) -> tuple[Array | None, Pattern | None] | None:
    values = case.lead.values[case.changed]
    least = WILD if (values >= WILD).sum() >= _FEWEST_MARKED else values.mean()
    rows = case.changed[values >= min(least, values.max())]  # the mark may be on some parts only
    rows = rows[np.unique(np.linspace(0, len(rows) - 1, _MOST_SCANS).astype(int))]
    readings = history.readings[rows]
    if not (scans := load(readings.numbers.tolist())):
        return None
    return common_pattern(model, scans, readings.coordinates, usual) or (None, None)


def _shapes(model: VariationModel, limits: Limits, found: Diagnosis) -> Array:
    coordinates = np.tile([each.mean for each in limits.reference.sources], (2, 1))
    for move in found.moves:
        column = model.column_of(move.source)
        coordinates[:, column] = move.before, move.after
        if found.kind == "scatter" and move.source == found.source:
            sigma = limits.reference.sources[column].overall
            coordinates[:, column] += 2 * sigma, 2 * sigma * move.scatter
    return model.recipe_.curves(model.decode(coordinates))
