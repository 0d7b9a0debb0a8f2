"""What a tag is accepted to do to good parts, so that a part is judged on what is left."""

from collections.abc import Mapping, Sequence
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from pydantic import BaseModel, ConfigDict

from varisource.scans import Array, TagValue
from varisource.tags import spelling

Tags = Sequence[Mapping[str, TagValue]] | Array
MOST_VALUES = 200
_CHOICES = 41


class Adjustment(BaseModel):
    """A centre for each of the tag's `values`, or a broken line over its `knots`.

    The line is level beyond its ends, so wear that goes further than any in the baseline shows.
    """

    model_config = ConfigDict(frozen=True)

    tag: str
    values: list[str] = []
    knots: list[float] = []
    offsets: list[list[float]]  # (values or knots, sources), from the mean of the baseline

    def weights(self, tags: Tags) -> Array:
        """(parts, values or knots), with NaN where the tag is missing or its value is new."""
        if self.values:
            rows = np.vstack([np.eye(len(self.values)), np.full(len(self.values), np.nan)])
            return np.asarray(rows[value_codes(tags, self.tag, self.values)])
        given = np.array([str(of_part.get(self.tag)) for of_part in tags], dtype=object)
        return self.hats(pd.to_numeric(given, errors="coerce").astype(float))

    def hats(self, numbers: Array) -> Array:
        """(numbers, knots)."""
        return np.column_stack([np.interp(numbers, self.knots, n) for n in np.eye(len(self.knots))])

    def choices(self) -> Array:
        """(any, sources): the offsets that a part may have if its tag isn't known."""
        if self.values:
            return np.array(self.offsets)
        return np.asarray(
            self.hats(np.linspace(self.knots[0], self.knots[-1], _CHOICES)) @ self.offsets
        )

    def rearranged(self, order: Array, factors: Array) -> Self:
        return self.model_copy(update={"offsets": (factors * self.offsets)[:, order].tolist()})

    def is_sound(self, n_sources: int) -> bool:
        rows = len(self.values or self.knots)
        ascend = bool((np.diff(self.knots) > 0).all())
        return 1 < rows <= MOST_VALUES and ascend and np.shape(self.offsets) == (rows, n_sources)


def adjust(
    coordinates: Array,
    tags: Tags,
    adjustments: Sequence[Adjustment],
    centre: ArrayLike,
    covariance: ArrayLike,
) -> Array:
    """A tag that is missing or new takes its likeliest value, given how good parts scatter."""
    offsets = [each.weights(tags) @ each.offsets for each in adjustments]
    left = coordinates - sum(map(np.nan_to_num, offsets))
    for each, own in zip(adjustments, offsets, strict=True):
        if (unknown := np.isnan(own[:, 0])).any():
            choices = each.choices()
            left[unknown] -= choices[likeliest(left[unknown] - centre, choices, covariance)]
    return np.asarray(left)


def likeliest(deviations: Array, offsets: Array, covariance: ArrayLike) -> Array:
    """(parts,): the row of `offsets` whose removal leaves the least T²."""
    weighed = offsets @ np.linalg.inv(np.asarray(covariance))
    return np.asarray((2 * deviations @ weighed.T - (weighed * offsets).sum(axis=1)).argmax(axis=1))


def value_codes(tags: Tags, tag: str, values: Sequence[str]) -> Array:
    """(parts,): each part's place among `values`, or −1."""
    places = {value: place for place, value in enumerate(values)}
    return np.array([places.get(spelling(of_part.get(tag, "")), -1) for of_part in tags], int)
