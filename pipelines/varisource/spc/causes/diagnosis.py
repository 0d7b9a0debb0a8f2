"""What an alarm means: which source, how far, since when, and what goes with it."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import tzinfo
from statistics import mode
from types import MappingProxyType

import numpy as np

from varisource.calibration.in_control import WILD
from varisource.model import VariationModel
from varisource.scans import Array
from varisource.scoring.adjustment import lack
from varisource.scoring.assessment import LOOKS_LIKE, NOT_SCORED
from varisource.sources.readouts import Readout
from varisource.spc.causes import sentences
from varisource.spc.causes.cases import COUNTED, Case, investigate
from varisource.spc.causes.comparison import Comparison, by_the_model, compare
from varisource.spc.causes.history import History
from varisource.spc.causes.knobs import find_knobs
from varisource.spc.causes.moves import Levels
from varisource.spc.causes.normal_variation import (
    as_if_tagged,
    with_whole_steps,
    without_guesses,
    without_lots,
    without_settings,
)
from varisource.spc.causes.samples import Load, usual_residual
from varisource.spc.watch.cusum_set import SETTLING_PARTS
from varisource.spc.watch.state import Signal
from varisource_schemas.diagnoses import Diagnosis

PARTS_BEFORE = 1000
PARTS_AFTER = 1000
_OVERTAKEN = "This source has changed again since. Follow the advice of the next alarm."
_CONFIRMED = 6.0  # log likelihood


@dataclass(frozen=True)
class Finding:
    """The shapes are at `model.x_`. For scatter, they are of parts two standard deviations up."""

    diagnosis: Diagnosis
    before: Array
    after: Array
    pattern: Array | None
    readouts: Sequence[Readout] = ()  # what `diagnosis.change` says, as numbers


def diagnose(
    model: VariationModel,
    signal: Signal,
    history: History,
    load: Load,
    names: Mapping[int, str] = MappingProxyType({}),
    zone: tzinfo | None = None,
    known: Comparison | None = None,
    later: Signal | None = None,
) -> Finding:
    """`history` reaches from well before the signal to the latest part that belongs to it.

    Where `load` returns nothing, since the scans are gone, what is `known` of them stands.
    `later` is the stream's next signal, if it has come.
    """
    counted = signal.kind in COUNTED
    history = history.only(np.flatnonzero(~model.limits_.reference.rescans(history.readings, {})))
    model, history = as_if_tagged(model, history)
    history = history if counted else without_guesses(model, signal, history)
    history = with_whole_steps(model, without_lots(model, signal, history).in_time_order())
    model, history = without_settings(model, signal, history)
    case, levels, seen = _examine(model, signal, history, load, zone, known)
    if seen.statistic is not None:
        case, levels, seen = _examine(model, signal, history, load, zone, known, seen.statistic)
    lead, onset, changed, readings = case.lead, case.onset, case.changed, history.readings
    usual = usual_residual(model)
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
        moves=[each.model_copy(update={"words": seen.words[each.source]}) for each in levels.moves],
        change=seen.change,
        misfit=seen.misfit,
        residual_ratio=np.median(readings.residual[changed]) / usual
        if usual and not counted
        else None,
        share=len(hits) / len(changed) if lead.column is None else None,
        pattern=seen.pattern,
        suspects=case.suspects,
        group_only=case.alone,
        advice="",
    )
    telling = sentences.Telling(
        {source.number: source.name for source in model.sources_} | dict(names),
        model.units_,
        zone,
        None if last is None else history.part_ids[last],
        case.only,
        _commonest_reason(model, signal, history.only(np.array(hits, dtype=int))),
        _unconfirmed_since(case, history),
        levels.on_top,
        _lookalike([history.reasons[row] for row in changed]),
    )
    overtaken = bool(later and later.source and later.source == found.source and last is None)
    if not (telling.unconfirmed or telling.lookalike):
        knobs = find_knobs(model, found, case, history, levels.on_top)
        overtaken &= bool(knobs)
        knobs = [each for each in knobs if not (later and each.source == later.source)]
        found = found.model_copy(update={"knobs": knobs})
    words = {
        "sentence": sentences.sentence(found, telling),
        "advice": _OVERTAKEN if overtaken and not found.knobs else sentences.advice(found, telling),
    }
    found = found.model_copy(update=words)
    return Finding(found, seen.before, seen.after, seen.mark, seen.readouts)


def _examine(
    model: VariationModel,
    signal: Signal,
    history: History,
    load: Load,
    zone: tzinfo | None,
    known: Comparison | None,
    statistic: int | None = None,
) -> tuple[Case, Levels, Comparison]:
    """The charts say which statistic has changed, and the scans may overrule them."""
    sizes, readings = _sizes(model), history.readings
    case = investigate(model, signal, history, sizes, zone, statistic)
    if signal.kind in COUNTED:
        centre = np.array(model.limits_.centre)
        levels = Levels(centre, centre, centre, [])
        return case, levels, by_the_model(model, case, levels)
    levels = Levels.of(model.limits_.reference, model.source_numbers_, case, readings, sizes)
    if seen := compare(model, case, levels, readings, load):
        return case, levels, seen
    modelled = by_the_model(model, case, levels)
    return case, levels, replace(known, words=modelled.words | known.words) if known else modelled


def _sizes(model: VariationModel) -> Array:
    """(sources,): the root mean square by which one σ of each changes the usual part. Their
    coordinates can't be compared, since each counts in the unit of its own movement."""
    sources = model.limits_.reference.sources
    centre, steps = [each.mean for each in sources], np.diag([each.overall / 2 for each in sources])
    changes = model.decode(centre + steps) - model.decode(centre - steps)
    return np.asarray(np.sqrt((changes**2).mean(axis=1)).clip(min=1e-150))


def _commonest_reason(model: VariationModel, signal: Signal, hits: History) -> str:
    if signal.kind == "untagged":
        return " or ".join(e.tag for e in model.limits_.accepted if lack([e], hits.tags).any())
    return mode(hits.reasons or [""]).removeprefix(NOT_SCORED).partition(LOOKS_LIKE)[0]


def _lookalike(reasons: Sequence[str]) -> tuple[str, int] | None:
    """The other part number that most of the parts look like, and how many do."""
    ((other, count),) = Counter(each.partition(LOOKS_LIKE)[2] for each in reasons).most_common(1)
    return (other, count) if other and 2 * count > len(reasons) else None


def _unconfirmed_since(case: Case, history: History) -> int:
    """How many parts have followed a signal that they don't bear out, or else 0."""
    later = len(history.readings) - 1 - case.raised
    weak = case.group.all() and case.onset.evidence < _CONFIRMED
    return later if weak and later >= SETTLING_PARTS else 0
