"""The statistics that parts are judged on."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from varisource.scans import Array


@dataclass(frozen=True)
class Scores:
    coordinates: Array  # (parts, sources), NaN for a part that can't be scored
    blur: Array  # (parts, sources, sources): the covariance that dropouts add to them
    residual: Array  # (parts,): root mean square over the valid points
    adjusted: Array  # (parts,): what that comes to for an ordinary, complete part
    local: Array  # (parts,): strength of the residual's most unusual place, likewise
    spots: Array  # (parts, 2 or 4): its x, or x, y and z, and then its depth
    straight: Array  # (parts, sources): each source, read along a straight line
    missing: Array  # (parts,): share of points with no reading
    gap: Array  # (parts,): share of the variation that the largest gap hides
    outside: Array  # (parts,): share of readings beyond the baseline's range of x
    length: Array  # (parts,)
    bare: Array  # (parts,): share of the whole surface with no reading; NaN for profiles
    strays: Array  # (parts, 5): strength, place and height of what a surface's recipe set aside
    failures: Array  # (parts,): why the recipe gave no vector, or ""
    poses: Array  # (parts, 6) for surfaces, or (parts, 0)

    @classmethod
    def joined(cls, pieces: Sequence[Self]) -> Self:
        columns = zip(*(vars(piece).values() for piece in pieces), strict=True)
        return cls(*map(np.concatenate, columns))

    def only(self, parts: Array) -> Self:
        return type(self)(*(values[parts] for values in vars(self).values()))

    @property
    def scored(self) -> Array:
        return np.asarray(~np.isnan(self.coordinates).any(axis=1))
