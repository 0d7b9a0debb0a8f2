"""Which knob: what a moved source says of the setting that steers it, held against its log."""

from collections import Counter
from dataclasses import dataclass
from typing import Literal, Self

import numpy as np

from varisource.model import VariationModel
from varisource.scans import Array
from varisource.sources.source import Source
from varisource.sources.steering_words import group_at
from varisource.spc.causes.cases import Case
from varisource.spc.causes.history import History
from varisource.tags import TagColumn, spelling, tag_columns
from varisource_schemas.diagnoses import Diagnosis, Knob, Log
from varisource_schemas.steering import Setting, Steering

_MARGIN = 2.0  # standard errors, for 95%
_CLEAR = 3.0  # likewise
_ANOTHER_STEP = 4.5  # likewise, for the best of many
_WILD = 5.0  # standard deviations
_CURVED = 0.2  # of a move: how far a straight line may misjudge it
_SLACK = 0.02  # of the baseline's range
_NO_READING = 10  # times that range
_EARLIER_PARTS, _FEWEST_EARLIER = 200, 10
_MOSTLY = 0.8


@dataclass(frozen=True)
class _Level:
    """The weighted sum of these parts gives a series' present level, also on a ramp."""

    rows: Array
    weights: Array
    earlier: Array  # the rows of like parts before the change

    @classmethod
    def of(cls, case: Case, sigmas: Array) -> Self:
        """Where someone has turned the knob since, only the parts after that count."""
        rows, shape = case.changed, case.onset.shape(len(sigmas))[case.changed]
        earlier = np.flatnonzero(case.group[: case.onset.plausible[0]])[-_EARLIER_PARTS:]
        left = sigmas[rows] - shape * (shape @ sigmas[rows]) / (shape @ shape)
        latest = np.arange(1, len(rows))
        steps = np.abs(left[::-1].cumsum()[:-1]) / np.sqrt(latest * (1 - latest / len(rows)))
        if steps[2:].max(initial=0) > _ANOTHER_STEP * max(case.lead.noise, 1):
            rows = rows[-latest[2:][steps[2:].argmax()] :]
            shape = np.ones(len(rows))
        return cls(rows, shape / (shape @ shape), earlier)

    def change(self, offsets: Array) -> tuple[float, float]:
        """The level of `offsets` (parts,), which were 0 and may hold NaN, and its error."""
        since, before = offsets[self.rows], offsets[self.earlier]
        weights, since = self.weights[np.isfinite(since)], since[np.isfinite(since)]
        shape = weights / (self.weights @ self.weights)
        weights = shape / (shape @ shape)
        level, before = float(weights @ since), before[np.isfinite(before)]
        left = np.r_[before - before.sum() / max(len(before), 1), since - level * shape]
        variance = left @ left / max(len(left) - 2, 1)
        alike = np.clip(left[1:] @ left[:-1] / (left @ left or 1), 0, 0.98)
        share = weights @ weights + 1 / max(len(before), _FEWEST_EARLIER)
        return level, float(np.sqrt(variance * min(share * (1 + alike) / (1 - alike), 2)))


@dataclass(frozen=True)
class _Moved:
    source: Source
    steering: Steering
    level: _Level
    sigmas: Array  # (parts,): from the usual part, in the source's own σ
    usual: float  # where that lies, likewise
    error: float  # of the present level of `sigmas`, from how good parts scatter
    accepted: Array | None  # (parts,): what the limits take the tag to do, NaN if it isn't known
    column: TagColumn | None  # the log
    on_top: bool


def find_knobs(
    model: VariationModel, found: Diagnosis, case: Case, history: History, on_top: bool
) -> list[Knob]:
    """One for each steered source that is off now. A source that only moved beside the leading
    one, or on some parts alone, may have done so for any reason: there the log must agree."""
    if found.kind not in ("shift", "drift", "residual") or found.last_sequence is not None:
        return []
    columns = {each.name.casefold(): each for each in tag_columns(history.tags)}
    knobs = []
    for move in found.moves:
        place = model.column_of(move.source)
        source, behaviour = model.sources_[place], model.limits_.reference.sources[place]
        if not (steering := source.steering):
            continue
        offsets = (history.readings.coordinates[:, place] - move.before) / behaviour.overall
        level = _Level.of(case, offsets)
        if case.onset.ramp == 1:  # one damaged part must not set the amount
            middle = np.median(offsets[level.rows])
            offsets[level.rows] = offsets[level.rows].clip(middle - _WILD, middle + _WILD)
        scale, tag = behaviour.overall / source.sigma, steering.tag.casefold()
        chance = level.weights @ level.weights + 1 / behaviour.parts
        accepted = [
            each.weights(history.tags) @ np.array(each.offsets)[:, place] / source.sigma
            for each in model.limits_.accepted
            if each.tag.casefold() == tag
        ]
        moved = _Moved(
            source,
            steering,
            level,
            offsets * scale,
            move.before / source.sigma,
            scale * max(behaviour.inertia, 1) * float(np.sqrt(chance)),
            accepted[0] if accepted else None,
            columns.get(tag),
            on_top,
        )
        knob = _of_a_setting(moved, steering.setting) if steering.setting else _of_groups(moved)
        # Where the scans and the chart disagree within known ground, this is no move of the source.
        doubted = found.misfit and source.span[0] <= move.after <= source.span[1]
        its_own = case.group.all() or (not steering.setting and _in_runs(moved.column))
        leads = move.source == found.source and its_own and not doubted
        if knob and (leads or (knob.log == "agrees" and (steering.setting or its_own))):
            instead = [each.tag for each in found.suspects if each.tag in steering.also]
            knobs.append(knob.model_copy(update={"also_moved": instead}))
    return knobs


