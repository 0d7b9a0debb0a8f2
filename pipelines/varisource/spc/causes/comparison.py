"""What has happened to the parts, measured on their scans before and after the start."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from varisource.calibration.in_control import WILD
from varisource.model import VariationModel
from varisource.scans import Array
from varisource.scoring.readings import Readings
from varisource.sources.describe import measure_change
from varisource.sources.readouts import Readout, describe
from varisource.spc.causes.cases import Case
from varisource.spc.causes.moves import Levels
from varisource.spc.causes.patterns import common_pattern
from varisource.spc.causes.samples import Load, Sample
from varisource_schemas.diagnoses import Move, Pattern

NOTHING_OF_ITS_OWN = "nothing that shows apart from that change"
_LATEST_PARTS = 100
_FEWEST_MARKED = 5
_DISAGREEMENT = 0.2  # of the change
_SAME_PLACE = 0.1  # of the part's extent
_MOSTLY_NEW = 0.4  # of a mark, which the sources leave unexplained
_LARGEST_MARK = 0.25  # of the points, at half its depth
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
    channel: int | None = (
        None  # the source's column, or one more for the residual, if the scans tell
    )


def compare(
    model: VariationModel, case: Case, levels: Levels, readings: Readings, load: Load
) -> Comparison | None:
    """None if the changed parts' scans are gone."""
    if case.lead.kind == "scatter":
        return by_the_model(model, case, levels)
    if not (later := Sample.of(model, readings[_changed_rows(case)], load)):
        return None
    earlier = Sample.of(model, readings[_unchanged_rows(case)], load)
    then, now = levels.before + later.accepted, levels.after + later.accepted
    new = now, later.misfit(model, now)
    old = then, earlier.misfit(model, then) if earlier else 0 * new[1]
    sources = [model.sources_[model.column_of(move.source)] for move in levels.moves]
    expected = [each for source in sources for each in source.readouts]
    ends, readouts = _measure(model, old, new, expected)
    before, after = model.recipe_.curves(ends)
    change = describe(readouts, model.units_)
    first, unexplained = readouts[0], _unexplained(ends, new[1] - old[1])
    # What moves sideways soon outruns a model, and then looks like a dent beside a bump.
    movers = [m for m in levels.moves if first.kind in _SIDEWAYS and _counterpart(model, m, first)]
    is_whole = first.kind in _SIDEWAYS and first.at is None
    is_mark = _is_a_mark(after - before) and not (movers or is_whole)
    if case.lead.kind == "residual":
        mark, pattern = common_pattern(model, later, old[1], ends[1] - ends[0]) or (None, None)
        if pattern is None or is_mark or first.kind in _NO_MOVEMENT:
            change, readouts = "", []
            after = before if mark is None else before + np.nan_to_num(mark)
        words = dict.fromkeys((move.source for move in levels.moves), NOTHING_OF_ITS_OWN)
        mover = model.column_of(movers[0].source) if movers and change else None
        return Comparison(before, after, words, change, False, mark, pattern, readouts, mover)

    channel = model.n_sources_ if is_mark and unexplained > _MOSTLY_NEW else None
    from_usual = readouts
    if levels.on_top:
        old = levels.usual + later.accepted, 0 * new[1]
        from_usual = _measure(model, old, new, expected)[1]
    shared = _shared_out(model, levels.moves, from_usual)
    lead, *others = levels.moves
    misfit = unexplained > _DISAGREEMENT or _misread(model, lead, shared[lead.source][0])
    words = {source: describe(own, model.units_) for source, own in shared.items()}
    low, high = model.sources_[model.column_of(lead.source)].span
    for move in others:
        # Beside a far larger change, only a model that is on known ground can tell a small one.
        told = model.describe_move(move.source, move.after, move.before)
        trusted = low <= lead.after <= high and not misfit
        words.setdefault(move.source, told if trusted else NOTHING_OF_ITS_OWN)
    if from_usual is readouts:
        readouts = [each for own in shared.values() for each in own]
    change = describe(readouts, model.units_)
    return Comparison(
        before, after, words, change, bool(misfit), readouts=readouts, channel=channel
    )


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
    rows = rows[rows >= case.earlier.rows.start] if case.earlier.channels else rows
    return rows[np.abs(case.lead.values[rows]) < WILD][-_LATEST_PARTS:]


def _measure(
    model: VariationModel,
    old: tuple[Array, Array],
    new: tuple[Array, Array],
    expected: list[Readout],
) -> tuple[Array, list[Readout]]:
    """Each state is its coordinates and the model's misfit there. The two add up to what the
    scans show, however wrong the model is. This gives both vectors, and the change."""

    def way(shares: Array) -> Array:
        coordinates, misfit = (a + shares * (b - a) for a, b in zip(old, new, strict=True))
        return np.asarray(model.decode(coordinates) + misfit)

    return way(np.array([[0.0], [1.0]])), measure_change(model.recipe_, way, expected)


def _unexplained(ends: Array, misfit: Array) -> float:
    """The share of the change between two vectors that the sources don't account for."""
    return float(np.linalg.norm(misfit) / (np.linalg.norm(ends[1] - ends[0]) or np.inf))


def _is_a_mark(change: Array) -> bool:
    """A dent or a bump lies in one place, and goes one way."""
    change = np.nan_to_num(change)
    depths = change * np.sign(change[np.abs(change).argmax()])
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
    source, travels = model.sources_[model.column_of(move.source)], readout.kind == "shift"
    reach = _SAME_PLACE * np.ptp(model.x_, axis=0).max() + travels * abs(readout.amount) / 2
    for own in source.readouts:
        is_alike = own.kind == readout.kind and (travels or own.feature == readout.feature)
        if own.at is None or readout.at is None:
            is_near = own.at is readout.at
        else:
            is_near = bool(np.linalg.norm(np.subtract(own.at, readout.at)) <= reach)
        if is_alike and is_near:
            return own.times((move.after - move.before) / source.sigma)
    return None


def _misread(model: VariationModel, move: Move, readout: Readout) -> bool:
    """Whether the source's chart gives this movement another size than the scans do."""
    own = None if readout.kind == "shape" else _counterpart(model, move, readout)
    return bool(own and abs(own.amount - readout.amount) > _DISAGREEMENT * abs(readout.amount))
