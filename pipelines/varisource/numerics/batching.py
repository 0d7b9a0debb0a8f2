"""Working through a table of vectors that is too large to copy."""

import tempfile
import weakref
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from varisource.errors import FitError
from varisource.scans import Array

WIDE_FEATURES = 8192  # beyond this, vectors are kept as float32 and never copied whole
_BATCH_PARTS = 2048
_BATCH_VALUES = 2**22
_WORKING_COPIES = 8
_SAMPLE_VALUES = 2**23
_FEWEST_SAMPLED = 50
_HELD_BYTES = 2**27


class SpilledTable:
    """Vectors as float32 in memory while they are few, and then in a nameless temporary file."""

    def __init__(self, n_features: int) -> None:
        self.shape = (0, n_features)
        self._file = tempfile.SpooledTemporaryFile(_HELD_BYTES)  # noqa: SIM115
        weakref.finalize(self, self._file.close)

    def append(self, vectors: Array) -> None:
        try:
            self._file.write(vectors.astype(np.float32).tobytes())
            self._file.flush()
        except OSError as error:
            raise FitError(
                f"The prepared scans can't be kept in {tempfile.gettempdir()}: {error.strerror}. "
                "Set TMPDIR to a folder with more room."
            ) from error
        self.shape = (self.shape[0] + len(vectors), self.shape[1])

    def __getitem__(self, rows: Array) -> Array:
        vectors = np.empty((len(rows), self.shape[1]), np.float32)
        for vector, row in zip(vectors, rows.tolist(), strict=True):
            self._file.seek(row * vector.nbytes)
            self._file.readinto(vector.data)
        return vectors


@dataclass(frozen=True)
class Rows:
    """Some rows of a table, in some order. Only a slice of them is ever made, as float64."""

    table: Array | SpilledTable
    order: Array

    def __len__(self) -> int:
        return len(self.order)

    def __getitem__(self, rows: slice) -> Array:
        return np.asarray(self.table[self.order[rows]], dtype=np.float64)

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.order), self.table.shape[1]

    def only(self, rows: Array | slice) -> "Rows":
        return Rows(self.table, self.order[rows])


Vectors: TypeAlias = Array | Rows


def batches(n_parts: int, n_features: int, most: int = _BATCH_PARTS) -> list[slice]:
    """Small enough to stay near the processor, and to bound the memory of any method."""
    size = int(np.clip(_BATCH_VALUES // n_features, 1, most))
    return [slice(start, start + size) for start in range(0, n_parts, size)]


def working_batches(n_parts: int, n_features: int) -> list[slice]:
    """For work that holds several copies of a batch."""
    return batches(n_parts, _WORKING_COPIES * n_features)


def per_part(measure: Callable[[Array], Array], vectors: Vectors) -> Array:
    """`measure(vectors)`, a batch at a time."""
    return np.concatenate([measure(vectors[rows]) for rows in batches(*vectors.shape)])


def sample_size(n_features: int, most: int) -> int:
    """How many parts a sample may have, to be held whole."""
    return min(most, max(_SAMPLE_VALUES // max(n_features, 1), _FEWEST_SAMPLED))


def point_variances(vectors: Vectors) -> Array:
    """(features,): among the parts that have a reading there; 0 where fewer than two have."""
    origin = np.nan_to_num(np.fmax.reduce(vectors[: sample_size(vectors.shape[1], 100)]))
    counts, sums, squares = np.zeros((3, vectors.shape[1]))
    for rows in batches(*vectors.shape):
        offsets = vectors[rows] - origin
        valid = ~np.isnan(offsets)
        offsets[~valid] = 0
        counts += valid.sum(axis=0)
        sums += offsets.sum(axis=0)
        squares += np.einsum("nm,nm->m", offsets, offsets)
    return np.asarray((squares - sums**2 / counts.clip(1)).clip(0) / (counts - 1).clip(1))
