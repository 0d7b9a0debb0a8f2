"""The statistics of parts, in order of arrival."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from varisource.scans import Array


@dataclass(frozen=True)
class Readings:
    numbers: Array  # (parts,): ascending, such as a stream's sequence numbers
    coordinates: Array  # (parts, sources), NaN for a part that can't be scored
    residual: Array  # (parts,)
    local: Array  # (parts,)
    missing: Array  # (parts,)

    @classmethod
    def of(cls, assessed: pd.DataFrame, numbers: ArrayLike | None = None) -> Self:
        """From `VariationModel.assess`. The parts are numbered from 1 unless told otherwise."""
        return cls(
            np.arange(1, len(assessed) + 1) if numbers is None else np.asarray(numbers),
            assessed.filter(regex=r"^source_\d+$").to_numpy(float),
            *assessed.reindex(columns=["residual", "local", "missing"]).to_numpy(float).T,
        )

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
