"""Turning the signals of many charts into one alarm per event.

The first signal raises an alarm. Statistics that signal while the process settles belong to it too.
After that there are two ways to a further one. The charts of the others go on, with an allowance
for the level that they have settled at, and raise one unless the process is creeping further out:
side effects raise nothing, and a second fault does. And a sudden step raises one on any statistic.
"""

from collections.abc import Sequence
from functools import cache
from typing import TYPE_CHECKING

import numpy as np

from varisource.calibration.in_control import InControl
from varisource.errors import VarisourceError
from varisource.scans import Array
from varisource.scoring.readings import Readings
from varisource.spc.watch.cusum_set import SETTLING_PARTS, UNIT, Chart, CusumSet
from varisource.spc.watch.state import Aftermath, Change, Episode, Memory, MonitorState, Signal
from varisource.spc.watch.steps import (
    FEWEST_BEFORE,
    find_step,
    is_off,
    scatter_of,
    standardised,
    statistics_of,
)
from varisource_schemas.diagnoses import BUDGET_RANGE, DEFAULT_BUDGET

if TYPE_CHECKING:
    from varisource.calibration.limits import Limits

__all__ = ["GRACE_PARTS", "QUIET_PARTS", "Change", "Monitor", "MonitorState", "Signal"]

GRACE_PARTS = 50  # those made before a repair may still be on their way to the scanner
QUIET_PARTS = 50
_LATEST_PARTS, _LOOK_EVERY = 80, 10  # in which a step is looked for, and how often
_STEP_SHARE = 0.1  # of the budget, for each look
_RECENT_PARTS = 30
_DOUBT, _CREPT = 2.0, 3.0  # standard errors
_PARTS_AT_ONCE = 1024


class Monitor:
    def __init__(
        self, limits: "Limits", source_numbers: Sequence[int], budget: int = DEFAULT_BUDGET
    ) -> None:
        low, high = BUDGET_RANGE
        if not low <= budget <= high:
            raise VarisourceError(f"The alarm budget must be one in {low:,} to {high:,} parts.")
        self.cusums = CusumSet(limits, budget)
        self.reference: InControl = limits.reference
        self.source_numbers, self.budget = list(source_numbers), budget

    def advance(self, state: MonitorState, readings: Readings) -> tuple[MonitorState, list[Change]]:
        if not len(readings):
            return state, []
        run = _Run(self, state, int(readings.numbers[0]))
        for start in range(0, len(readings), _PARTS_AT_ONCE):
            run.take(readings[start : start + _PARTS_AT_ONCE])
        return run.state(), run.changes

    def rearm(self, state: MonitorState, raised: int) -> MonitorState:
        state = state.model_copy(deep=True)
        for episode in state.episodes:
            if episode.signal.raised == raised and not episode.closed:
                episode.closed, episode.ends = True, state.parts + GRACE_PARTS
        return state


