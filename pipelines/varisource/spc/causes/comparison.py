"""What has happened to the parts, measured on their scans before and after the start."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import Self

import numpy as np

from varisource.calibration.in_control import WILD
from varisource.model import VariationModel
from varisource.prepare.channels.layout import point_noises, slot_at, slots_of
from varisource.scans import Array
from varisource.scoring.readings import Readings
from varisource.sources.describe import measure_change
from varisource.sources.readouts import Readout, describe
from varisource.sources.source import Source
from varisource.spc.causes.cases import Case
from varisource.spc.causes.marks import FEWEST_PARTS, Marks
from varisource.spc.causes.moves import Levels
from varisource.spc.causes.patterns import common_pattern, pattern_of_marks
from varisource.spc.causes.samples import Load, Sample
from varisource_schemas.diagnoses import Move, Pattern

NOTHING_OF_ITS_OWN = "no change of its own shows in the scans"
_LATEST_PARTS = 100
_FEWEST_MARKED = 5
_DISAGREEMENT = 0.2  # of the change
_SAME_PLACE = 0.1  # of the part's extent
_MOSTLY_NEW = 0.4  # of a mark, which the sources leave unexplained
_LARGEST_MARK = 0.25  # of the points, at half its depth
_QUIET = 0.2  # of a channel's noise: about what is left of it in the mean of a sample
_REWEIGHTINGS = 10
_SIDEWAYS = ("shift", "width", "stretch", "length", "move_x", "move_y")
_NO_MOVEMENT = ("shape", "region", "bulge")


@dataclass(frozen=True)
class Comparison:
    """The shapes are at `model.x_`. For scatter, they are of parts two standard deviations up."""

    before: Array
    after: Array
    words: dict[int, str] = field(default_factory=dict)  # by source
    change: str = ""
    misfit: bool = False
    mark: Array | None = None  # the shape that no source explains
    pattern: Pattern | None = None  # its strongest place
    readouts: Sequence[Readout] = ()  # of the whole change
    # Where the scans overrule the charts: a source's column, or the next one for the residual.
    statistic: int | None = None


@dataclass(frozen=True)
class _State:
    """The two add up to what the scans show, however wrong the model is."""

    coordinates: Array  # (sources,)
    misfit: Array  # (features,)


@dataclass(frozen=True)
class _Change:
    old: _State
    new: _State
    vectors: Array  # (2, features): before and after
    readouts: list[Readout]

    @classmethod
    def between(cls, model: VariationModel, old: _State, new: _State, moves: list[Move]) -> Self:
        def way(shares: Array) -> Array:
            coordinates = old.coordinates + shares * (new.coordinates - old.coordinates)
            misfit = old.misfit + shares * (new.misfit - old.misfit)
            return np.asarray(model.decode(coordinates) + misfit)

        expected = [each for move in moves for each in _source_of(model, move).readouts]
        readouts = measure_change(model.recipe_, way, expected)
        return cls(old, new, way(np.array([[0.0], [1.0]])), readouts)

    @property
    def difference(self) -> Array:
        return np.asarray(self.vectors[1] - self.vectors[0])

    @property
    def unexplained(self) -> float:
        """The share of it that the sources don't account for."""
        misfit = np.linalg.norm(self.new.misfit - self.old.misfit)
        return float(misfit / (np.linalg.norm(self.difference) or np.inf))


def compare(
    model: VariationModel, case: Case, levels: Levels, readings: Readings, load: Load
) -> Comparison | None:
    """None if the changed parts' scans are gone. For want of earlier ones, the model's own shape
    stands in."""
    if case.lead.kind == "scatter":
        return by_the_model(model, case, levels)
    if not (later := Sample.of(model, readings[_changed_rows(case)], load)):
        return None

    def state(level: Array, sample: Sample | None) -> _State:
        level = level + later.accepted
        return _State(level, sample.misfit(model, level) if sample else 0 * later.decoded[0])

    earlier = Sample.of(model, readings[_unchanged_rows(case)], load)
    old, new = state(levels.before, earlier), state(levels.after, later)
    if case.lead.kind == "residual" and model.recipe_.channels:
        new = state(_by_the_quiet_channels(model, old, new, levels.moves) - later.accepted, later)
    change = _Change.between(model, old, new, levels.moves)
    if case.lead.kind == "residual":
        marked = readings.local[case.changed] > (model.limits_.local or np.inf)
        return _as_marks(model, change, levels.moves, later, marked)
    whole = None
    if not levels.on_top:
        change = _as_its_source_is_named(model, change, levels.moves[0])
    if levels.on_top:
        whole = _Change.between(model, state(levels.usual, None), new, levels.moves)
    return _as_a_move(model, change, levels.moves, whole)


