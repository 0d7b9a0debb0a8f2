"""The tags that could be causes, as numbers to be read off the scans."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from varisource.errors import FitError
from varisource.scans import Array
from varisource.tags import TagColumn, tag_columns, tag_named

_FEWEST_PARTS = 20
_MOSTLY = 0.5  # of the parts must have the tag
_PARTS_PER_GROUP = 5
_MOST_GROUPS = 32
_ONE_WAY = 0.7  # the mean sign of a counter's steps
_RUNS_PER_VALUE = 1.25  # from which values come back, as settings do and lots don't
_SHORTEST_RUN = 3
_WILD = 10  # times the spread of the middle values: a code for no reading


@dataclass(frozen=True)
class Target:
    column: TagColumn
    is_number: bool
    known: Array  # (parts,) bool
    # (known parts, 1 or groups - 1): the number, or contrasts of the groups. They are
    # uncorrelated, with a mean of 0 and a variance of 1.
    values: Array


def targets_of(tags: Array, wanted: Sequence[str] | None) -> list[Target]:
    """`tags` (parts,) are in time order. Without `wanted`, ids, counters and times are left out."""
    columns = {each.name.casefold(): each for each in tag_columns(list(tags))}
    wanted = wanted and [tag_named([e.name for e in columns.values()], tag) for tag in wanted]
    if unknown := [tag for tag in wanted or () if tag.casefold() not in columns]:
        raise FitError(
            f"The tag {unknown[0]!r} can't steer a source: no part of the baseline has it. "
            f"Its tags are: {', '.join(each.name for each in columns.values()) or 'none'}."
        )
    if wanted is None:
        chosen = [each for each in columns.values() if not _only_counts(each)]
    else:
        chosen = [columns[tag] for tag in dict.fromkeys(map(str.casefold, wanted))]
    least = max(_FEWEST_PARTS, _MOSTLY * len(tags) * (wanted is None))
    return [each for each in map(_target, chosen) if each and each.known.sum() >= least]


def _only_counts(column: TagColumn) -> bool:
    recurs = len(column.changes) + 1 >= _RUNS_PER_VALUE * len(column.values)
    steps = np.diff(column.numbers[np.isfinite(column.numbers)])
    if not column.is_numeric or not len(steps := steps[steps != 0]):
        return not recurs
    one_way = column.is_number and abs(np.sign(steps).mean()) > _ONE_WAY
    return bool(one_way or (steps == 1).all())


def _target(column: TagColumn) -> Target | None:
    if (column.codes < 0).all():
        return None
    if is_number := column.is_numeric and not _names_groups(column):
        low, middle, high = np.nanquantile(column.numbers, [0.05, 0.5, 0.95])
        known = np.abs(column.numbers - middle) <= _WILD * (high - low)
        values = column.numbers[known, None]
    else:
        common = np.flatnonzero(np.bincount(column.codes + 1)[1:] >= _PARTS_PER_GROUP)
        known = np.isin(column.codes, common) & (len(common) <= _MOST_GROUPS)
        values = (column.codes[known, None] == common[1:]).astype(float)
    if not values.size or not np.ptp(values):
        return None
    basis, triangle = np.linalg.qr(values - values.mean(axis=0))
    return Target(
        column, is_number, known, basis * np.sign(triangle.diagonal()) * len(basis) ** 0.5
    )


def _names_groups(column: TagColumn) -> bool:
    """As cavities are numbered from 0 or 1, and take turns. Settings are held for a while."""
    levels = np.unique(column.numbers[np.isfinite(column.numbers)])
    if not (column.has_groups and levels[0] in (0, 1) and (np.diff(levels) == 1).all()):
        return False
    return len(levels) == 2 or np.median(np.diff([0, *column.changes])) < _SHORTEST_RUN
