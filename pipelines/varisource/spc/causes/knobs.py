"""Which knob: what a moved source says of the setting that steers it, held against its log.

A log that follows its source loosely may be a noisy measure of the cause, or one of several causes,
and no baseline tells which. A logged move is then taken at its word, so a second fault at the same
time can leave the process off after the correction.
"""

from collections import Counter
from dataclasses import asdict, dataclass
from typing import Self

import numpy as np

from varisource.model import VariationModel
from varisource.scans import Array
from varisource.sources.source import Source
from varisource.sources.steering_words import LOOSE, group_at, sure_share
from varisource.spc.causes.cases import Case
from varisource.spc.causes.history import History
from varisource.tags import TagColumn, spelling, tag_columns, value_of
from varisource_schemas.diagnoses import Diagnosis, Knob, Log, Move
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
    """A steered source, in its own σ."""

    source: Source
    steering: Steering
    level: _Level
    sigmas: Array  # (parts,): as charted, from the usual part
    usual: float  # where that lies
    error: float  # of the present level of `sigmas`, from how good parts scatter
    column: TagColumn | None  # the log
    # Where the limits accept the tag's effect, the chart leaves it out. This is its present size,
    # NaN for a value that they don't know, and the sizes among which they have then chosen.
    accepted: float | None
    choices: Array
    is_held: bool  # in runs, at values that the baseline changed

    @classmethod
    def of(cls, model: VariationModel, move: Move, case: Case, history: History) -> Self | None:
        place = model.column_of(move.source)
        source, behaviour = model.sources_[place], model.limits_.reference.sources[place]
        if not (steering := source.steering):
            return None
        offsets = (history.readings.coordinates[:, place] - move.before) / behaviour.overall
        level, tag = _Level.of(case, offsets), steering.tag.casefold()
        if case.onset.ramp == 1:  # one damaged part must not set the amount
            middle = np.median(offsets[level.rows])
            offsets[level.rows] = offsets[level.rows].clip(middle - _WILD, middle + _WILD)
        accepted, choices = None, np.zeros(1)
        for each in (each for each in model.limits_.accepted if each.tag.casefold() == tag):
            own = each.before_leaving(history.tags)[level.rows] @ np.array(each.offsets)[:, place]
            is_known = np.isfinite(own).mean() >= _MOSTLY
            accepted = float(np.nanmedian(own)) / source.sigma if is_known else np.nan
            choices = each.choices()[:, place] / source.sigma
        scale, chance = behaviour.overall / source.sigma, level.weights @ level.weights
        error = scale * max(behaviour.inertia, 1) * float(np.sqrt(chance + 1 / behaviour.parts))
        logs = tag_columns(
            [{tag: value} if (value := value_of(t, tag)) != "" else {} for t in history.tags]
        )
        usual, column = move.before / source.sigma, logs[0] if logs else None
        of_its_log = column, accepted, choices, bool(behaviour.hold)
        return cls(source, steering, level, offsets * scale, usual, error, *of_its_log)

    @property
    def change(self) -> float:
        return float(self.level.weights @ self.sigmas[self.level.rows])


@dataclass(frozen=True)
class _Position:
    """Of a setting, in its own unit."""

    log: Log
    as_if: float
    usual: float | None
    logged: float | None = None


def find_knobs(
    model: VariationModel, found: Diagnosis, case: Case, history: History, on_top: bool
) -> list[Knob]:
    """One for each steered source that is off now. A source that only moved beside the leading
    one, or on some parts alone, may have done so for any reason: there the log must agree."""
    if found.kind not in ("shift", "drift", "residual") or found.last_sequence is not None:
        return []
    knobs = []
    for move in found.moves:
        moved = _Moved.of(model, move, case, history)
        if not moved or abs(moved.change) <= _MARGIN * moved.error:
            continue
        setting, (low, high) = moved.steering.setting, moved.source.span
        knob = _of_a_setting(moved, setting, on_top) if setting else _of_groups(moved)
        # Where the scans and the chart disagree on known ground, this is no move of the source.
        doubted = found.misfit and low <= move.after <= high
        its_own = case.group.all() or bool(
            not setting and moved.column and moved.column.comes_in_runs
        )
        leads = move.source == found.source and its_own and not doubted
        if knob and (leads or (knob.log == "agrees" and (setting or its_own))):
            instead = [each.tag for each in found.suspects if each.tag in moved.steering.also]
            knobs.append(knob.model_copy(update={"also_moved": instead}))
    return knobs