def _by_the_quiet_channels(
    model: VariationModel, old: _State, new: _State, moves: list[Move]
) -> Array:
    """Coordinates (sources,). A source that has not clearly moved still follows a new shape in one
    channel a little, and leaves the opposite in the others. So those are read again, by least
    squares in which a channel counts for less the more it has changed."""
    moved = [move.source for move in moves]
    steps = np.diag([each.sigma / 10 * (each.number not in moved) for each in model.sources_])
    before, after = model.decode(np.array([old.coordinates, new.coordinates]))
    change = after + new.misfit - before - old.misfit
    slopes = (model.decode(new.coordinates + steps) - model.decode(new.coordinates - steps)) / 2
    back, weights = np.zeros(len(steps)), np.empty(len(change))
    for _ in range(_REWEIGHTINGS):
        left = change - back @ slopes
        for own in (each.features for each in slots_of(model.recipe_)):
            weights[own] = (np.mean(left[own] ** 2) + _QUIET**2) ** -0.5
        back = np.linalg.lstsq((slopes * weights).T, change * weights)[0]
    return np.asarray(new.coordinates - back @ steps)


def _as_its_source_is_named(model: VariationModel, change: _Change, move: Move) -> _Change:
    """A feature that has run into its neighbour fits other movements too. Where the scans bear out
    the source's own path, its name settles which one it was."""
    source, first = _source_of(model, move), change.readouts[0]
    if source.readouts[0].kind not in _SIDEWAYS or _counterpart(model, move, first):
        return change
    left = change.difference - np.diff(_alone(model, change, move), axis=0)[0]
    if np.linalg.norm(left) > _DISAGREEMENT * np.linalg.norm(change.difference):
        return change
    distance = (move.after - move.before) / source.sigma
    return replace(change, readouts=[each.times(distance) for each in source.readouts])


def _as_a_move(
    model: VariationModel, change: _Change, moves: list[Move], from_usual: _Change | None
) -> Comparison:
    """`moves` count from the usual part, which is not the one before if that was already off."""
    shared, (lead, *others) = _shared_out(model, moves, (from_usual or change).readouts), moves
    misread = _misread(model, lead, shared[lead.source][0])
    misfit = misread or (from_usual or change).unexplained > _DISAGREEMENT
    words = {source: describe(own, model.units_) for source, own in shared.items()}
    # Beside a far larger change, only a model that is on known ground can tell a small one.
    low, high = _source_of(model, lead).span
    trusted = low <= lead.after <= high and not misfit
    for move in (each for each in others if each.source not in words):
        words[move.source] = _by_model(model, move) if trusted else NOTHING_OF_ITS_OWN
    readouts = change.readouts if from_usual else [*chain.from_iterable(shared.values())]
    is_new = change.unexplained > _MOSTLY_NEW and _is_a_mark(model, change, moves)
    before, after = model.recipe_.curves(change.vectors)
    told, statistic = describe(readouts, model.units_), model.n_sources_ if is_new else None
    return Comparison(before, after, words, told, misfit, readouts=readouts, statistic=statistic)


def _as_marks(
    model: VariationModel, change: _Change, moves: list[Move], later: Sample, marked: Array
) -> Comparison:
    """`marked` (changed parts,) are beyond the limit of the local residual."""
    marks, given = Marks.of(model, later), (model, later, change.old.misfit, change.difference)
    if len(marks) < FEWEST_PARTS:
        return _as_a_new_shape(model, change, moves, common_pattern(*given))
    if shared := marks.at_one_place():
        found = pattern_of_marks(*given, shared)
        return _as_a_new_shape(model, change, moves, found, is_mark=bool(shared.holes.all()))
    before, words = model.recipe_.curves(change.vectors)[0], _nothing_of_their_own(moves)
    told = f"{marks.at_varying_places(model.units_)}, on {marked.sum():,} of {len(marked):,} parts"
    return Comparison(before, before, words, told, mark=marks.overlaid())


def _nothing_of_their_own(moves: list[Move]) -> dict[int, str]:
    return dict.fromkeys((move.source for move in moves), NOTHING_OF_ITS_OWN)


def _as_a_new_shape(
    model: VariationModel,
    change: _Change,
    moves: list[Move],
    found: tuple[Array, Pattern] | None,
    is_mark: bool = False,
) -> Comparison:
    before, after = model.recipe_.curves(change.vectors)
    words = _nothing_of_their_own(moves)
    if (
        found
        and not is_mark
        and change.readouts[0].kind not in _NO_MOVEMENT
        and not _is_a_mark(model, change, moves)
    ):
        told, mover = describe(change.readouts, model.units_), _mover(model, change, moves)
        statistic = model.column_of(mover.source) if mover else None
        return Comparison(before, after, words, told, False, *found, change.readouts, statistic)
    mark, pattern = found or (None, None)
    marked = before if mark is None else before + np.nan_to_num(mark)
    noises = point_noises(model.recipe_)
    rest, after = np.nan_to_num(after - marked) / noises, marked
    # A source that has only followed the mark accounts for nothing besides it.
    for move in moves:
        ends = model.recipe_.heights(_alone(model, change, move))
        effect = np.nan_to_num(ends[1] - ends[0]) / noises
        if rest @ effect > effect @ effect / 2:
            words[move.source], after = _by_model(model, move), after + effect * noises
    return Comparison(before, after, words, mark=mark, pattern=pattern)


