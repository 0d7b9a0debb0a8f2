"""How good parts behave over time, and what turns their statistics into independent normal ones.

A statistic is mapped to normal scores, which takes out skew and bounds. An autoregression then
takes out what earlier parts foretell of it. What is left is its innovation.
"""

from collections.abc import Mapping, Sequence
from typing import Self

import numpy as np
import pandas as pd
from pydantic import BaseModel, ConfigDict
from scipy.linalg import solve_toeplitz
from scipy.special import chdtri, ndtr, ndtri

from varisource.calibration.groups import Groups
from varisource.calibration.lots import Lots
from varisource.scans import Array
from varisource.scoring.adjustment import Tags
from varisource.scoring.readings import Readings
from varisource.tags import spelling, value_of

WILD = 3.0  # no innovation counts for more, so that one bad part is a flag and not an alarm
MOST_LAGS = 24
_MOST_SCANS = 60  # of one part, as in a gauge study; with more, the id has stuck
_REMEMBERED_PARTS = 32
_FARTHEST_SCORE = 8.0
_PARTS_PER_LAG = 25
_PARTS_BEYOND_KNOTS = 8
_BATCH_SIZES = (10, 30, 100)
_FEWEST_BATCHES = 8
_SMALLEST_RESIDUAL_SIGMA = 0.02  # of its median; over many points, less is real but trivial
_SHARED_PART = 1.25  # on the σ of a sum of steps' sizes, since successive steps share a part
_D2 = 2 / np.sqrt(np.pi)
_ROOT_MEAN, _ROOT_SIGMA = 0.8218, 0.3480  # of √|z|, for a normal z that is clipped at WILD


