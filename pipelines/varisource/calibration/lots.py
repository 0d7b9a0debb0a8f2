"""Lots, each with a random level of its own: the variance within them, and that between them."""

from typing import Self

import numpy as np
import pandas as pd
from pydantic import BaseModel, ConfigDict
from scipy import stats

from varisource.scans import Array
from varisource.scoring.adjustment import Tags
from varisource.tags import TagColumn, spelling, value_of

FEWEST_LOTS = 5
_DRAWS = 20_000
_BY_CHANCE = 0.02  # that a steady source's lots seem to drift, or to hold an odd one


class Lots(BaseModel):
    model_config = ConfigDict(frozen=True)

    tag: str
    length: float  # their mean number of parts
    within: list[float]  # (sources,) standard deviations
    levels: list[list[float]]  # (lots, sources), about their mean

    @classmethod
    def fit(cls, column: TagColumn, coordinates: Array) -> Self:
        lots = pd.DataFrame(coordinates).groupby(column.codes)
        means, sizes = lots.mean().to_numpy(), lots.size().to_numpy()
        within = np.square(coordinates - lots.transform("mean")).sum() / (sizes - 1).sum()
        levels = (means - means.mean(axis=0)).tolist()
        return cls(tag=column.name, length=sizes.mean(), within=list(within**0.5), levels=levels)

    @property
    def between(self) -> Array:
        """(sources,) standard deviations, by a one-way analysis of variance."""
        by_chance = np.square(self.within) / self.length
        return np.asarray(np.sqrt((np.var(self.levels, axis=0, ddof=1) - by_chance).clip(min=0)))

    def names(self, tags: Tags) -> Array:
        """(parts,). Those without the tag are one lot."""
        return np.array([spelling(value_of(of_part, self.tag)) for of_part in tags], dtype=object)

    def split(self, coordinates: Array, tags: Tags) -> tuple[Array, Array, Array]:
        """Each part's deviation from its lot's mean, as large as from the true level; its lot
        (parts,); and the lots' means (lots, sources), in the order in which they came."""
        lots = pd.factorize(self.names(tags))[0]
        means, sizes = pd.DataFrame(coordinates).groupby(lots).mean().to_numpy(), np.bincount(lots)
        scales = np.sqrt(sizes / (sizes - 1).clip(min=1))[lots, None]
        return (coordinates - means[lots]) * scales, lots, means

    def to_come(self, coordinates: Array, tags: Tags) -> Array:
        """(many, sources): good parts of future lots. A few lots tell their spread only roughly,
        so the levels follow Student's t."""
        deviations, _, means = self.split(coordinates, tags)
        rng, freedom = np.random.default_rng(0), len(self.levels) - 1
        levels = rng.normal(size=(_DRAWS, len(self.levels))) @ self.levels
        levels *= np.sqrt((1 + 1 / len(means)) / rng.chisquare(freedom, (_DRAWS, 1)))
        return np.asarray(means.mean(axis=0) + levels + np.resize(deviations, levels.shape))

    def unexplained(self, coordinates: Array, tags: Tags) -> Array:
        """`coordinates` without the lots' levels, but for a trend in those and any odd one."""
        deviations, lots, means = self.split(coordinates, tags)
        count, at = len(means), np.bincount(lots, np.arange(len(lots))) / np.bincount(lots)
        if count < FEWEST_LOTS:
            return coordinates
        for source, levels in enumerate(means.T):
            # Each lot against the others alone, so that an odd one can't hide behind itself.
            others = np.broadcast_to(levels, (count, count))[~np.eye(count, dtype=bool)]
            others = others.reshape(count, -1)
            reach = stats.t.isf(_BY_CHANCE / 2 / count, count - 2) * np.sqrt(count / (count - 1))
            apart = levels - others.mean(axis=1)
            odd = np.abs(apart) > reach * others.std(axis=1, ddof=1)
            deviations[:, source] += (apart * odd)[lots]
            if (line := stats.linregress(at, levels)).pvalue < _BY_CHANCE:
                deviations[:, source] += line.slope * at[lots]
        return deviations

    def rearranged(self, order: Array, factors: Array) -> Self:
        within, levels = np.abs(self.within * factors)[order], (factors * self.levels)[:, order]
        return self.model_copy(update={"within": within.tolist(), "levels": levels.tolist()})

    def is_sound(self, n_sources: int) -> bool:
        sized = len(self.levels) > 1 and {*map(len, [self.within, *self.levels])} == {n_sources}
        return sized and min(self.length, *self.within) > 0
