"""What the column labels of a DataFrame say about its samples."""

import re
from collections import Counter

import numpy as np
import pandas as pd

from varisource.errors import VarisourceError
from varisource.scans import Array, is_mere_count

_NUMBERED = re.compile(r"(\D*?)((?:(?<![^\W_])-)?\d*\.?\d+(?:e[+-]?\d+)?)")


def samples_of(frame: pd.DataFrame) -> tuple[Array, Array | None]:
    """The (parts, points) readings in the order of their labels, and any positions those give."""
    labels = [_NUMBERED.fullmatch(str(label).strip()) for label in frame.columns]
    stems = [label[1] if label else None for label in labels]
    stem, count = Counter(stems).most_common(1)[0] if stems else (None, 0)
    numbered = stem is not None and 2 * count > len(stems)
    if numbered and count < len(stems):
        stray = frame.columns[[each != stem for each in stems]][0]
        raise VarisourceError(
            f"The column {stray!r} is not a sample like the others. Drop it, or use "
            "varisource.read(path), which tells ids and tags from samples."
        )
    table = frame.to_numpy(np.float64, na_value=np.nan)
    if not numbered:
        return table, None
    numbers = np.array([float(label[2]) for label in labels if label])
    if (np.diff(numbers) < 0).any():
        table, numbers = table[:, numbers.argsort()], np.sort(numbers)
    return table, None if stem or is_mere_count(numbers) else numbers