class Behaviour(BaseModel):
    """Of one statistic."""

    model_config = ConfigDict(frozen=True)

    parts: int
    mean: float
    overall: float  # standard deviation
    within: float  # the same from moving ranges
    knots: list[float]  # its values at evenly spaced normal scores, from −reach to reach
    reach: float
    centre: float = 0.0  # of the normal scores
    lags: list[float] = [0.0]  # the autoregression's coefficients
    noise: float = 1.0  # the innovations' standard deviation
    wander: float = 1.0  # how much more their long sums vary than those of independent ones
    scatter: tuple[float, float] = (_ROOT_MEAN, _ROOT_SIGMA)  # mean and long-run σ of √|innovation|
    # A setting that the baseline held for `hold` parts at a time. Each run is then one reading of
    # the source's level, and an innovation is the step from the part before.
    setting: str = ""
    hold: float = 0.0

    @classmethod
    def fit(cls, in_order: Array, held_out: Array | None = None, least_sigma: float = 0) -> Self:
        """`held_out` gives the distribution, where the values in order are too well fitted."""
        values = in_order if held_out is None else held_out
        scores = cls._distributed_as(in_order, 0).scores(in_order).clip(-WILD, WILD)
        centre = float(scores.mean())
        lags = _autoregression(scores - centre)
        innovations = np.convolve(scores - centre, [1, *-lags], "valid")
        noise = max(float(innovations.std(ddof=len(lags) + 1)), 0.01) if scores.std() else 1.0
        innovations = (innovations / noise).clip(-WILD, WILD)
        roots = np.sqrt(np.abs(innovations))
        spread = max(float(roots.std()), _ROOT_SIGMA)
        found = cls._distributed_as(values, least_sigma)
        return found.model_copy(
            update={
                "within": _within(in_order) or found.overall,
                "centre": centre,
                "lags": lags.tolist(),
                "noise": noise,
                "wander": _wander(innovations, depends=lags.sum() * np.sqrt(len(scores)) > 3),
                "scatter": (float(roots.mean()), spread * _wander(roots / spread)),
            }
        )

    @classmethod
    def of_source(cls, watched: Array, drawn: Array) -> Self:
        """The σ are those of the coordinates as a chart draws them, and the rest is of what the
        monitor makes of those."""
        sigmas = {"overall": float(drawn.std(ddof=1)), "within": _within(drawn)}
        return cls.fit(watched).model_copy(update={k: v for k, v in sigmas.items() if v})

    @classmethod
    def of_runs(cls, watched: Array, setting: str, hold: float) -> Self:
        runs = len(watched) / hold
        sigma, steps = float(watched.std() * np.sqrt(runs / (runs - 1))), np.diff(watched)
        within = float(np.median(np.abs(steps)) / ndtri(0.75) / np.sqrt(2)) or _within(watched)
        roots = np.sqrt(np.abs(steps / within / np.sqrt(2)).clip(max=WILD))
        own = {"within": within, "lags": [1.0], "noise": within * np.sqrt(2) / sigma}
        scatter = float(roots.mean()), _SHARED_PART * max(float(roots.std()), _ROOT_SIGMA)
        found = cls.normal(float(watched.mean()), sigma, len(watched))
        return found.model_copy(update=own | {"scatter": scatter, "setting": setting, "hold": hold})

    @classmethod
    def normal(cls, mean: float, sigma: float, parts: int) -> Self:
        knots = [mean - sigma, mean + sigma]
        return cls(parts=parts, mean=mean, overall=sigma, within=sigma, knots=knots, reach=1)

    @classmethod
    def _distributed_as(cls, values: Array, least_sigma: float) -> Self:
        reach = float(np.clip(-ndtri(min(_PARTS_BEYOND_KNOTS / len(values), 0.5)), 1, 2.5))
        scores = np.linspace(-reach, reach, 2 * int(np.clip(np.sqrt(len(values)) / 6, 1, 10)) + 1)
        knots = np.quantile(values, ndtr(scores), method="normal_unbiased")
        least = max(least_sigma, 1e-9 * np.abs(knots).max(), 1e-100)
        steps = np.diff(knots).clip(min=least * (scores[1] - scores[0]))
        middle = len(steps) // 2
        knots = knots[middle] + np.append(0, steps.cumsum()) - steps[:middle].sum()
        sigma = max(float(values.std(ddof=1)), least)
        shape = {"knots": knots.tolist(), "reach": reach}
        return cls.normal(float(values.mean()), sigma, len(values)).model_copy(update=shape)

    @property
    def median(self) -> float:
        return float(np.median(self.knots))

    @property
    def inertia(self) -> float:
        """How much more the mean of many parts varies than if they were independent."""
        return 1.0 if self.hold else self.noise * self.wander / max(1 - sum(self.lags), 0.01)

    def table(self) -> tuple[Array, Array]:
        """Values and their normal scores, continued in straight lines beyond the baseline."""
        knots, scores = np.array(self.knots), np.linspace(-self.reach, self.reach, len(self.knots))
        further = (_FARTHEST_SCORE - self.reach) / (scores[1] - scores[0])
        low, high = knots[[0, -1]] + further * (knots[[0, -1]] - knots[[1, -2]])
        return np.r_[low, knots, high], np.r_[-_FARTHEST_SCORE, scores, _FARTHEST_SCORE]

    def scores(self, values: Array) -> Array:
        return np.asarray(np.interp(values, *self.table()))

    def scaled(self, factor: float) -> Self:
        """Of the statistic times `factor`."""
        return self.model_copy(
            update={
                "mean": factor * self.mean,
                "overall": abs(factor) * self.overall,
                "within": abs(factor) * self.within,
                "knots": sorted(factor * knot for knot in self.knots),
                "centre": -self.centre if factor < 0 else self.centre,
            }
        )

    def is_sound(self) -> bool:
        scales = (self.overall, self.within, self.noise, self.wander, self.scatter[1])
        return (
            min(scales) > 0
            and self.parts > max(self.hold, 1)
            and self.hold >= 0
            and 0 < self.reach < _FARTHEST_SCORE
            and 0 < len(self.lags) <= MOST_LAGS
            and 2 <= len(self.knots) <= 100
            and bool((np.diff(self.knots) > 0).all())
        )


