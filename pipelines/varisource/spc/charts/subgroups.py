"""Consecutive parts, taken together. A missing reading makes its own subgroup smaller."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, Self, TypeAlias

import numpy as np

from varisource.scans import Array
from varisource.spc.charts.constants import c4, d2, d3

Spread: TypeAlias = Literal["range", "deviation"]


@dataclass(frozen=True)
class Subgroups:
    readings: Array  # (subgroups, size) or (subgroups, size, variables), NaN where missing

    @classmethod
    def of(cls, values: Array, size: int) -> Self:
        """The last one is filled up with missing readings."""
        if short := -len(values) % size:
            values = np.concatenate([values, np.full((short, *values.shape[1:]), np.nan)])
        return cls(values.reshape(len(values) // size, size, *values.shape[1:]))

    @cached_property
    def sizes(self) -> Array:
        """(subgroups,): the readings in each."""
        return np.asarray(
            (self._present if self.readings.ndim == 2 else self._present[..., 0]).sum(1)
        )

    @cached_property
    def means(self) -> Array:
        """NaN for an empty subgroup."""
        counts = self._present.sum(axis=1)
        totals = np.where(self._present, self.readings, 0).sum(axis=1)
        return np.asarray(totals / np.where(counts, counts, np.nan))

    @property
    def offsets(self) -> Array:
        """Of each reading from its subgroup's mean, and 0 for a missing one."""
        return np.where(self._present, self.readings - self.means[:, None], 0)

    def spreads(self, kind: Spread) -> Array:
        """NaN for a subgroup of fewer than two readings."""
        if kind == "range":
            found = np.fmax.reduce(self.readings, axis=1) - np.fmin.reduce(self.readings, axis=1)
        else:
            found = np.sqrt((self.offsets**2).sum(axis=1) / np.maximum(self.sizes - 1, 1))
        return np.where(self.sizes > 1, found, np.nan)

    def spread_moments(self, kind: Spread) -> tuple[Array, Array]:
        """The mean and the standard deviation of each of `spreads`, where sigma is 1."""
        if kind == "range":
            return self._by_size(d2), self._by_size(d3)
        mean = self._by_size(c4)
        return mean, np.sqrt(1 - mean**2)

    @cached_property
    def _present(self) -> Array:
        return np.asarray(~np.isnan(self.readings))

    def _by_size(self, constant: Callable[[int], float]) -> Array:
        table = [np.nan, np.nan, *map(constant, range(2, self.readings.shape[1] + 1))]
        return np.asarray(np.array(table)[self.sizes])
