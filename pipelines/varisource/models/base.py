"""What every method gives back, and what it is given."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self, TypeAlias

import numpy as np

from varisource.numerics.batching import Vectors, per_part
from varisource.prepare.surfaces.recipe import SurfaceRecipe
from varisource.progress import Progress, silent
from varisource.scans import Array
from varisource_schemas.steering import PlainMovement, Steering

if TYPE_CHECKING:
    import torch

State: TypeAlias = dict[str, Array]
MAX_SOURCES = 12
MAX_FOUND_SOURCES = 8
_FOLDS = 5
_ENOUGH_HELD_OUT = 4000


class Autoencoder(ABC):
    """Maps vectors (parts, features), in the scan's unit, to codes (parts, sources) and back."""

    @property
    def evenly_paced(self) -> bool:
        """Whether a code is in proportion to what it moves, and so needs no straightening, and
        can't turn back on itself."""
        return False

    @abstractmethod
    def encode(self, vectors: Array) -> Array:
        """NaN is no reading. A part's codes never depend on the other parts."""

    @abstractmethod
    def decode(self, codes: Array) -> Array: ...

    @abstractmethod
    def state(self) -> State: ...

    def inflation(self, codes: Array) -> Array:
        """(parts,): how much larger a good part's residual is here, where the fit is less sure."""
        return np.ones(len(codes))

    def explain(self, vectors: Array) -> tuple[Array, Array]:
        """The codes, and the residuals (parts, features) that they leave."""
        codes = self.encode(vectors)
        rebuilt = self.decode(codes)
        return codes, np.subtract(vectors, rebuilt, out=rebuilt)


@dataclass(frozen=True)
class Training:
    n_sources: int | None  # None: find the number
    rng: np.random.Generator
    x: Array  # the position of each height; a vector may hold lengths after them
    device: "torch.device | str" = "cpu"
    progress: Progress = silent
    options: Mapping[str, Any] = field(default_factory=dict)
    times: Array | None = None  # (parts,): their order in time
    tags: Array | None = None  # (parts,) of mappings
    channels: Sequence[Array] = ()  # `x` in pieces, if it is that of several channels
    surface: SurfaceRecipe | None = None  # where the heights lie, if on a surface
    weights: Array = field(default_factory=lambda: np.ones(()))  # (heights,): 1 over their noise
    # Where the features are the scores of a far wider vector:
    condensing: tuple[Array, Array] | None = None  # its mean, and the components (points, features)
    beyond: float = 0.0  # the variance that they leave of it

    @property
    def widths(self) -> list[int]:
        """How many heights each channel has. A profile is one channel."""
        return [len(x) for x in self.channels or [self.x]]

    def complete(self, vectors: Vectors) -> Array:
        """(parts,) bool: those that have every channel, or all if few do. The others' codes are
        partly guesses."""
        if len(self.channels) < 2:
            return np.ones(len(vectors), bool)
        starts = np.cumsum([0, *self.widths[:-1]])
        read = per_part(lambda v: np.fmax.reduceat(v[:, : len(self.x)], starts, axis=1), vectors)
        whole = np.isfinite(read).all(axis=1)
        return np.asarray(whole | (whole.mean() < 0.25))


@dataclass(frozen=True)
class Unseen:
    """Parts of the baseline, each explained by a fit that did not see it."""

    rows: Array  # (parts,)
    codes: Array  # (parts, sources)
    residuals: Vectors  # (parts, features)

    @classmethod
    def joined(cls, pieces: Sequence[tuple[Array, Array, Array]]) -> Self:
        return cls(*map(np.concatenate, zip(*pieces, strict=True)))

    def rows_first(self, n_parts: int) -> Array:
        """All the baseline's rows: these, and then the others."""
        return np.append(self.rows, np.delete(np.arange(n_parts), self.rows))

    @cached_property
    def errors(self) -> Array:
        """(parts,): the mean squared residuals."""
        return per_part(mean_square, self.residuals)


@dataclass(frozen=True)
class Fit:
    autoencoder: Autoencoder
    unseen: Unseen
    error_curve: list[float] = field(default_factory=list)  # held-out, for 1, 2, ... sources
    stability: Array | None = None  # (sources,): agreement with rival fits, from 0 to 1
    rivals: Array | None = None  # (sources,): the source that each one mixes with in those
    steering: Mapping[int, Steering] = field(default_factory=dict)  # by code
    pinned: Mapping[int, PlainMovement] = field(default_factory=dict)  # likewise


@dataclass(frozen=True)
class Method:
    fit: Callable[[Array, Training], Fit]  # it is given the baseline's vectors in random order
    load: Callable[[State], Autoencoder]  # from the `state` of what `fit` gave


def mean_square(residuals: Array) -> Array:
    """Per row, over the values that are not NaN."""
    result: Array = np.einsum("nm,nm->n", residuals, residuals) / residuals.shape[1]
    gappy = np.isnan(result)
    if gappy.any():
        result[gappy] = np.nanmean(residuals[gappy] ** 2, axis=1)
    return result


def folds(n_parts: int, rng: np.random.Generator) -> list[tuple[Array, Array]]:
    """Rows to fit on and rows to hold out: each part once, or until enough were held out."""
    fold = rng.permutation(n_parts) % _FOLDS
    count = min(_FOLDS, -(-_ENOUGH_HELD_OUT * _FOLDS // n_parts))
    return [(np.flatnonzero(fold != k), np.flatnonzero(fold == k)) for k in range(count)]