def by_the_model(model: VariationModel, case: Case, levels: Levels) -> Comparison:
    """For want of scans, and for scatter, whose parts have no one shape."""
    coordinates, words = np.array([levels.usual, levels.usual]), {}
    for move in levels.moves:
        column, reached = model.column_of(move.source), move.after
        coordinates[1, column] = reached
        if case.lead.kind == "scatter" and column == case.lead.column:
            sigma = model.limits_.reference.sources[column].overall
            coordinates[:, column] += 2 * sigma, 2 * sigma * move.scatter
            reached = move.before + sigma * move.scatter
        words[move.source] = model.describe_move(move.source, reached, move.before)
    before, after = model.recipe_.curves(model.decode(coordinates))
    return Comparison(before, after, words)


def _changed_rows(case: Case) -> Array:
    rows = case.changed
    if case.lead.kind == "residual":  # the mark may be on some parts only
        values = case.lead.values[rows]
        least = WILD if (values >= WILD).sum() >= _FEWEST_MARKED else values.mean()
        return np.asarray(rows[values >= min(least, values.max())])
    reached = case.onset.start + 0.9 * (case.onset.ramp - 1)
    return np.asarray(rows[rows >= min(reached, rows[-1])])


def _unchanged_rows(case: Case) -> Array:
    """The latest like parts before the start. Those of an earlier fault are left out."""
    rows = np.flatnonzero(case.group[: case.onset.plausible[0]])
    rows = rows[rows >= case.earlier.rows.start] if case.earlier.statistics else rows
    return rows[np.abs(case.lead.values[rows]) < WILD][-_LATEST_PARTS:]


def _source_of(model: VariationModel, move: Move) -> Source:
    return model.sources_[model.column_of(move.source)]


def _alone(model: VariationModel, change: _Change, move: Move) -> Array:
    """(2, features): the model's part before and after this one move."""
    ends = np.tile(change.old.coordinates, (2, 1))
    ends[1, model.column_of(move.source)] += move.after - move.before
    return model.decode(ends)


def _by_model(model: VariationModel, move: Move) -> str:
    return model.describe_move(move.source, move.after, move.before)


def _mover(model: VariationModel, change: _Change, moves: list[Move]) -> Move | None:
    """The source that is known for this change, if that is a movement sideways. Those soon outrun
    a model, and then leave it a dent beside a bump."""
    if (first := change.readouts[0]).kind not in _SIDEWAYS:
        return None
    return next((move for move in moves if _counterpart(model, move, first)), None)


def _is_a_mark(model: VariationModel, change: _Change, moves: list[Move]) -> bool:
    """A dent or a bump lies in one place and goes one way. So does an edge that has moved."""
    first = change.readouts[0]
    if (first.kind in _SIDEWAYS and first.at is None) or _mover(model, change, moves):
        return False
    recipe = model.recipe_
    depths = np.diff(recipe.heights(change.vectors), axis=0)[0] / point_noises(recipe)
    depths = np.nan_to_num(depths)
    deepest = int(np.abs(depths).argmax())
    depths = depths[slot_at(recipe, deepest).points] * np.sign(depths[deepest])
    half = depths.max() / 2
    return bool(-depths.min() < half and (depths > half).mean() <= _LARGEST_MARK)


def _shared_out(
    model: VariationModel, moves: list[Move], readouts: list[Readout]
) -> dict[int, list[Readout]]:
    """Each read-out goes to the first source that is known for it, or else to the leading one."""
    shared: dict[int, list[Readout]] = {moves[0].source: []}
    for each in readouts:
        known = [(move, own) for move in moves if (own := _counterpart(model, move, each))]
        move, own = known[0] if known else (moves[0], each)
        # What has travelled far is best named for where it was.
        named = own.model_copy(update={"amount": each.amount}) if each.kind == "shift" else each
        shared.setdefault(move.source, []).append(named)
    return shared if shared[moves[0].source] else {moves[0].source: readouts}


def _counterpart(model: VariationModel, move: Move, readout: Readout) -> Readout | None:
    """The same movement, as large as the model makes it in this move."""
    source, travels = _source_of(model, move), readout.kind == "shift"
    (points,) = (e.recipe.points for e in slots_of(model.recipe_) if e.name == readout.channel)
    reach = _SAME_PLACE * np.ptp(points, axis=0).max() + travels * abs(readout.amount) / 2
    alike = [
        own
        for own in source.readouts
        if (own.kind, own.channel) == (readout.kind, readout.channel)
        and (travels or own.feature == readout.feature)
        and (own.at is None) == (readout.at is None)
    ]

    def distance(own: Readout) -> float:
        return float(np.linalg.norm(np.subtract(own.at or 0, readout.at or 0)))

    if not alike or distance(nearest := min(alike, key=distance)) > reach:
        return None
    return nearest.times((move.after - move.before) / source.sigma)


def _misread(model: VariationModel, move: Move, readout: Readout) -> bool:
    """Whether the source's chart gives this movement another size than the scans do."""
    own = None if readout.kind == "shape" else _counterpart(model, move, readout)
    return bool(own and abs(own.amount - readout.amount) > _DISAGREEMENT * abs(readout.amount))
