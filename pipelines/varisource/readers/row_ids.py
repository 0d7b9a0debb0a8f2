"""Ids for the rows of a table that names no parts."""

import hashlib
from collections import Counter
from collections.abc import Sequence
from datetime import datetime

import numpy as np

from varisource.scans import Array


def with_missing_ids(ids: Sequence[str], z: Array, times: Sequence[datetime | None]) -> list[str]:
    """A missing id is a hash of the row's time and readings `z` (parts, points), and a count of
    the equal rows so far. So it lasts when the file grows, is sorted, or overlaps another."""
    alike: Counter[str] = Counter()

    def derived(row: int) -> str:
        readings = z[row][~np.isnan(z[row])].astype("<f8").tobytes()
        digest = hashlib.sha256(f"{times[row]}".encode() + readings).hexdigest()[:16]
        alike[digest] += 1
        return f"{digest}-{alike[digest]}"

    return [given or derived(row) for row, given in enumerate(ids)]
