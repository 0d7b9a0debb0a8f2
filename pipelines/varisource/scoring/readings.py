"""The statistics of parts, in order of arrival."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from varisource.scans import Array, Scan
from varisource.scoring.assessment import Columns, charted_columns, stacked


@dataclass(frozen=True)
class Readings:
    numbers: Array  # (parts,): ascending, such as a stream's sequence numbers
    coordinates: Array  # (parts, sources), adjusted for their tags; NaN if unscored or guessed
    residual: Array  # (parts,)
    local: Array  # (parts,)
    missing: Array  # (parts,)
    part_ids: Array = field(default_factory=lambda: np.empty(0))  # (parts,) of text or None
    tags: Array = field(default_factory=lambda: np.empty(0))  # (parts,) of mappings
    # (parts,): the limit that was applied to `residual`, or NaN for the usual one
    residual_limit: Array = field(default_factory=lambda: np.empty(0))

    def __post_init__(self) -> None:
        blanks: dict[str, object] = {"part_ids": None, "tags": {}, "residual_limit": np.nan}
        for name, blank in blanks.items():
            if not len(getattr(self, name)):
                object.__setattr__(self, name, np.full(len(self), blank))

    @classmethod
    def of(cls, assessed: Columns, scans: Sequence[Scan] | Array = ()) -> Self:
        """The parts are numbered from 1."""
        coordinates = stacked(assessed, charted_columns(assessed))
        residual, local, missing = stacked(assessed, ("residual", "local", "missing")).T
        numbers = np.arange(1, len(coordinates) + 1)
        ids, tags = labels_of(scans)
        limit = stacked(assessed, [name for name in assessed if name == "residual_limit"]).ravel()
        return cls(numbers, coordinates, residual, local, missing, ids, tags, limit)

    def __len__(self) -> int:
        return len(self.numbers)

    def __getitem__(self, rows: slice | Array) -> Self:
        return type(self)(*(values[rows] for values in vars(self).values()))

    @property
    def scored(self) -> Array:
        return np.asarray(np.isfinite(self.coordinates).any(axis=1))

    @property
    def statistics(self) -> Array:
        """(parts, sources + 2): the coordinates, the residual and the local residual."""
        return np.column_stack([self.coordinates, self.residual, self.local])


def labels_of(parts: Sequence[Scan] | Array) -> tuple[Array, Array]:
    """(parts,) each: their ids and their tags. The rows of a table have neither."""
    if isinstance(parts, np.ndarray):
        return np.full(len(parts), None), np.full(len(parts), {})
    ids, tags = (scan.part_id for scan in parts), (scan.tags for scan in parts)
    return np.fromiter(ids, object, len(parts)), np.fromiter(tags, object, len(parts))
