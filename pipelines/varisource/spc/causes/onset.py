"""When a change began and ended, and whether it came as a step or as a ramp."""

from dataclasses import dataclass, replace

import numpy as np

from varisource.scans import Array

_SHORTEST_RAMP = 16
_RAMP_EVIDENCE = 4.0  # log likelihood that a ramp must gain over a step
_END_EVIDENCE = 6.0
_FEWEST_GOOD, _ENOUGH_GOOD = 4, 40
_LOOKS_GOOD = 2.0
_PLAUSIBLE = 3.0


@dataclass(frozen=True)
class Onset:
    """The change holds for the rows from `start` up to, but not including, `end`."""

    start: int
    end: int
    ramp: int  # the parts that it took to reach its size; 1 for a step
    size: float
    likelihoods: Array  # (rows,): the log likelihood of each start, against no change
    plausible: tuple[int, int]

    @property
    def rows(self) -> slice:
        return slice(self.start, self.end)

    @property
    def evidence(self) -> float:
        return float(self.likelihoods[self.start])

    def shape(self, count: int) -> Array:
        """(count,): 0 before the change, and 1 at its full size."""
        rows = np.arange(count)
        return np.asarray(((rows - self.start + 1) / self.ramp).clip(0, 1) * (rows < self.end))


def locate(
    values: Array, earliest: int, raised: int, noise: float = 1.0, ramps: bool = False
) -> Onset:
    """`values` are 0 on good parts, and the change began between two rows, both included."""
    values = values / noise
    end = _end(values, _best(values[: raised + 1], earliest, raised, 1).start, raised)
    onset = _best(values[:end], earliest, raised, 1)
    if ramps and end - earliest > _SHORTEST_RAMP:
        lengths = np.geomspace(_SHORTEST_RAMP, end - earliest, 24).round().astype(int)
        fits = (_best(values[:end], earliest, raised, n) for n in np.unique(lengths).tolist())
        ramp = max(fits, key=lambda each: each.evidence)
        if ramp.evidence > onset.evidence + _RAMP_EVIDENCE and ramp.ramp >= _SHORTEST_RAMP:
            onset = ramp
    return replace(onset, size=onset.size * noise)


def _end(values: Array, start: int, raised: int) -> int:
    """Where the parts are good again, or else their number. A change in some parts only has
    lulls, so what follows must be long enough, and as calm as good parts are."""
    since = values[start:]
    gains = since.cumsum() ** 2 / np.arange(1, len(since) + 1) / 2
    length = raised - start + 1 + int(gains[raised - start :].argmax())
    after = since[length:]
    lulls = (np.sum(np.abs(since[:length]) < _LOOKS_GOOD) + 1) / (length + 2)
    needed = np.clip(2 * _END_EVIDENCE / -np.log(lulls), _FEWEST_GOOD, _ENOUGH_GOOD)
    if len(after) < needed or gains[length - 1] - gains[-1] < _END_EVIDENCE:
        return len(values)
    leeway = 2.5 / np.sqrt(len(after))
    calm = abs(after.mean()) < leeway + 0.2 and np.mean(after**2) < 1.2 + np.sqrt(2) * leeway
    return start + length if calm else len(values)


def _best(values: Array, earliest: int, raised: int, ramp: int) -> Onset:
    """Least squares over every start at once. A ramp is the mean of successive steps."""
    count, starts = len(values), np.arange(raised + 1)
    twice_summed = np.append(values[::-1].cumsum().cumsum()[::-1], 0)
    rising = np.minimum(ramp, count - starts)
    products = (twice_summed[starts] - twice_summed[starts + rising]) / rising
    squares = (rising + 1) * (2 * rising + 1) / (6 * rising) + count - starts - rising
    likelihoods = products**2 / squares / 2
    start = earliest + int(likelihoods[earliest:].argmax())
    near = earliest + np.flatnonzero(likelihoods[earliest:] >= likelihoods[start] - _PLAUSIBLE)
    size = float(products[start] / squares[start])
    return Onset(start, count, int(rising[start]), size, likelihoods, (int(near[0]), int(near[-1])))
