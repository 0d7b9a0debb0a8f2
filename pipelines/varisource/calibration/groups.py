"""Cavities and part numbers, each with a level and a spread of its own on every statistic.

A tag tells them apart or, where they come in turn, their place in the repeating pattern does.
"""

from typing import Self

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view
from pydantic import BaseModel, ConfigDict

from varisource.calibration.stability import period_of
from varisource.scans import Array
from varisource.scoring.adjustment import MOST_VALUES, value_codes
from varisource.scoring.readings import Readings

_IN_THE_CYCLE = "cycle position"  # stands for a tag
_FIRST_PARTS = 400  # in which a cycle is sought, since a lost part puts the later ones out of step
_CLEAR_CYCLE = 0.2  # of a source's variance
# In χ². One odd part never looks like a slip of the cycle, and two in a row may.
_ODD, _SLIP = 12.0, 15.0


class Track(BaseModel):
    """Where a line stands in its cycle."""

    costs: list[float] = []  # of the likeliest path to each place
    latest: list[list[float]] = []  # the coordinates of one cycle's parts, from their usual mean


class Groups(BaseModel):
    model_config = ConfigDict(frozen=True)

    tag: str
    values: list[str]
    in_turn: bool  # as cavities come, each of which then needs charts of its own
    tagged: bool = True
    # Over the statistics of `Readings`:
    means: list[list[float]]  # (values, statistics)
    sigmas: list[list[float]]
    pooled: tuple[list[float], list[float]]  # the mean and the σ that all are brought to

    @classmethod
    def fit(
        cls, tag: str, values: list[str], in_turn: bool, codes: Array, statistics: Array
    ) -> Self:
        table = pd.DataFrame(np.nan_to_num(statistics[codes >= 0])).groupby(codes[codes >= 0])
        sizes, variances = table.size().to_numpy()[:, None], table.var().to_numpy().clip(min=1e-300)
        sigma = np.sqrt(np.average(variances, axis=0, weights=sizes[:, 0]))
        means = _shrunk(table.mean().to_numpy(), sigma**2 / sizes)
        sigmas = np.exp(_shrunk(np.log(variances.clip(min=sigma**2 / 100)), 3 / sizes) / 2)
        pooled = np.average(means, axis=0, weights=sizes[:, 0]).tolist(), sigma.tolist()
        own = {"means": means.tolist(), "sigmas": sigmas.tolist(), "pooled": pooled}
        return cls(tag=tag, values=values, in_turn=in_turn, **own)

    @classmethod
    def of_cycle(cls, in_order: Readings) -> "Groups | None":
        """If a repeating pattern clearly explains a source."""
        first = in_order[:_FIRST_PARTS]
        found = [period_of(column, first.numbers) for column in first.coordinates.T]
        period, share = max(found, key=lambda each: each[1])
        if share < _CLEAR_CYCLE:
            return None
        places = [str(n + 1) for n in range(period)]
        codes = (first.numbers - 1) % period
        if np.bincount(codes, minlength=period).min() < 2:
            return None

        def untagged(codes: Array, readings: Readings) -> "Groups":
            fitted = cls.fit(_IN_THE_CYCLE, places, True, codes, readings.statistics)
            return fitted.model_copy(update={"tagged": False})

        return untagged(untagged(codes, first).codes(in_order), in_order)

    def codes(self, readings: Readings, track: Track | None = None) -> Array:
        """(parts,): each one's place among `values`, or −1.

        The place in a cycle is the end of the likeliest path so far, on which a part may have been
        lost. This brings `track` up to date.
        """
        if self.tagged:
            return value_codes(readings.tags, self.tag, self.values)
        track, period = track or Track(), len(self.values)
        means, sigmas = np.array([self.means, self.sigmas])[:, :, :-2]
        own = np.nan_to_num(readings.coordinates - means.mean(axis=0))
        latest = np.vstack([track.latest or np.zeros_like(means), own])
        # All may have moved together, as the mean over one cycle shows.
        levels = np.stack([0 * own, sliding_window_view(latest, period, axis=0).mean(axis=2)[1:]])
        squares = np.square(((readings.coordinates - levels)[:, :, None] - means) / sigmas)
        squares = np.nan_to_num(squares).sum(axis=3).min(axis=0)
        misfits = (squares - squares.min(axis=1, keepdims=True)).clip(max=_ODD)
        paths, before = np.array(track.costs or [0.0] * period), np.arange(period) - 1
        codes = np.empty(len(readings), dtype=int)
        for row, misfit in enumerate(misfits):
            paths = np.minimum(paths[before] - paths.min(), _SLIP) + misfit
            codes[row] = paths.argmin()
        track.costs, track.latest = paths.tolist(), latest[-period:].tolist()
        return codes

    def evened(self, statistics: Array, codes: Array) -> Array:
        """(parts, statistics) as they would be if all the groups were alike."""
        mean, sigma = np.array(self.pooled)
        means, sigmas = np.vstack([self.means, mean]), np.vstack([self.sigmas, sigma])
        return np.asarray(mean + (statistics - means[codes]) * sigma / sigmas[codes])

    def rearranged(self, order: Array, factors: Array) -> Self:
        factors, order = np.append(factors, [1, 1]), np.append(order, [-2, -1])
        means, sigmas, pooled = (
            (factors * each)[:, order] for each in (self.means, self.sigmas, self.pooled)
        )
        own = {"means": means.tolist(), "sigmas": np.abs(sigmas).tolist()}
        return self.model_copy(update=own | {"pooled": (list(pooled[0]), list(abs(pooled[1])))})

    def is_sound(self, n_sources: int) -> bool:
        table = np.array([*self.means, self.pooled[0], *self.sigmas, self.pooled[1]])
        sized = (
            table.shape == (2 * len(self.values) + 2, n_sources + 2)
            and 1 < len(self.values) <= MOST_VALUES
        )
        return sized and bool(np.min([*self.sigmas, self.pooled[1]]) > 0)


def _shrunk(estimates: Array, by_chance: Array) -> Array:
    """(groups, statistics), drawn towards their mean by as much as chance explains."""
    mean = estimates.mean(axis=0)
    real = (estimates.var(axis=0, ddof=1) - by_chance.mean(axis=0)).clip(min=0)
    return np.asarray(mean + (estimates - mean) * real / (real + by_chance))
