"""Turning the signals of many charts into one alarm per event.

The first signal raises an alarm. Channels that signal while the process settles belong to it too.
After that, another channel raises an alarm only by moving from the level that it has settled at,
while those of the first alarm stand still: side effects raise nothing, and a second fault does.
A channel that is already off raises another only by a sudden leap.
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from varisource.errors import VarisourceError
from varisource.scans import Array
from varisource.scoring.readings import Readings
from varisource.spc.watch.cusum_set import SETTLING_PARTS, UNIT, Chart, CusumSet
from varisource.spc.watch.state import Change, Episode, FollowUp, Memory, MonitorState, Signal
from varisource_schemas.diagnoses import BUDGET_RANGE, DEFAULT_BUDGET

if TYPE_CHECKING:
    from varisource.calibration.limits import Limits

__all__ = ["GRACE_PARTS", "QUIET_PARTS", "Change", "Monitor", "MonitorState", "Signal"]

GRACE_PARTS = 50  # those made before a repair may still be on their way to the scanner
QUIET_PARTS = 50
_WAKE_OF_A_DRIFT = 250
_JUMP, _STILL_OFF = 2.5, 1.75  # σ
_JUMP_PARTS, _LATEST_PARTS = 5, 30
_PARTS_AT_ONCE = 1024


class Monitor:
    def __init__(
        self, limits: "Limits", source_numbers: Sequence[int], budget: int = DEFAULT_BUDGET
    ) -> None:
        low, high = BUDGET_RANGE
        if not low <= budget <= high:
            raise VarisourceError(f"The alarm budget must be one in {low:,} to {high:,} parts.")
        self._bank = CusumSet(limits, budget)
        self._source_numbers = list(source_numbers)

    def advance(self, state: MonitorState, readings: Readings) -> tuple[MonitorState, list[Change]]:
        if not len(readings):
            return state, []
        run = _Run(self._bank, self._source_numbers, state, int(readings.numbers[0]))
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

    def __init__(
        self, cusums: CusumSet, sources: list[int], state: MonitorState, first: int
    ) -> None:
        self.cusums, self.sources, self.parts = cusums, sources, state.parts
        self.memory = Memory(**state.model_dump(include=set(Memory.model_fields)))
        self.sums = np.array(state.sums or [0] * len(cusums.charts))
        self.zero_at = np.array(state.zero_at or [first - 1] * len(cusums.charts))
        self.episodes = [episode.model_copy(deep=True) for episode in state.episodes]
        self.follow_up = state.follow_up and state.follow_up.model_copy()
        self.changes: list[Change] = []

    def state(self) -> MonitorState:
        return MonitorState(
            parts=self.parts,
            **dict(self.memory),
            sums=self.sums.tolist(),
            zero_at=self.zero_at.tolist(),
            episodes=self.episodes,
            follow_up=self.follow_up,
        )

    def take(self, readings: Readings) -> None:
        readings = self.cusums.without_rescans(readings, self.memory)
        series, counted = self.cusums.series(readings, self.memory)
        steps, done = self.cusums.steps(readings, series, counted), 0
        while done < len(readings):
            rows = slice(done, done + min([len(readings), *self._parts_to_deadlines()]))
            done += self._stretch(readings.numbers[rows], series[rows], steps[rows], counted[rows])

    def _parts_to_deadlines(self) -> list[int]:
        deadlines = [episode.ends for episode in self.episodes]
        deadlines.append(self.follow_up.settled_at if self.follow_up else None)
        return [at - self.parts for at in deadlines if at and at > self.parts]

    def _stretch(self, numbers: Array, series: Array, steps: Array, counted: Array) -> int:
        """Take parts up to the first signal or recovery, and return how many."""
        scored = counted[:, 0]
        cusums, follow_up, goals = self.cusums, self.follow_up, self.cusums.thresholds
        if off := [chart for episode in self.episodes for chart in episode.off]:
            # Recovery is judged at half of k, so that a marginal change doesn't come and go.
            steps, goals = steps.copy(), goals.copy()
            steps[:, off] = -steps[:, off] - cusums.ks[off] // 2 * counted[:, off]
            goals[off] = cusums.recoveries[off]
        sums = _cusum(self.sums, steps)
        due = (sums >= goals).any(axis=1)
        following = None
        if follow_up and self.parts >= follow_up.settled_at:
            moves = cusums.follow_up_steps(series, *np.array([follow_up.totals, follow_up.squares]))
            following = _cusum(np.array(follow_up.sums), moves * scored[:, None])
            due |= (following >= cusums.follow_up_threshold).any(axis=1)
        count = int(due.argmax()) + 1 if due.any() else len(sums)

        self.parts, number = self.parts + count, int(numbers[count - 1])
        self.sums, self.zero_at = sums[count - 1], _last_zero(self.zero_at, sums[:count], numbers)
        if follow_up:
            kept = series[:count][scored[:count]][-_LATEST_PARTS:].tolist()
            follow_up.latest = [*follow_up.latest, *kept][-_LATEST_PARTS:]
        if follow_up and following is not None:
            follow_up.sums = following[count - 1].tolist()
            zero_at = _last_zero(np.array(follow_up.zero_at), following[:count], numbers)
            follow_up.zero_at = zero_at.tolist()
            if max(follow_up.sums) >= cusums.follow_up_threshold:
                self._moved_again(follow_up, number)
        elif follow_up:
            follow_up.totals = (follow_up.totals + series[:count].sum(axis=0)).tolist()
            follow_up.squares = (follow_up.squares + (series[:count] ** 2).sum(axis=0)).tolist()
            follow_up.zero_at = [number] * len(follow_up.zero_at)
        for chart in np.flatnonzero(self.sums >= goals).tolist():
            self._recovered(chart) if chart in off else self._signalled(chart, number)
            self.sums[chart], self.zero_at[chart] = 0, number
        for episode in [each for each in self.episodes if each.ends == self.parts]:
            self._end(episode, number)
        return count

    def _signalled(self, index: int, number: int) -> None:
        chart = self.cusums.charts[index]
        episode = self._owner(chart.channel)
        if not episode and self.episodes and self.parts - self.episodes[-1].since <= SETTLING_PARTS:
            episode = self.episodes[-1]
            self._join(episode, chart)
        if not episode:
            if self.follow_up and self._is_measured(chart.channel):
                return  # it may be a side effect, which the follow-up charts can tell
            episode = self._raise(chart, int(self.zero_at[index]) + 1, number)
        episode.off.append(index)
        episode.ends = episode.ends if episode.closed else None

    def _recovered(self, index: int) -> None:
        episode = next(each for each in self.episodes if index in each.off)
        episode.off.remove(index)
        if not (episode.off or episode.closed):
            episode.ends = self.parts + QUIET_PARTS

    def _moved_again(self, follow_up: FollowUp, number: int) -> None:
        charts, index = self.cusums.follow_ups, int(np.argmax(follow_up.sums))
        chart, owner = charts[index], self._owner(charts[index].channel)
        stirring = [
            (episode, each)
            for each, height in zip(charts, follow_up.sums, strict=True)
            if (episode := self._owner(each.channel))
            and 2 * height > self.cusums.follow_up_threshold
        ]
        self._note_creep(follow_up)
        # A drift that leaves the baseline's range raises the residual and pulls at other sources.
        follows_drift = any(
            chart.kind != "shift" or self.parts - each.drifted_at < _WAKE_OF_A_DRIFT
            for each in self.episodes
            if each.drifted_at
        )
        if owner:
            jumps = (n for n, each in enumerate(charts) if self._jumped(follow_up, n, each))
            index = max(jumps, key=lambda n: charts[n].kind == "shift", default=-1)
            is_new = index >= 0 and not (follows_drift or owner.drifted_at or owner.closed)
        else:
            is_new = not (stirring or follows_drift)
        if is_new:
            self._raise_on_top(charts[index], follow_up.zero_at[index] + 1, number)
        else:
            for episode, each in stirring:
                off = {
                    (self.cusums.charts[n].series, self.cusums.charts[n].side) for n in episode.off
                }
                if each.kind == "shift" and (each.series, each.side) in off:
                    episode.drifted_at = self.parts
        self._settle(number)

    def _note_creep(self, follow_up: FollowUp) -> None:
        """A drift too slow for the follow-up charts shows against the level that it first had."""
        if len(follow_up.latest) < _LATEST_PARTS:
            return
        lately = np.array(follow_up.latest[: _LATEST_PARTS // 2]).mean(axis=0)
        for episode in self.episodes:
            episode.totals = episode.totals or follow_up.totals
            outwards = np.abs(lately) - np.abs(episode.totals) / SETTLING_PARTS
            sources = [channel for channel in episode.channels if channel < len(self.sources)]
            if (outwards[sources] > UNIT).any():
                episode.drifted_at = self.parts

    def _jumped(self, follow_up: FollowUp, index: int, chart: Chart) -> bool:
        """Whether a level has leapt in a few parts, further out or to the other side."""
        if len(follow_up.latest) < _LATEST_PARTS:
            return False
        if chart.kind == "scatter" or 2 * follow_up.sums[index] <= self.cusums.follow_up_threshold:
            return False
        old = follow_up.totals[chart.series] / SETTLING_PARTS
        sigma = max(follow_up.squares[chart.series] / SETTLING_PARTS - old**2, UNIT**2) ** 0.5
        latest = chart.side * np.array(follow_up.latest)[:, chart.series]
        before, now = latest[: -2 * _JUMP_PARTS].mean(), np.median(latest[-_JUMP_PARTS:])
        leap = now - max(chart.side * old, before if chart.side * old > 0 else -np.inf)
        return bool(leap >= _JUMP * sigma and now >= _STILL_OFF * sigma)

    def _raise_on_top(self, chart: Chart, began: int, number: int) -> None:
        """The new alarm takes the channel over. An alarm that is left with none has ended."""
        own = [each.channel == chart.channel for each in self.cusums.charts]
        if owner := self._owner(chart.channel):
            owner.channels.remove(chart.channel)
            owner.off = [index for index in owner.off if not own[index]]
            self.sums[own], self.zero_at[own] = 0, number
            if not owner.channels:
                self.episodes.remove(owner)
                self.changes.append(Change("ended", number, owner.signal))
            elif not (owner.off or owner.ends):
                owner.ends = self.parts + QUIET_PARTS
        self._raise(chart, began, number, on_top=True).ends = self.parts + QUIET_PARTS

    def _raise(self, chart: Chart, began: int, number: int, on_top: bool = False) -> Episode:
        signal = Signal(
            raised=number,
            began=began,
            kind=chart.kind,
            source=self.sources[chart.channel] if chart.channel < len(self.sources) else None,
            side=chart.side,
            group=chart.group,
            aside=[channel for episode in self.episodes for channel in episode.channels],
            on_top=on_top,
        )
        episode = Episode(signal=signal, since=self.parts, channels=[])
        self.episodes.append(episode)
        self._join(episode, chart)
        self.changes.append(Change("raised", number, signal))
        return episode

    def _join(self, episode: Episode, chart: Chart) -> None:
        episode.channels.append(chart.channel)
        if self._is_measured(chart.channel) and not self.follow_up:
            self._settle(episode.signal.raised)

    def _settle(self, number: int) -> None:
        series, charts = [0] * self.cusums.n_series, len(self.cusums.follow_ups)
        self.follow_up = FollowUp(
            settled_at=self.parts + SETTLING_PARTS,
            totals=series,
            squares=series,
            sums=[0] * charts,
            zero_at=[number] * charts,
        )

    def _end(self, episode: Episode, number: int) -> None:
        own = [chart.channel in episode.channels for chart in self.cusums.charts]
        if not episode.closed and (3 * self.sums > self.cusums.thresholds)[own].any():
            episode.ends = self.parts + QUIET_PARTS  # a slower chart is still climbing
            return
        self.episodes.remove(episode)
        if episode.closed:
            afresh = [not self._owner(chart.channel) for chart in self.cusums.charts]
            self.sums[afresh], self.zero_at[afresh] = 0, number
        else:
            self.changes.append(Change("ended", number, episode.signal))
        if not any(self._is_measured(c) for each in self.episodes for c in each.channels):
            self.follow_up = None
        elif episode.closed:
            self._watch_again(episode)

    def _watch_again(self, closed: Episode) -> None:
        """Beside another alarm, only the follow-up charts raise one. Give them the good level."""
        assert self.follow_up
        again = {c.series for c in self.cusums.follow_ups if c.channel in closed.channels}
        for name in ("totals", "squares"):
            values = getattr(self.follow_up, name)
            setattr(self.follow_up, name, [0 if n in again else v for n, v in enumerate(values)])

    def _owner(self, channel: int) -> Episode | None:
        return next((each for each in self.episodes if channel in each.channels), None)

    def _is_measured(self, channel: int) -> bool:
        return channel <= len(self.sources)


def _cusum(start: Array, steps: Array) -> Array:
    """S ← max(0, S + step) down the rows."""
    totals = steps.cumsum(axis=0)
    return np.asarray(totals - np.minimum(np.minimum.accumulate(totals, axis=0), -start))


def _last_zero(before: Array, sums: Array, numbers: Array) -> Array:
    at_zero = np.where(sums == 0, numbers[: len(sums), None], before)
    return np.asarray(at_zero.max(axis=0))
