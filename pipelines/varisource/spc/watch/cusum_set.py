"""The CUSUM charts that share a stream's budget, and what each part adds to each.

A statistic is a source, then the residuals together, then what is missing, then the tags.
A series is a level or a source's scatter, made standard normal. A chart watches one side of a
series, or counts parts.
Steps are whole numbers, so that sums don't depend on how the parts were batched.
"""

from dataclasses import dataclass
from itertools import product

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from varisource.calibration.in_control import WILD, Behaviour
from varisource.calibration.limits import Limits
from varisource.scans import Array
from varisource.scoring.adjustment import lack
from varisource.scoring.readings import Readings
from varisource.spc.watch.lot_levels import LotLevels
from varisource.spc.watch.state import Memory
from varisource.spc.watch.thresholds import lag_doubt, threshold
from varisource_schemas.diagnoses import AlarmKind

UNIT = 4096  # steps per standard deviation
SETTLING_PARTS = 50
# Each family's share of the budget, by reference value k: half the change that it finds soonest.
_LEVEL = {0.2: 0.15, 0.5: 0.4, 1.0: 0.15}
_SCATTER = {0.25: 0.08, 0.6: 0.07}
_RESIDUAL = {0.5: 0.06, 1.3: 0.03}
_HELD_LEVEL, _ONE_RUN_SHARE = {0.75: 0.15, 1.5: 0.25}, 0.3  # where a setting is held in runs
_FARTHEST_RUN = 6.0  # σ; normal scores level off not far beyond
_COUNT_SHARE = 0.02
_GROUP_K, _GROUP_SHARE = 1.0, 0.2
_LOT_SHARE = 0.2
_GUESS_ERROR = 0.5  # of what is expected beyond the baseline's range; it raises each k
_MOST_ALLOWED = 5.0  # for that; normal scores level off not far beyond, and nothing would alarm
_RAREST_COUNT = 0.005
# A model suits its own few parts, so n of them count as n² / (n + this). Chosen by simulation.
_FITTED_PARTS = 200
_USUALLY_MARKED = 0.01
_LONGEST_RECOVERY = 20.0


@dataclass(frozen=True)
class Chart:
    kind: AlarmKind
    statistic: int
    series: int
    side: int
    k: float
    threshold: float
    group: tuple[str, str] | None = None  # the tag and value of the parts that it takes, if not all


