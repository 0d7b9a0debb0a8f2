"""Telling a setting from a measured number, and both from a label that is written as a number."""

import re

import numpy as np
import pandas as pd

from varisource.scans import Array
from varisource.tags import TagColumn
from varisource.units import name_and_unit

FEWEST_RUNS = 5
_SHORTEST_HOLD = 5
_WANDERS = 0.7  # the correlation of one run's value with the next, as of hourly readings
_ON_A_LINE = 0.9  # of the variance among the values' means
_UNEVEN = 20  # the widest gap among a few labels, over the narrowest
_LABELS = re.compile(
    r"(?:^|[^a-z])(?:id|no|nr|num|number|code|part|article|product|variant|type|recipe|program"
    r"|cavity|nest|spindle|lot|batch)$"
)


def is_quantity(column: TagColumn, coordinates: Array) -> bool:
    """Whether a value between two others means something between them, as no part number does."""
    known = np.isfinite(column.numbers)
    levels, (name, unit) = np.unique(column.numbers[known]), name_and_unit(column.name)
    if not column.is_numeric or len(levels) < 2 or (_LABELS.search(name.lower()) and not unit):
        return False
    if unit or (levels % 1).any() or not column.has_groups:
        return True
    if len(levels) == 2:  # any two lie on a line
        return not (levels % 5).any()
    gaps = np.diff(levels)
    if (gaps == 1).all() if levels[0] <= 1 else len(gaps) < 5 and max(gaps) > _UNEVEN * min(gaps):
        return False
    numbers, own = column.numbers[known], coordinates[known]
    means = pd.DataFrame(own / own.std(axis=0)).groupby(numbers).transform("mean").to_numpy()
    along = np.polyfit(numbers - numbers.mean(), means, 1)[0] ** 2 * numbers.var()
    most = means.var(axis=0).argmax()
    return bool(along[most] > _ON_A_LINE * means[:, most].var())


def hold_of(column: TagColumn) -> float:
    """The length of the typical part's run of one value, or 0 unless the number is set in runs."""
    lengths = np.diff([0, *column.changes, len(column.codes)])
    values = column.numbers[column.changes]
    wanders = len(set(values)) > FEWEST_RUNS and pd.Series(values).autocorr() > _WANDERS
    if wanders or np.median(lengths) < _SHORTEST_HOLD:
        return 0.0
    return float(lengths @ lengths / lengths.sum())