class InControl(BaseModel):
    """The residuals are null where they weren't measured, and are then not watched."""

    model_config = ConfigDict(frozen=True)

    sources: list[Behaviour]
    residual: Behaviour | None = None
    local: Behaviour | None = None
    unscored: float = 0.0  # the share of parts
    untagged: float = 0.0  # the share that lack a known value of a tag that they are adjusted for
    lots: Lots | None = None  # with these, a source's `knots` and `lags` are those within a lot
    groups: list[Groups] = []
    slow_terms: int = 0  # estimates that adjust many parts in a row alike, and so err alike
    ids_name_parts: bool = False  # as against pallets, say

    @classmethod
    def fit(
        cls,
        in_order: Readings,
        unseen: Readings | None = None,
        lots: Lots | None = None,
        groups: Sequence[Groups] = (),
        holds: Mapping[int, tuple[str, float]] | None = None,
    ) -> Self:
        """`unseen` has the residuals of the same parts from fits that did not see them, or NaN."""
        scored = in_order[in_order.scored]
        own, held_out = scored.statistics, (unseen or in_order)[in_order.scored].statistics
        for each in groups:
            codes = each.codes(scored)
            own, held_out = each.evened(own, codes), each.evened(held_out, codes)
        watched = own[:, :-2]
        watched = lots.split(watched, scored.tags)[0] + watched.mean(axis=0) if lots else watched
        sources = list(map(Behaviour.of_source, watched.T, scored.coordinates.T))
        for column, overall in enumerate(np.hypot(lots.within, lots.between) if lots else ()):
            sources[column] = sources[column].model_copy(update={"overall": float(overall)})
        for column, held in (holds or {}).items():
            sources[column] = Behaviour.of_runs(own[:, column], *held)
        residual, local = (_of_residuals(own[:, n], held_out[:, n]) for n in (-2, -1))
        return cls(
            sources=sources,
            residual=residual,
            local=local,
            lots=lots,
            groups=list(groups),
            ids_name_parts=True,
        )

    def rescans(self, readings: Readings, recent: dict[str, int] | None = None) -> Array:
        """(parts,) bool: further scans of a part. With `recent`, which this brings up to date, only
        the latest few parts are remembered, by their number of scans."""
        again, counts = np.zeros(len(readings), dtype=bool), {} if recent is None else recent
        for row, part_id in enumerate(readings.part_ids.tolist() if self.ids_name_parts else ()):
            if part_id is not None:
                counts[part_id] = count = counts.pop(part_id, 0) + 1
                if count > 1:
                    again[row] = count <= _MOST_SCANS
                elif recent is not None and len(counts) > _REMEMBERED_PARTS:
                    del counts[next(iter(counts))]
        return again

    def set_levels(self, coordinates: Array, tags: Tags) -> Array:
        """(parts, sources): where a setting is held in runs, how far its value puts its source
        from the usual, as these parts show it."""
        levels = np.zeros_like(coordinates)
        for column, each in enumerate(self.sources):
            if each.hold:
                values = np.array([spelling(value_of(own, each.setting)) for own in tags])
                alike = pd.Series(coordinates[:, column] - each.mean).groupby(values)
                levels[:, column] = alike.transform("mean")
        return levels

    @property
    def statistics(self) -> list[Behaviour | None]:
        """In the order of `Readings.statistics`."""
        return [*self.sources, self.residual, self.local]

    @property
    def inertia(self) -> float:
        """Of the slowest source, from 1 to 2. Parts that follow each other cover less ground."""
        return float(np.clip(max((each.inertia for each in self.sources), default=1), 1, 2))

    def rearranged(self, order: Array, factors: Array) -> Self:
        sources = [self.sources[column].scaled(float(factors[column])) for column in order]
        groups = [each.rearranged(order, factors) for each in self.groups]
        lots = self.lots and self.lots.rearranged(order, factors)
        return self.model_copy(update={"sources": sources, "lots": lots, "groups": groups})

    def fault(self, n_sources: int) -> str | None:
        sound = all(each.is_sound() for each in self.statistics if each) and 0 <= self.unscored < 1
        sound &= not self.lots or self.lots.is_sound(n_sources)
        sound &= all(each.is_sound(n_sources) for each in self.groups) and self.slow_terms >= 0
        if sound and len(self.sources) == n_sources:
            return None
        return "its record of how good parts behave is out of range"


def _within(in_order: Array) -> float:
    return float(np.abs(np.diff(in_order)).mean() / _D2)


def _of_residuals(in_order: Array, held_out: Array) -> Behaviour | None:
    in_order = in_order[np.isfinite(in_order)]
    if len(in_order) < _PARTS_BEYOND_KNOTS:
        return None
    values = held_out[np.isfinite(held_out)]
    return Behaviour.fit(in_order, values, _SMALLEST_RESIDUAL_SIGMA * float(np.median(values)))


def _autoregression(centred: Array) -> Array:
    """Yule–Walker, of the order that BIC chooses.

    There is always one lag, since a correlation too weak to prove still multiplies false alarms.
    """
    count = len(centred)
    most = int(np.clip(count // _PARTS_PER_LAG, 1, MOST_LAGS))
    products = np.array([centred[lag:] @ centred[: count - lag] for lag in range(most + 1)])
    if products[0] <= 1e-12:
        return np.zeros(1)
    fits = [solve_toeplitz(products[:n], products[1 : n + 1]) for n in range(1, most + 1)]

    def bic(lags: Array) -> float:
        left = max(products[0] - lags @ products[1 : len(lags) + 1], 1e-12)
        return float(count * np.log(left) + len(lags) * np.log(count))

    return np.asarray(min(fits, key=bic))


def _wander(series: Array, depends: bool = False) -> float:
    """From the means of batches, which vary between lots. That needs proof, unless the parts are
    known to depend on each other."""
    ratios = [1.0]
    for size in _BATCH_SIZES:
        if (count := len(series) // size) >= _FEWEST_BATCHES:
            ratio = size * series[: count * size].reshape(count, size).mean(axis=1).var(ddof=1)
            if depends or ratio * (count - 1) > chdtri(count - 1, 0.01):
                ratios.append(float(ratio))
    return float(np.sqrt(max(ratios)))
