"""Choosing the points that stand for a long series, in one pass and in constant memory."""

import numpy as np
from numpy.typing import NDArray

from varisource.scans import Array

Whole = NDArray[np.int64]
Values = NDArray[np.float32]
Marks = NDArray[np.bool_]

_SHARE_OF_FLAGS = 4  # one point in so many is set aside for flagged parts, by default


class Thinning:
    """Keeps the first part and each statistic's lowest and highest in every bucket of parts.

    Buckets double until they fit, which is exact, since the extremes of a bucket are among those of
    its halves. Flagged parts are all kept while they fit, and beyond that the first of each bucket.
    """

    def __init__(
        self, points: int, statistics: int, expected: int = 0, most_flags: int | None = None
    ) -> None:
        """`expected` is the number of parts, if that is known. The buckets then fit closely."""
        self.parts = self.flagged = 0
        self._points, self._most_flags = points, most_flags or points // _SHARE_OF_FLAGS
        self._buckets = max((points - self._most_flags - 1) // (2 * statistics + 1), 1)
        self._width = max(-(-expected // self._buckets), 1)
        self._ranks: Whole = np.empty(0, np.int64)
        self.sequences: Whole = np.empty(0, np.int64)
        self._flags: Marks = np.empty(0, bool)
        self._values: Values = np.empty((statistics, 0), np.float32)

    @property
    def bucket(self) -> int:
        return self._width if self.parts > self._points else 1

    def add(self, sequences: Whole, flags: Marks, values: Values) -> None:
        """The next parts. `values` is (statistics, parts), with NaN for none."""
        self._ranks = np.concatenate([self._ranks, self.parts + np.arange(len(sequences))])
        self.sequences = np.concatenate([self.sequences, sequences])
        self._flags = np.concatenate([self._flags, flags])
        self._values = np.concatenate([self._values, values], axis=1)
        self.parts += len(sequences)
        self.flagged += int(flags.sum())
        if self.parts <= self._points:
            return
        while self.parts > self._width * self._buckets:
            self._width *= 2
        kept = self._chosen()
        self._ranks, self.sequences = self._ranks[kept], self.sequences[kept]
        self._flags, self._values = self._flags[kept], self._values[:, kept]

    def _chosen(self) -> Marks:
        buckets = self._ranks // self._width
        starts = np.flatnonzero(np.diff(buckets, prepend=-1))
        sizes = np.diff(starts, append=len(buckets))
        kept = self._flags & (self.flagged <= self._most_flags)
        kept[starts] = kept[-1] = True

        def keep_first_in_each_bucket(marks: Marks) -> None:
            places = np.flatnonzero(marks)
            kept[places[np.diff(buckets[places], prepend=-1) > 0]] = True

        keep_first_in_each_bucket(self._flags)
        for row in self._values:
            for extreme in (np.fmin, np.fmax):
                keep_first_in_each_bucket(row == np.repeat(extreme.reduceat(row, starts), sizes))
        return kept


def thin(values: Array, marked: Array, most: int) -> Array:
    """At most `most` rows (6 or more) of one statistic, of which up to half are those `marked`."""
    thinning = Thinning(most, 1, len(values), most_flags=(most - 2) // 2)
    thinning.add(np.arange(len(values)), marked, values[None])
    return thinning.sequences
