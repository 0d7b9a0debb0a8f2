"""The statistics of parts, in order of arrival."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from varisource.scans import Array
from varisource.scoring.assessment import Columns, source_columns, stacked


@dataclass(frozen=True)
class Readings:
    numbers: Array  # (parts,): ascending, such as a stream's sequence numbers
    coordinates: Array  # (parts, sources), NaN for a part that can't be scored
    residual: Array  # (parts,)
    local: Array  # (parts,)
    missing: Array  # (parts,)

    @classmethod
    def of(cls, assessed: Columns) -> Self:
        """The parts are numbered from 1."""
        coordinates = stacked(assessed, source_columns(assessed))
        others = stacked(assessed, ("residual", "local", "missing"))
        return cls(np.arange(1, len(coordinates) + 1), coordinates, *others.T)

    def __len__(self) -> int:
        return len(self.numbers)

    def __getitem__(self, rows: slice | Array) -> Self:
        return type(self)(*(values[rows] for values in vars(self).values()))

    @property
    def scored(self) -> Array:
        return np.asarray(np.isfinite(self.coordinates).all(axis=1))

    @property
    def channels(self) -> Array:
        """(parts, sources + 2): the coordinates, the residual and the local residual."""
        return np.column_stack([self.coordinates, self.residual, self.local])