class CusumSet:
    def __init__(self, limits: Limits, budget: int) -> None:
        reference = limits.reference
        self.n_sources = count = len(reference.sources)
        self._most_missing, self._residual_limit = limits.missing, limits.residual
        watched = {statistic: each for statistic, each in enumerate(reference.statistics) if each}
        self._statistics, behaviours = list(watched), list(watched.values())
        self._tables = [each.table() for each in behaviours]
        self._centres, self._noises, self._wanders = np.array(
            [(each.centre, each.noise, each.wander) for each in behaviours]
        ).T
        self._lags = np.zeros((max(len(each.lags) for each in behaviours), len(behaviours)))
        for column, each in enumerate(behaviours):
            self._lags[: len(each.lags), column] = each.lags
        self._scatter = np.array([each.scatter for each in reference.sources]).T

        self._fitted_parts = 0 if limits.arrays else _FITTED_PARTS * reference.inertia**2
        self._accepted, self._limits = limits.accepted, limits
        self._held = np.array([bool(each.hold) for each in behaviours])
        self._sigmas = np.array([each.within for each in reference.sources])
        self._slow_terms = reference.slow_terms
        self._reference, self._lots = reference, None
        in_turn = [each for each in reference.groups if each.in_turn]
        # Each further kind of chart has a share of the budget on top, which the rest make room for.
        shares = 1 + _GROUP_SHARE * len(in_turn) + _LOT_SHARE * bool(reference.lots)
        budget = round(budget * shares)
        if reference.lots:
            centre = np.array([each.mean for each in reference.sources])
            self._lots = LotLevels(reference.lots, centre, _LOT_SHARE / budget)
        self.charts: list[Chart] = []
        for series, (statistic, each) in enumerate(watched.items()):
            doubt = 0 if each.hold else lag_doubt(each)
            if each.hold:
                self._add_held(statistic, each, count * budget)
            elif statistic < count:
                self._add("shift", statistic, series, _LEVEL, count * budget, each.parts, doubt)
            if statistic < count:
                scatter = len(watched) + statistic
                self._add("scatter", statistic, scatter, _SCATTER, count * budget, each.parts, 0)
            else:
                self._add("residual", count, series, _RESIDUAL, 2 * budget, each.parts, doubt)
        self._all_parts = len(self.charts)
        for tag, values in ((each.tag, each.values) for each in in_turn):
            parts = max(reference.sources[0].parts // len(values), 2)
            height = threshold(_GROUP_K, _GROUP_SHARE / budget / count / 2, parts)
            self.charts += [
                Chart("shift", source, source, side, _GROUP_K, height, (tag, value))
                for value, source, side in product(values, range(count), (1, -1))
            ]

        self.n_series = len(watched) + count
        self._series, self._sides = np.array([(each.series, each.side) for each in self.charts]).T
        # Few parts tell little of the tail, so a mark must then stand further out.
        self._mark = (WILD + 30 / min(each.parts for each in behaviours)) * UNIT
        self._count_steps = np.array(
            [
                _count_steps(1.5 * reference.unscored, 0.3),
                _count_steps(0, 0.3),
                _count_steps(_USUALLY_MARKED, 0.1),
                *[_count_steps(1.5 * reference.untagged, 0.1)] * bool(limits.accepted),
            ]
        )
        height = float(np.log(budget / _COUNT_SHARE))  # Lorden's bound on the run length
        self.charts += [
            Chart("unscored", count + 1, -1, 1, 0, height),
            Chart("dropouts", count + 1, -1, 1, 0, height),
            Chart("residual", count, -1, 1, 0, height),  # a mark on one part in ten moves no mean
            *[Chart("untagged", count + 2, -1, 1, 0, height)] * bool(limits.accepted),
        ]
        self.thresholds = _whole(np.array([chart.threshold for chart in self.charts])).clip(min=1)
        self.recoveries = self.thresholds.clip(max=int(_LONGEST_RECOVERY * UNIT))
        self.ks = _whole(np.array([chart.k for chart in self.charts]))
        self._charted = [each.statistic for each in self.charts[: len(self._series)]]
        of_held = np.isin(self._series, np.flatnonzero(self._held))
        self._ceilings = int(WILD * UNIT) + self.ks[: len(self._series)] * of_held
        # One cavity's chart would take a whole run's level for its own.
        self._usable = ~of_held | (np.arange(len(of_held)) < self._all_parts)

    def without_rescans(self, readings: Readings, memory: Memory) -> Readings:
        again = self._reference.rescans(readings, memory.recent)
        return readings[~again] if again.any() else readings

    def series(self, readings: Readings, memory: Memory) -> tuple[Array, Array]:
        """(parts, series), with zeros for an unscored part; and (parts, charts) whether each chart
        takes the part. This brings `memory` up to date."""
        scored, depth = readings.scored, len(self._lags)
        values = readings.statistics[scored]
        # Where the baseline had few parts, good ones fit badly too, and they come in runs.
        values[:, -2] *= np.fmin(self._residual_limit / readings.residual_limit[scored], 1)
        counted = [scored[:, None].repeat(self._all_parts, axis=1)]
        for each in self._reference.groups:
            codes = each.codes(readings, memory.cycle)
            values = each.evened(values, codes[scored])
            if each.in_turn:
                own = (codes[:, None] == np.arange(len(each.values))) & scored[:, None]
                counted.append(own.repeat(2 * self.n_sources, axis=1))
        scores = np.zeros((depth + len(values), len(self._statistics)))
        if memory.earlier:
            scores[:depth] = memory.earlier
        if self._lots:
            sources, tags = values[:, : self.n_sources], readings.tags[scored]
            whole, free = np.isfinite(sources).all(axis=1), ~self._held[: self.n_sources]
            own = np.full_like(sources, np.nan)
            own[whole] = self._lots.deviations(sources[whole], tags[whole], memory.lots)
            sources[:, free] = own[:, free]
        for column, statistic in enumerate(self._statistics):
            scores[depth:, column] = np.interp(values[:, statistic], *self._tables[column])
        scores[depth:] -= self._centres
        guessed = np.zeros((len(readings), self.n_sources + 1), dtype=bool)
        guessed[scored, :-1] = np.isnan(values[:, : self.n_sources])
        if guessed.any():  # the part before foretells the next instead
            scores[:, : self.n_sources] = pd.DataFrame(scores[:, : self.n_sources]).ffill()
        scores[np.isnan(scores)] = 0
        innovations = scores[depth:].copy()
        for lag, weights in enumerate(self._lags, start=1):
            innovations -= weights * scores[depth - lag : len(scores) - lag]
        innovations /= self._noises
        roots = np.sqrt(np.abs(innovations[:, : self.n_sources]).clip(max=WILD))
        series = np.zeros((len(readings), self.n_series))
        levels = np.where(self._held, scores[depth:], innovations / self._wanders)
        series[scored] = np.hstack([levels, (roots - self._scatter[0]) / self._scatter[1]])
        memory.earlier = scores[-depth:].tolist()
        shown = ~guessed[:, self._charted] & self._usable
        counts = np.ones((len(readings), len(self._count_steps)), dtype=bool)
        return _whole(series), np.hstack([np.hstack(counted) & shown, counts])

    def charted_whole(self, counted: Array) -> Array:
        """(parts,) bool: those that have every statistic."""
        return np.asarray(counted[:, : self._all_parts].all(axis=1))

    def steps(self, readings: Readings, series: Array, counted: Array) -> Array:
        """(parts, charts)."""
        scored = readings.scored
        gappy = scored & (readings.missing > self._most_missing)
        marked = (series[:, self.n_sources : len(self._statistics)] >= self._mark).any(axis=1)
        hits = [~scored, gappy, marked]
        hits += [lack(self._accepted, readings.tags)] if self._accepted else []
        counts = np.where(np.column_stack(hits), *self._count_steps.T)
        wild, allowed = int(WILD * UNIT), np.zeros(len(readings))
        for line in (each for each in self._accepted if each.knots):
            guessed = np.linalg.norm(line.extrapolated(readings.tags) / self._sigmas, axis=1)
            allowed += _GUESS_ERROR * guessed
        if allowed.any():  # what is flagged part after part is more than an error of the guess
            limit = np.fmax(readings.residual_limit, self._residual_limit)
            far = self._limits.t2_of(readings.coordinates) > self._limits.t2
            allowed[far | (readings.residual > limit)] = 0
        own = (series[:, self._series] * self._sides).clip(min=-wild)
        own = own - _whole(allowed.clip(max=_MOST_ALLOWED))[:, None]
        measured = own.clip(max=self._ceilings) - self.ks[: len(self._series)]
        return np.asarray(np.hstack([measured, counts]) * counted)

    def _add_held(self, source: int, held: Behaviour, budget: int) -> None:
        """A run counts as one part. Beyond what any one run may reach, a few parts are enough."""
        runs, rate = held.parts / held.hold, min(held.hold / budget, 0.1) / 2
        far = -stdtrit(runs - 1, _ONE_RUN_SHARE * rate) * np.sqrt(1 + 1 / runs)
        heights = {
            k: held.hold * threshold(k, share * rate, max(round(runs), 2))
            for k, share in _HELD_LEVEL.items()
        } | {min(float(far), _FARTHEST_RUN): 2.5 * WILD}
        self.charts += [
            Chart("shift", source, source, side, k, height)
            for (k, height), side in product(heights.items(), (1, -1))
        ]

    def _add(
        self,
        kind: AlarmKind,
        statistic: int,
        series: int,
        shares: dict[float, float],
        budget: int,
        parts: int,
        doubt: float,
    ) -> None:
        counted = max(parts**2 // int(parts + self._fitted_parts) // (1 + self._slow_terms), 2)
        sides = (1, -1) if kind == "shift" else (1,)
        for k, share in shares.items():
            height = threshold(k, share / budget / len(sides), counted, doubt)
            self.charts += [Chart(kind, statistic, series, side, k, height) for side in sides]


def _count_steps(usual: float, run: float) -> Array:
    """The log likelihood ratio of a hit and of a miss, for a run of hits against the usual few."""
    usual = min(max(usual, _RAREST_COUNT), 0.9)
    run = min(max(4 * usual, run), (1 + usual) / 2)
    return _whole(np.log([run / usual, (1 - run) / (1 - usual)]))


def _whole(values: Array) -> Array:
    return np.asarray(np.rint(values * UNIT).astype(np.int64))
