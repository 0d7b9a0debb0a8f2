"""What drives a source: the share of its variance that each tag explains, taken by itself."""

from collections.abc import Mapping, Sequence
from typing import Literal

import numpy as np
import pandas as pd
from scipy.stats import f as fisher

from varisource.scans import Array, TagValue
from varisource.tags import TagColumn, tag_columns
from varisource_schemas.drivers import Driver, Level

_FEWEST_PARTS = 12
_MOST_BANDS = 25
_LONGEST_SIDE = 100
_MOST_KNOTS = 10
_MOST_LEVELS = 32
_ONE_WAY = 0.99  # a rank correlation with time
_SIGNIFICANT = 0.01
_WORTH_KNOWING = 0.02


def drivers(values: Array, tags: Sequence[Mapping[str, TagValue]]) -> list[Driver]:
    """`values` (parts,) are in time order, with NaN for an unscored part. The largest is first."""
    rows = np.flatnonzero(np.isfinite(values))
    if len(rows) < _FEWEST_PARTS:
        return []
    # One wild part would otherwise be most of the variance.
    low, high = np.quantile(values[rows], [0.01, 0.99])
    values = values[rows].clip(1.5 * low - 0.5 * high, 1.5 * high - 0.5 * low)
    columns = [
        c for c in tag_columns([tags[row] for row in rows.tolist()]) if c.has_groups or c.is_number
    ]
    columns = [each for each in columns if each.has_groups or not _only_counts(each.numbers)]
    found = [_driver(values, column, len(columns)) for column in columns]
    return sorted(filter(None, found), key=lambda each: (not each.clear, -each.share))


def _only_counts(numbers: Array) -> bool:
    """A counter or a clock goes with any step or drift, and drives none."""
    ranks = pd.Series(numbers).dropna().rank().to_numpy()
    return bool(abs(np.corrcoef(ranks, np.arange(len(ranks)))[0, 1]) > _ONE_WAY)


def _driver(values: Array, column: TagColumn, tried: int) -> Driver | None:
    kind: Literal["groups", "number"] = "number" if column.is_number else "groups"
    codes, labels = column.codes, column.values
    measured = kind == "number" and not column.has_groups
    if measured:
        codes, labels = _bands(column.numbers)
    values, numbers, codes = (each[codes >= 0] for each in (values, column.numbers, codes))
    counts = np.bincount(codes, minlength=len(labels))
    groups = int((counts > 0).sum())
    if groups < 2 or len(values) < max(_FEWEST_PARTS, 2 * groups) or not values.var():
        return None
    means = np.bincount(codes, values, len(labels)) / counts.clip(1)
    left = values - means[codes]
    if measured:
        left, groups = _left_by_a_curve(values, numbers)
    total, within = len(values) * values.var(), max(left @ left, 1e-12 * values.var())
    error = within / (len(values) - groups) * _dependence(left, codes)
    p_value = fisher.sf((total - within) / (groups - 1) / error, groups - 1, len(values) - groups)
    if column.comes_in_runs and not measured:
        p_value = max(p_value, _steps_with(values, codes))
    p_value = min(float(p_value) * tried, 1.0)
    share = max((total - within - (groups - 1) * error) / (total + error), 0.0)  # ω²
    order = [n for n in np.argsort(means).tolist() if counts[n]]
    shown = {*order[: _MOST_LEVELS // 2], *order[-_MOST_LEVELS // 2 :]}
    ranks = pd.to_numeric(pd.Series(map(str, labels)), errors="coerce").fillna(np.inf).tolist()
    return Driver(
        tag=column.name,
        kind=kind,
        share=share,
        p_value=p_value,
        clear=p_value < _SIGNIFICANT and share >= _WORTH_KNOWING,
        parts=len(values),
        levels=[
            Level(value=labels[n], parts=counts[n], mean=means[n])
            for n in sorted(shown, key=lambda n: (ranks[n], str(labels[n])))
        ],
    )


def _steps_with(values: Array, codes: Array) -> float:
    """The chance of such steps where the tag changes. Any drift makes lots differ, but only the
    lots themselves make the parts step just there."""
    changes = np.flatnonzero(np.diff(codes)) + 1
    side = int(np.clip(len(values) / (len(changes) + 1) / 4, 2, _LONGEST_SIDE))
    steps = np.convolve(values, np.repeat([1, -1], side), "valid") ** 2
    changes = changes[(changes >= side) & (changes <= len(values) - side)] - side
    at_change = np.isin(np.arange(len(steps)), changes)
    elsewhere = steps[np.convolve(at_change, np.ones(2 * side - 1), "same") == 0]
    if not len(changes) or len(elsewhere) < side:
        return 1.0
    ratio = steps[at_change].mean() / max(elsewhere.mean(), 1e-300)
    return float(fisher.sf(ratio, len(changes), len(elsewhere) / side))


def _left_by_a_curve(values: Array, numbers: Array) -> tuple[Array, int]:
    """The residuals of a broken line, and how many parameters it has."""
    count = int(np.clip(np.sqrt(len(values)) / 4, 2, _MOST_KNOTS))
    knots = np.unique(np.quantile(numbers, np.linspace(0.002, 0.998, count)))
    hats = np.column_stack([np.interp(numbers, knots, one) for one in np.eye(len(knots))])
    return values - hats @ np.linalg.lstsq(hats, values)[0], max(len(knots), 2)


def _bands(numbers: Array) -> tuple[Array, list[TagValue]]:
    """Of equal count."""
    known = np.isfinite(numbers)
    count = int(np.clip(np.sqrt(known.sum()) / 2, 3, _MOST_BANDS))
    edges = np.unique(np.quantile(numbers[known], np.arange(1, count) / count))
    codes = np.where(known, np.searchsorted(edges, numbers), -1)
    sums, counts = (np.bincount(codes[known], weights) for weights in (numbers[known], None))
    return codes, (sums / counts.clip(1)).tolist()


def _dependence(left: Array, codes: Array) -> float:
    """How much more group means vary by chance, where neighbours are alike and share a group."""
    chance = float((np.bincount(codes) ** 2).sum() / len(codes) ** 2)
    together = ((codes[1:] == codes[:-1]).mean() - chance) / (1 - chance)
    alike = left[1:] @ left[:-1] / max(left @ left, 1e-300)
    product = float(np.clip(alike * together, 0, 0.98))
    return (1 + product) / (1 - product)
