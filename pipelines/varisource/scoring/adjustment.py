"""What a tag is accepted to do to good parts, so that a part is judged on what is left."""

from collections.abc import Mapping, Sequence
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from pydantic import BaseModel, ConfigDict

from varisource.scans import Array, TagValue
from varisource.tags import spelling, value_of

Tags = Sequence[Mapping[str, TagValue]] | Array
MOST_VALUES = 200
_CHOICES = 41
_STEP = 0.05  # of the range of the knots


class Adjustment(BaseModel):
    """A centre for each of the tag's `values`, or a broken line over its `knots`.

    The line goes on for a `margin` beyond its ends and is then level, so that wear shows once it
    goes further than any in the baseline.
    """

    model_config = ConfigDict(frozen=True)

    tag: str
    values: list[str] = []
    knots: list[float] = []
    margin: float = 0.0  # as a share of the range of the knots
    offsets: list[list[float]]  # (values or knots, sources), from the mean of the baseline

    def weights(self, tags: Tags) -> Array:
        """(parts, values or knots), with NaN where the tag is missing or its value is new."""
        if self.values:
            rows = np.vstack([np.eye(len(self.values)), np.full(len(self.values), np.nan)])
            return np.asarray(rows[value_codes(tags, self.tag, self.values)])
        return self.hats(self._numbers(tags))

    def extrapolated(self, tags: Tags) -> Array:
        """(parts, sources): what of their offsets rests on no part of the baseline."""
        beyond = np.nan_to_num(self._beyond(self._numbers(tags)))
        return np.outer(beyond, np.subtract(self.offsets[-1], self.offsets[0]))

    def before_leaving(self, tags: Tags) -> Array:
        """As `weights`, of parts in time order. But where the number has left its range in one
        step, they are those of the value that it had before."""
        if self.values:
            return self.weights(tags)
        numbers = pd.Series(self._numbers(tags))
        outside = pd.Series(np.abs(self._beyond(numbers.to_numpy())) > _STEP)
        steps = outside & (numbers.ffill().diff().abs() > _STEP * np.ptp(self.knots))
        stepped = steps.groupby((~outside & numbers.notna()).cumsum()).cummax() & outside
        return self.hats(numbers.mask(stepped, numbers.mask(outside).ffill()).to_numpy())

    def hats(self, numbers: Array) -> Array:
        """(numbers, knots)."""
        ones = np.eye(len(self.knots))
        inside = np.column_stack([np.interp(numbers, self.knots, one) for one in ones])
        return np.asarray(inside + np.outer(self._beyond(numbers), ones[-1] - ones[0]))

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
        ascend = bool((np.diff(self.knots) > 0).all()) and self.margin >= 0
        return 1 < rows <= MOST_VALUES and ascend and np.shape(self.offsets) == (rows, n_sources)

    def _numbers(self, tags: Tags) -> Array:
        given = np.array([str(value_of(of_part, self.tag)) for of_part in tags], dtype=object)
        return np.asarray(pd.to_numeric(given, errors="coerce"), dtype=float)

    def _beyond(self, numbers: Array) -> Array:
        low, high = self.knots[0], self.knots[-1]
        shares = (numbers - numbers.clip(low, high)) / (high - low)
        return np.asarray(shares.clip(-self.margin, self.margin))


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


def lack(adjustments: Sequence[Adjustment], tags: Tags) -> Array:
    """(parts,) bool: those without a known value of each of these tags."""
    firsts = [each.weights(tags)[:, 0] for each in adjustments]
    return np.asarray(np.isnan(np.reshape(firsts, (len(firsts), len(tags)))).any(axis=0))


def likeliest(deviations: Array, offsets: Array, covariance: ArrayLike) -> Array:
    """(parts,): the row of `offsets` whose removal leaves the least T²."""
    weighed = offsets @ np.linalg.inv(np.asarray(covariance))
    return np.asarray((2 * deviations @ weighed.T - (weighed * offsets).sum(axis=1)).argmax(axis=1))


def value_codes(tags: Tags, tag: str, values: Sequence[str]) -> Array:
    """(parts,): each part's place among `values`, or −1."""
    places = {value.casefold(): place for place, value in enumerate(values)}
    given = (spelling(value_of(of_part, tag)).casefold() for of_part in tags)
    return np.array([places.get(value, -1) for value in given], int)