def _of_a_setting(moved: _Moved, setting: Setting, on_top: bool) -> Knob | None:
    numbers, usual = _logged_numbers(moved, setting), setting.as_if(moved.usual)
    least = sure_share(moved.steering)
    if moved.accepted is not None:
        at = None if numbers is None else _against_the_limits(moved, setting, numbers)
    elif numbers is None:
        at = _Position("missing", setting.as_if(moved.usual + moved.change), usual)
    else:
        shown = moved.sigmas * setting.per_sigma
        if not (on_top or moved.is_held):  # the parts just before may have been off as well
            usual = _usual_log(numbers, shown, moved.level.earlier, usual)
        change = moved.change * setting.per_sigma
        log, own = _judge_log(moved.level, numbers - usual, shown, change, least)
        at = _Position(log, usual + change, usual, usual + own)
    if at is None:
        return None
    knob = Knob(
        source=moved.source.number,
        tag=moved.steering.tag,
        span=setting.span,
        independent=setting.independent,
        together=moved.steering.together,
        **asdict(at),
    )
    if moved.accepted is None and at.usual is not None and least < LOOSE:
        knob = knob.model_copy(update={"at_least": at.usual + least * (at.as_if - at.usual)})
    if at.log in ("unmoved", "unfollowed") or at.usual is None:
        return knob
    change = at.as_if - at.usual
    error = np.hypot(moved.error * setting.per_sigma, setting.error * change)
    if at.logged is not None and at.log == "agrees":  # the log is the better measure
        error *= np.clip(abs((at.logged - at.usual) / (change or 1)), np.sqrt(least), 1)
        change, visited = at.logged - at.usual, [at.logged, at.usual]
    else:
        error = np.hypot(error, (1 - least) * change / _MARGIN)
        visited = [at.as_if] if at.logged is None else [at.as_if, at.logged, at.logged - change]
    turn: dict[str, object] = {"direction": "lower" if change > 0 else "raise"}
    if not any(_beyond(each, setting) for each in visited):
        turn |= {"amount": abs(change), "margin": _MARGIN * float(error)}
    return knob.model_copy(update=turn)


def _beyond(value: float, setting: Setting) -> float:
    """How far outside the baseline's range, with its sign."""
    (low, high), slack = setting.span, _SLACK * float(np.ptp(setting.span))
    return value - min(max(value, low - slack), high + slack)


def _against_the_limits(moved: _Moved, setting: Setting, numbers: Array) -> _Position | None:
    """They accept what the log explains. So either the parts are off their log, or that has gone
    to a value which they don't know."""
    assert moved.accepted is not None
    logged, change = float(np.nanmean(numbers[moved.level.rows])), moved.change * setting.per_sigma
    is_new, is_beyond = np.isnan(moved.accepted), _beyond(logged, setting) * change > 0
    recent = numbers[moved.level.earlier]
    recent = recent[np.isfinite(recent)][-_FEWEST_EARLIER:]
    if len(recent) and abs(logged + change - (was := float(np.median(recent)))) < abs(change) / 3:
        return _Position("unfollowed", logged + change, was, logged)
    if not (is_new or is_beyond):
        return _Position("unmoved", logged + change, None, logged)
    offsets = moved.choices if is_new else np.array([moved.accepted])
    looks = [setting.as_if(moved.usual + moved.change + each) for each in offsets.tolist()]
    as_if = min(looks, key=lambda each: abs(each - logged))
    usual = float(np.nanmedian(np.append(numbers[moved.level.earlier], setting.typical)))
    usual -= _beyond(usual, setting)
    agrees = is_beyond or abs(as_if - logged) < _CURVED * abs(logged - usual)
    return _Position("agrees", as_if, usual, logged) if agrees else None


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
    now = moved.usual + (moved.accepted or 0) + moved.change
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