class _Run:
    """One call's work. It goes from one signal or deadline to the next, in whole arrays."""

    def __init__(self, monitor: Monitor, state: MonitorState, first: int) -> None:
        self.cusums, self.sources = monitor.cusums, monitor.source_numbers
        self.reference, self.budget, self.parts = monitor.reference, monitor.budget, state.parts
        self.memory = Memory(**state.model_dump(include=set(Memory.model_fields)))
        self.sums = np.array(state.sums or [0] * len(self.cusums.charts))
        self.zero_at = np.array(state.zero_at or [first - 1] * len(self.cusums.charts))
        self.episodes = [episode.model_copy(deep=True) for episode in state.episodes]
        self.aftermath = state.aftermath and state.aftermath.model_copy()
        self.changes: list[Change] = []
        self._keep_track()

    def state(self) -> MonitorState:
        return MonitorState(
            parts=self.parts,
            **dict(self.memory),
            sums=self.sums.tolist(),
            zero_at=self.zero_at.tolist(),
            episodes=self.episodes,
            aftermath=self.aftermath,
        )

    def take(self, readings: Readings) -> None:
        readings = self.cusums.without_rescans(readings, self.memory)
        series, counted = self.cusums.series(readings, self.memory)
        steps, done = self.cusums.steps(readings, series, counted), 0
        values = cache(lambda: standardised(readings, self.reference).round(2))  # seldom needed
        while done < len(readings):
            rows = slice(done, done + min([len(readings), *self._parts_to_deadlines()]))
            count = self._climb(readings.numbers[rows], steps[rows], counted[rows])
            rows, done = slice(done, done + count), done + count
            if since := self.aftermath:
                self._remember(
                    since, readings.numbers[rows], values()[rows], steps[rows], counted[rows]
                )
            self._decide(int(readings.numbers[done - 1]))

    def _parts_to_deadlines(self) -> list[int]:
        deadlines = [episode.ends for episode in self.episodes]
        if self.aftermath:
            deadlines += [self.aftermath.settled_at, (self.parts // _LOOK_EVERY + 1) * _LOOK_EVERY]
        return [at - self.parts for at in deadlines if at and at > self.parts]

    def _climb(self, numbers: Array, steps: Array, counted: Array) -> int:
        """Take parts up to the first signal or recovery, and return how many."""
        off, ks = self._off(), self.cusums.ks
        charted = steps - self._allowances() * counted if self._has_settled() else steps.copy()
        # Recovery is judged at half of k, so that a marginal change doesn't come and go.
        charted[:, off] = -steps[:, off] - ks[off] // 2 * counted[:, off]
        sums = _cusum(self.sums, charted)
        due = (sums >= self._goals()).any(axis=1)
        count = int(due.argmax()) + 1 if due.any() else len(sums)
        self.parts += count
        self.sums, self.zero_at = sums[count - 1], _last_zero(self.zero_at, sums[:count], numbers)
        return count

    def _decide(self, number: int) -> None:
        """What is due at this part."""
        off = self._off()
        for chart in np.flatnonzero(self.sums >= self._goals()).tolist():
            if self.sums[chart]:  # unless a new alarm has just started it afresh
                self._recovered(chart, number) if chart in off else self._signalled(chart, number)
                self.sums[chart], self.zero_at[chart] = 0, number
        if self.aftermath and self.parts % _LOOK_EVERY == 0:
            self._look_for_a_step(self.aftermath, number)
        for episode in [each for each in self.episodes if each.ends == self.parts]:
            self._end(episode, number)

    def _off(self) -> list[int]:
        return [chart for episode in self.episodes for chart in episode.off]

    def _goals(self) -> Array:
        goals, off = self.cusums.thresholds.copy(), self._off()
        goals[off] = self.cusums.recoveries[off]
        return np.asarray(goals)

    def _remember(
        self, since: Aftermath, numbers: Array, values: Array, steps: Array, counted: Array
    ) -> None:
        scored = self.cusums.charted_whole(counted)
        since.latest = [*since.latest, *values[scored].tolist()][-_LATEST_PARTS:]
        since.numbers = [*since.numbers, *numbers[scored].tolist()][-_LATEST_PARTS:]
        if self.parts <= since.settled_at:
            since.totals = (since.totals + (steps + self.cusums.ks * counted).sum(axis=0)).tolist()
            since.counts = (since.counts + counted.sum(axis=0)).tolist()
        if self.parts == since.settled_at and since.latest:
            since.level = np.mean(since.latest, axis=0).tolist()

    def _has_settled(self) -> bool:
        return bool(self.aftermath and self.parts >= self.aftermath.settled_at)

    def _allowances(self) -> Array:
        """(charts,): how far each may be off through a side effect of the open alarms."""
        assert self.aftermath
        counts = np.array(self.aftermath.counts)
        highest = (self.aftermath.totals + _DOUBT * UNIT * np.sqrt(counts)) / counts.clip(min=1)
        # A statistic that is off has no side effect to allow for, but its other cavities may.
        own = self._measured_statistics()
        applies = [
            self._is_measured(chart.statistic) and (chart.statistic not in own or bool(chart.group))
            for chart in self.cusums.charts
        ]
        return np.asarray(highest.clip(min=0).astype(np.int64) * applies)

    def _signalled(self, index: int, number: int) -> None:
        chart = self.cusums.charts[index]
        episode = self._owner(chart.statistic)
        if not episode or self._is_another_group(chart, episode):
            if not self._follows_the_latest(chart):
                episode = self._raise(
                    chart, int(self.zero_at[index]) + 1, number, [chart.statistic]
                )
            elif not episode:
                episode = self.episodes[-1]
                episode.statistics.append(chart.statistic)
                self._keep_track()
        episode.off.append(index)
        episode.ends = episode.ends if episode.closed else None

    def _is_another_group(self, chart: Chart, episode: Episode) -> bool:
        """As when a second cavity goes wrong in the same way as the first."""
        known = {episode.signal.group, *(self.cusums.charts[each].group for each in episode.off)}
        return bool(episode.signal.group and chart.group and chart.group not in known)

    def _follows_the_latest(self, chart: Chart) -> bool:
        """Whether its signal is part of the latest alarm's event."""
        if self.episodes and self.parts - self.episodes[-1].since <= SETTLING_PARTS:
            return True
        if not (self.aftermath and self._is_measured(chart.statistic)):
            return False
        is_other_cavity = bool(chart.group and self._owner(chart.statistic))
        return not self._has_settled() or (
            not is_other_cavity and self._is_creeping(self.aftermath)
        )

    def _is_creeping(self, since: Aftermath) -> bool:
        """A drift that leaves the baseline's range raises the residual and pulls at the rest."""
        if not since.level or len(since.latest) < 2:
            return False
        recent = np.array(since.latest[-_RECENT_PARTS:])
        spread = self._inertias() * scatter_of(recent)
        errors = spread * np.sqrt(1 / len(recent) + 1 / SETTLING_PARTS)
        further = np.abs(recent.mean(axis=0)) - np.abs(since.level) > _CREPT * errors
        return bool({*statistics_of(further, len(self.sources))} & {*self._measured_statistics()})

    def _look_for_a_step(self, since: Aftermath, number: int) -> None:
        latest, inertias = np.array(since.latest), self._inertias()
        doubts = np.zeros(len(inertias))
        if lots := self.reference.lots:
            sigmas = [each.overall for each in self.reference.sources]
            doubts[: len(sigmas)] = 2 * (lots.between / sigmas) ** 2
        doubts[: len(self.sources)] += [2 * bool(each.hold) for each in self.reference.sources]
        if not (
            step := find_step(latest, inertias, doubts, _STEP_SHARE * _LOOK_EVERY / self.budget)
        ):
            return
        since.latest, since.numbers = since.latest[step.row :], since.numbers[step.row :]
        # A step back to the usual is no new fault, and nor is what follows the closing of an alarm.
        sizes = step.sizes * is_off(latest[step.row :], inertias)
        sizes[len(self.sources) :] = sizes[len(self.sources) :].clip(min=0)  # nor is a better fit
        statistics = statistics_of(sizes != 0, len(self.sources))
        owners = map(self._owner, statistics)
        if step.row < FEWEST_BEFORE or all(owner and owner.closed for owner in owners):
            return
        of_sources = sizes[: len(self.sources)]
        column = int(np.abs(of_sources if of_sources.any() else sizes).argmax())
        statistic, side = min(column, len(self.sources)), int(np.sign(sizes[column]))
        chart = Chart("shift" if of_sources.any() else "residual", statistic, column, side, 0, 0)
        self._raise(chart, since.numbers[0], number, statistics)

    def _recovered(self, index: int, number: int) -> None:
        """The first chart to signal suits the size of the change. Those that only followed it would
        take far longer to recover, so they start afresh with it."""
        episode = next(each for each in self.episodes if index in each.off)
        own, place = self.cusums.charts[index], episode.off.index(index)
        if self._is_measured(own.statistic):
            followers = [
                n
                for n in episode.off[place + 1 :]
                if (each := self.cusums.charts[n]).statistic == own.statistic
                and each.group == own.group
                and (each.series, each.side) != (own.series, -own.side)
            ]
            self.sums[followers], self.zero_at[followers] = 0, number
            episode.off = [n for n in episode.off if n not in followers]
        episode.off.remove(index)
        self._wind_down(episode)

    def _wind_down(self, episode: Episode) -> None:
        if not (episode.off or episode.closed):
            episode.ends = self.parts + QUIET_PARTS

    def _raise(self, chart: Chart, began: int, number: int, statistics: list[int]) -> Episode:
        """The new alarm takes these statistics, from any earlier one that had them."""
        signal = Signal(
            raised=number,
            began=began,
            kind=chart.kind,
            source=self.sources[chart.statistic] if chart.statistic < len(self.sources) else None,
            side=chart.side,
            group=chart.group,
            aside=[statistic for episode in self.episodes for statistic in episode.statistics],
            on_top=bool(self.aftermath) and self._is_measured(chart.statistic),
        )
        for statistic in statistics:
            if owner := self._owner(statistic):
                own = [each.statistic == statistic for each in self.cusums.charts]
                self.sums[own], self.zero_at[own] = 0, number
                owner.statistics.remove(statistic)
                owner.lost.append(statistic)
                owner.off = [index for index in owner.off if not own[index]]
                self._wind_down(owner)
        episode = Episode(signal=signal, since=self.parts, statistics=statistics)
        self.episodes.append(episode)
        self._wind_down(episode)
        if self._is_measured(chart.statistic):
            self._settle()
        self.changes.append(Change("raised", number, signal))
        return episode

    def _keep_track(self) -> None:
        if self._measured_statistics() and not self.aftermath:
            self._settle()

    def _settle(self) -> None:
        nothing = [0] * len(self.cusums.charts)
        at = self.parts + SETTLING_PARTS
        self.aftermath = Aftermath(settled_at=at, totals=nothing, counts=nothing)

    def _end(self, episode: Episode, number: int) -> None:
        own = [each.statistic in episode.statistics + episode.lost for each in self.cusums.charts]
        climbing = (3 * self.sums > self.cusums.thresholds)[own].any()  # a slower chart may be
        if not episode.closed and (climbing or any(map(self._owner, episode.lost))):
            episode.ends = self.parts + QUIET_PARTS
            return
        self.episodes.remove(episode)
        if episode.closed:
            afresh = [not self._owner(chart.statistic) for chart in self.cusums.charts]
            self.sums[afresh], self.zero_at[afresh] = 0, number
        else:
            self.changes.append(Change("ended", number, episode.signal))
        if not self._measured_statistics():
            self.aftermath = None
        elif self.aftermath:  # its own level was no side effect of the others
            self.aftermath.totals = np.where(own, 0, self.aftermath.totals).tolist()

    def _owner(self, statistic: int) -> Episode | None:
        return next((each for each in self.episodes if statistic in each.statistics), None)

    def _is_measured(self, statistic: int) -> bool:
        return statistic <= len(self.sources)

    def _measured_statistics(self) -> list[int]:
        """Those that belong to an alarm, but for the one of what is missing."""
        return [c for each in self.episodes for c in each.statistics if self._is_measured(c)]

    def _inertias(self) -> Array:
        return np.array([each.inertia if each else 1 for each in self.reference.statistics])


def _cusum(start: Array, steps: Array) -> Array:
    """S ← max(0, S + step) down the rows."""
    totals = steps.cumsum(axis=0)
    return np.asarray(totals - np.minimum(np.minimum.accumulate(totals, axis=0), -start))


def _last_zero(before: Array, sums: Array, numbers: Array) -> Array:
    at_zero = np.where(sums == 0, numbers[: len(sums), None], before)
    return np.asarray(at_zero.max(axis=0))
