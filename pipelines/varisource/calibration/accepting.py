"""Finding the tags whose effect on a baseline is normal: cavities, wear, weather and lots.

Two slow series always look related, and any drift makes lots differ. So a tag must explain more
than a trend in time and a wander of any speed could, by a Bayes factor.

A drift through the whole baseline, one odd lot or a trend among lots is left to the review.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import stats

from varisource.calibration.lots import FEWEST_LOTS, Lots
from varisource.calibration.settings import hold_of, is_quantity
from varisource.errors import FitError
from varisource.numerics.wandering import regress
from varisource.scans import Array
from varisource.scoring.adjustment import MOST_VALUES, Adjustment, Tags, adjust
from varisource.tags import TagColumn, spelling, tag_columns, tag_named

_BY_CHANCE = 1e-3  # of baselines, all tags and sources together
_WORTH_IT = 0.05  # of a source's variance
_MOST_TAGS = 4
_MOST_PARTS = 20_000
_PARTS_PER_VALUE = 5
_MOSTLY = 0.5  # of the parts must have the tag
_UNEVEN = 3.0  # cavities make about as many parts each, which a verdict such as "ok" does not
_RUNS_PER_VALUE = 1.25  # from which values come back, as part numbers do and lots don't
_SHORTEST_RUN = 5
_SLOW = 0.8  # the lag-one autocorrelation of a number that upsets a chart
_ONE_WAY = 0.8  # the rank correlation with time of a number that never came back
# How far beyond its range a number is followed, as a share of that. The next tool may last a
# little longer, and the next week may be a good deal warmer.
_BEYOND_A_COUNT, _BEYOND_A_MEASURE = 0.15, 0.5
_VAGUE = 1e6


@dataclass(frozen=True)
class Accepted:
    adjustments: list[Adjustment]
    lots: Lots | None
    in_turn: list[str]  # of the adjusted tags, those whose values mix, as cavities do

    @property
    def tags(self) -> list[str]:
        return [each.tag for each in (*self.adjustments, self.lots) if each]

    @property
    def slow_terms(self) -> int:
        slow = [each for each in self.adjustments if each.tag not in self.in_turn]
        return sum(len(each.offsets) for each in slow) + 2 * bool(self.lots)

    def lasting(self, wanted: Sequence[str] | None) -> "Accepted":
        tags = {tag_named(self.tags, tag) for tag in (self.tags if wanted is None else wanted)}
        tags -= set(self.in_turn)
        lots = self.lots if self.lots and self.lots.tag in tags else None
        return Accepted([each for each in self.adjustments if each.tag in tags], lots, [])

    def adjusted(self, coordinates: Array, tags: Tags) -> Array:
        """Of a baseline, which itself tells how good parts scatter."""
        left = coordinates
        for _ in range(2 * bool(self.adjustments)):
            scatter = left.mean(axis=0), np.atleast_2d(np.cov(left, rowvar=False))
            left = adjust(coordinates, tags, self.adjustments, *scatter)
        return left


@dataclass(frozen=True)
class _Candidate:
    column: TagColumn
    blank: Adjustment | None  # None for lots
    weights: Array  # (parts, terms), NaN where the tag is missing

    @cached_property
    def means(self) -> Array:
        return np.asarray(np.nanmean(self.weights, axis=0))

    @cached_property
    def design(self) -> Array:
        return np.asarray(np.nan_to_num(self.weights - self.means))


def accept(
    coordinates: Array,
    tags: Tags,
    wanted: Sequence[str] | None,
    kept: Accepted | None = None,
    steering: Sequence[str] = (),
) -> Accepted:
    """`coordinates` (parts, sources) are in time order. `wanted` names the tags to take as they
    are. Without it, those that clearly explain a source are taken, the clearest first, but for
    settings among the tags that are `steering` sources.

    Of `kept`, what needs a long baseline stays as it is, and cavities get their centres anew.
    """
    earlier = kept or Accepted([], None, [])
    kept = earlier.lasting(wanted)
    coordinates, tags = kept.adjusted(coordinates, tags)[-_MOST_PARTS:], tags[-_MOST_PARTS:]
    named = {each.name: each for each in tag_columns(list(tags))}
    wanted = wanted and [tag_named(named, tag) for tag in wanted]
    if unknown := [tag for tag in wanted or () if tag not in named]:
        raise FitError(
            f"Can't adjust for the tag {unknown[0]!r}: no part of the baseline has it. "
            f"Its tags are: {', '.join(named) or 'none'}."
        )
    columns = [named[tag] for tag in (named if wanted is None else wanted) if tag not in kept.tags]
    candidates = [
        each
        for column in columns
        for each in _candidates(column, coordinates, wanted is None, column.name in steering)
    ]
    least = np.log(len(columns) * coordinates.shape[1] / _BY_CHANCE + 1)
    trend, taken = np.linspace(-1, 1, len(coordinates))[:, None], list[_Candidate]()
    while candidates and (wanted or len(taken) < _MOST_TAGS):
        known = np.hstack([trend, *(each.design for each in taken)])
        without = regress(coordinates, known)[1]
        evidence = [_evidence(coordinates, known, without, each.design) for each in candidates]
        best = candidates[int(np.argmax(evidence))]
        if wanted is None and max(evidence) < least:
            break
        taken.append(best)
        candidates = [
            each
            for each in candidates
            if each.column is not best.column and (each.blank or best.blank)
        ]
    new = _fitted(coordinates, taken)
    # Each cavity may have too few parts for a new centre.
    stand = [
        each
        for each in earlier.adjustments
        if each.tag in {column.name for column in columns} - {*new.tags}
        and _still_holds(each, coordinates, tags)
    ]
    adjustments, in_turn = kept.adjustments + new.adjustments + stand, [each.tag for each in stand]
    return Accepted(adjustments, kept.lots or new.lots, new.in_turn + in_turn)


def _still_holds(adjustment: Adjustment, coordinates: Array, tags: Tags) -> bool:
    left = coordinates - np.nan_to_num(adjustment.weights(tags) @ adjustment.offsets)
    return bool(np.log(left.var(axis=0) / coordinates.var(axis=0)).sum() < 0)


def _candidates(
    column: TagColumn, coordinates: Array, choosing: bool, steers: bool
) -> Iterator[_Candidate]:
    known = column.codes >= 0
    if known.mean() < _MOSTLY:
        return
    numbers = column.numbers[np.isfinite(column.numbers)]
    is_slow = (
        column.is_numeric and bool(np.ptp(numbers)) and (not choosing or _comes_and_goes(numbers))
    )
    is_amount = is_quantity(column, coordinates)
    if choosing and steers and is_amount and (hold_of(column) or not is_slow):
        return
    on_a_line = is_amount and is_slow  # so that a value between two known ones is known too
    counts = np.bincount(column.codes[known])
    common = np.flatnonzero(counts >= _PARTS_PER_VALUE)
    if column.has_groups and 2 <= len(common) <= MOST_VALUES:
        ones = np.where(
            np.isin(column.codes, common)[:, None], column.codes[:, None] == common, np.nan
        )
        lengths = np.diff([0, *column.changes, len(known)])
        runs = (lengths >= min(_SHORTEST_RUN, np.median(lengths))).sum()
        recur = runs >= _RUNS_PER_VALUE * len(common)
        even = counts.max() <= _UNEVEN * (counts.sum() - counts.max()) / (len(counts) - 1)
        if not recur and len(common) >= FEWEST_LOTS:
            if choosing or not on_a_line:
                yield _Candidate(column, None, ones)
        elif not on_a_line and ((recur and (even or column.comes_in_runs)) or not choosing):
            values = [spelling(column.values[code]) for code in common]
            yield _Candidate(column, Adjustment(tag=column.name, values=values, offsets=[]), ones)
    if on_a_line or (column.is_number and is_slow):
        steps = np.sign(np.diff(numbers))
        is_count = abs(steps.sum()) > _ONE_WAY * np.abs(steps).sum()
        margin = _BEYOND_A_COUNT if is_count else _BEYOND_A_MEASURE
        filled = pd.Series(column.numbers).ffill().to_numpy()  # a jump to the mean would count
        for count in (2, 5):
            knots = np.unique(
                np.quantile(numbers, np.linspace(0.002, 0.998, count), method="nearest")
            )
            if len(knots) > 1:
                blank = Adjustment(tag=column.name, knots=knots.tolist(), margin=margin, offsets=[])
                yield _Candidate(column, blank, blank.hats(filled))


def _comes_and_goes(numbers: Array) -> bool:
    """One that changes from part to part upsets no chart, and may be the very thing to watch. One
    that only ever rose is a drift."""
    ranks = stats.zscore(stats.rankdata(numbers))
    one_way = abs(ranks @ stats.zscore(np.arange(len(ranks)))) / len(ranks)
    return bool(np.mean(ranks[1:] * ranks[:-1]) > _SLOW and one_way < _ONE_WAY)


def _evidence(coordinates: Array, known: Array, without: Array, design: Array) -> float:
    """The log Bayes factor, for the source that `design` explains best. `without` are
    the deviances that the `known` terms leave."""
    coefficients, deviance = regress(coordinates, np.hstack([known, design]))
    shares = (design @ coefficients[known.shape[1] :]).var(axis=0) / coordinates.var(axis=0)
    return float(np.max(without - deviance, initial=0, where=shares >= _WORTH_IT) / 2)


def _fitted(coordinates: Array, taken: list[_Candidate]) -> Accepted:
    if not taken:
        return Accepted([], None, [])
    design = np.hstack([each.design for each in taken])
    ends = np.cumsum([each.design.shape[1] for each in taken])
    coefficients = np.split(regress(coordinates, design, _VAGUE)[0], ends)
    adjustments, in_turn, left = [], [], coordinates.copy()
    for each, own in zip(taken, coefficients, strict=False):
        if each.blank:
            left -= each.design @ own
            offsets = own - each.means @ own
            adjustments.append(each.blank.model_copy(update={"offsets": offsets.tolist()}))
            if each.blank.values and not each.column.comes_in_runs:
                in_turn.append(each.blank.tag)
    lots = [Lots.fit(each.column, left) for each in taken if not each.blank]
    return Accepted(adjustments, lots[0] if lots else None, in_turn)