def _of_a_setting(moved: _Moved, setting: Setting) -> Knob | None:
    level, (low, high) = moved.level, setting.span
    shown = moved.sigmas * setting.per_sigma
    change = float(level.weights @ shown[level.rows])
    error = float(np.hypot(moved.error * setting.per_sigma, setting.error * change))
    if abs(change) <= _MARGIN * error:
        return None
    numbers = _logged_numbers(moved, setting)
    usual, logged = setting.as_if(moved.usual), None
    log: Log = "missing"
    # If the log is only a noisy measure of the cause, the slope makes too much of a move.
    least = 1.0 if setting.independent else moved.steering.follows**2
    if moved.accepted is not None:
        if numbers is None:
            return None  # the chart then shows only the distance to the nearest accepted value
        logged = float(np.nanmean(numbers[level.rows]))
        usual = float(np.clip(logged, low, high))
        log = (
            "agrees"
            if (logged - usual) * change > _SLACK * (high - low) * abs(change)
            else "unmoved"
        )
        if log == "unmoved" and np.isnan(moved.accepted[level.rows]).mean() > 1 - _MOSTLY:
            return None
    elif numbers is not None:
        usual = usual if moved.on_top else _usual_log(numbers, shown, level.earlier, usual)
        log, own = _judge_log(level, numbers - usual, shown, change, least)
        logged = usual + own

    as_if = usual + change
    if log == "agrees":
        assert logged is not None
        error *= min((logged - usual) / change, 1)
        change, visited = logged - usual, [logged]
    else:
        error = float(np.hypot(error, (1 - least) * change / _MARGIN))
        visited = [as_if] if logged is None else [as_if, logged, logged - change]
    slack = _SLACK * (high - low)
    turns = log != "unmoved"
    known = turns and all(low - slack <= each <= high + slack for each in visited)
    direction: Literal["raise", "lower"] = "lower" if change > 0 else "raise"
    return Knob(
        source=moved.source.number,
        tag=moved.steering.tag,
        log=log,
        as_if=as_if,
        logged=logged,
        usual=None if moved.accepted is not None else usual,
        direction=direction if turns else None,
        amount=abs(change) if known else None,
        margin=_MARGIN * error if known else None,
        span=setting.span,
        independent=setting.independent,
        together=moved.steering.together,
    )


def _logged_numbers(moved: _Moved, setting: Setting) -> Array | None:
    """(parts,) with NaN for a code that stands for no reading. None unless most have one now."""
    if moved.column is None:
        return None
    numbers, reach = moved.column.numbers, _NO_READING * np.ptp(setting.span)
    numbers = np.where(np.abs(numbers - setting.typical) <= reach, numbers, np.nan)
    weights = moved.level.weights
    return numbers if weights @ np.isfinite(numbers[moved.level.rows]) > weights.sum() / 2 else None


def _usual_log(numbers: Array, shown: Array, earlier: Array, otherwise: float) -> float:
    """That of the earlier parts, allowing for how far those lay from the usual part by chance."""
    rows = earlier[np.isfinite(numbers[earlier])]
    if len(rows) < _FEWEST_EARLIER:
        return otherwise
    return float(np.linalg.lstsq(np.c_[np.ones(len(rows)), shown[rows]], numbers[rows])[0][0])


def _judge_log(
    level: _Level, logged: Array, shown: Array, change: float, least: float
) -> tuple[Log, float]:
    """Whether the log bears out the `change` that the scans show, and its own change. `logged`
    and `shown` (parts,) count from the usual part, in the tag's unit."""
    least, way = min((1 - _CURVED / 2) * least, 1 - _CURVED), np.sign(change)
    own, own_error = level.change(logged)
    short, short_error = level.change(least * shown - logged)
    has_moved = own / change > least / 2
    if way * short <= _CLEAR * short_error:
        return "agrees" if has_moved else "unclear", own
    partly = way * own > max(_CLEAR * own_error, _CURVED / 2 * abs(change))
    return "partly" if partly else "unmoved", own


def _of_groups(moved: _Moved) -> Knob | None:
    rows, column, logged = moved.level.rows, moved.column, None
    if column and (column.codes[rows] >= 0).mean() > 0.5:
        ((code, count),) = Counter(column.codes[rows].tolist()).most_common(1)
        if code < 0 or count < _MOSTLY * len(rows):
            return None
        logged = spelling(column.values[code])
    accepted = 0 if moved.accepted is None else np.median(moved.accepted[rows])
    now = moved.usual + accepted + moved.level.weights @ moved.sigmas[rows]
    if np.isnan(now) or (group := group_at(moved.steering, now)) is None:
        return None
    agrees = logged is not None and logged.casefold() == group.casefold()
    if agrees and moved.accepted is not None:
        return None  # they are off their own group's centre, and like no other
    return Knob(
        source=moved.source.number,
        tag=moved.steering.tag,
        log="missing" if logged is None else "agrees" if agrees else "unmoved",
        as_if=group,
        logged=logged,
        together=moved.steering.together,
    )


def _in_runs(column: TagColumn | None) -> bool:
    return bool(column and column.comes_in_runs)
