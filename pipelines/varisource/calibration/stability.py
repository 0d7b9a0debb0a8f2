"""Phase I: finding the steps, bursts and drifts in series that should have been steady.

Each series loses any cycle, as of cavities, and is replaced by its normal scores, so that its
distribution doesn't matter. It is then cut into blocks. Every run of blocks is compared with the
rest, against the noise between neighbouring blocks, which a change hardly inflates. The threshold
comes from simulating that search on steady, autocorrelated series.
"""

from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
from scipy import stats

from varisource.numerics.tails import upper_limit
from varisource.scans import Array
from varisource_schemas.reviews import SpanKind

FALSE_FINDING_RATE = 0.01  # of steady baselines, all series together
_AUTOCORRELATION = 0.6  # that a steady process may have
_MOST_BLOCKS = 48
_SHORTEST_BLOCK = 4
_LONGEST_CYCLE = 64
_CLEAR_CYCLE = np.log(1e-5)
_SIMULATIONS = 1500
_LEAST_SIGMAS = 0.5  # smaller changes hardly widen a limit, however sure they are
_FEWEST_PARTS = 24
_MOST_SPANS = 5


@dataclass(frozen=True)
class Span:
    kind: SpanKind
    series: int
    start: int
    stop: int
    sigmas: float
    separable: bool  # whether a stable part remains without it


def find_spans(series: Array, places: Array) -> list[Span]:
    """`series` are (series, parts) in time order. `places` ascend, and skip the absent parts.

    A span is set aside before the next is sought, so that one event is found once.
    """
    series = np.array([v - _phase_means(v, places % period_of(v, places)[0]) for v in series])
    kept, spans = np.arange(len(places)), list[Span]()
    rate = FALSE_FINDING_RATE / len(series)
    while len(spans) < _MOST_SPANS and len(kept) >= _FEWEST_PARTS:
        found = [_clearest(index, values[kept], rate) for index, values in enumerate(series)]
        clear = [(clarity, span) for clarity, span in filter(None, found)]
        if not clear:
            break
        span = max(clear, key=lambda each: each[0])[1]
        spans.append(replace(span, start=int(kept[span.start]), stop=int(kept[span.stop - 1]) + 1))
        if span.separable:
            kept = np.delete(kept, slice(span.start, span.stop))
        else:
            series[span.series] = 0
    return spans


def period_of(values: Array, places: Array) -> tuple[int, float]:
    """The period that explains most, and its share of the variance; or 1 and 0 if none is clear."""
    centred = values - values.mean()
    periods = np.arange(2, min(_LONGEST_CYCLE, len(values) // 6) + 1)
    if not centred.any() or not len(periods):
        return 1, 0.0
    products = [_phase_means(centred, places % n) @ centred for n in periods]
    shares = (np.array(products) / (centred @ centred)).clip(0, 0.99)
    # The logarithm of the chance, by Chernoff's bound, which never underflows.
    freedom, gain = periods - 1, -(len(values) - periods) * np.log1p(-shares)
    ratio = (gain / freedom).clip(min=1)
    chances = freedom / 2 * (1 + np.log(ratio) - ratio)
    best = chances.argmin()
    return (int(periods[best]), float(shares[best])) if chances[best] < _CLEAR_CYCLE else (1, 0.0)


def _phase_means(values: Array, phases: Array) -> Array:
    return np.asarray((np.bincount(phases, values) / np.bincount(phases).clip(1))[phases])


def _clearest(index: int, values: Array, rate: float) -> tuple[float, Span] | None:
    """With its statistic as a multiple of the threshold."""
    if not np.ptp(values):
        return None
    count = len(values)
    scores = stats.norm.ppf(stats.rankdata(values) / (count + 1))
    blocks = min(_MOST_BLOCKS, count // _SHORTEST_BLOCK)
    edges = np.linspace(0, count, blocks + 1).round().astype(int)
    means = np.add.reduceat(scores, edges[:-1]) / np.diff(edges)
    runs, contrasts = _contrasts(blocks)
    strengths = np.abs(_standardised(means) @ contrasts)
    clarity = strengths.max() / _threshold(blocks, count // blocks, 0.8 * rate)
    start, stop = edges[runs[strengths[: len(runs)].argmax()]]
    burst = _short_burst(scores, count // blocks, 0.2 * rate)
    if (burst[0] > max(clarity, 1) and not start <= burst[1] < stop) or burst[0] > 1 >= clarity:
        clarity, start, stop = burst
    if clarity <= 1:
        return None
    # The values themselves show the form and the edges better than their ranks do.
    tamed = values.clip(*np.quantile(values, [2 / count, 1 - 2 / count]))
    span = _describe(index, tamed, *_sharpened(tamed, start, stop, count // blocks), edges)
    return (clarity, span) if abs(span.sigmas) >= _LEAST_SIGMAS else None


def _standardised(means: Array) -> Array:
    """(..., blocks), over the noise between neighbours. The two largest jumps may be a change."""
    jumps = np.sort(np.square(np.diff(means)))[..., :-2]
    return np.asarray(means / np.sqrt(jumps.mean(axis=-1, keepdims=True)).clip(min=1e-9))


@lru_cache
def _contrasts(blocks: int) -> tuple[Array, Array]:
    """The runs (runs, 2), and unit contrasts (blocks, runs + 1) for them and for a line."""
    runs = np.column_stack(np.triu_indices(blocks, 1))
    at = np.arange(blocks)[:, None]
    shapes = np.hstack([(at >= runs[:, 0]) & (at < runs[:, 1]), at]).astype(np.float32)
    shapes -= shapes.mean(axis=0)
    return runs, shapes / np.linalg.norm(shapes, axis=0)


@lru_cache
def _simulated(blocks: int, length: int) -> Array:
    """The search's largest statistic on steady series, whose block means are jointly normal."""
    offsets = np.arange(1 - length, length)
    lags = np.abs(np.arange(blocks)[:, None] * length + offsets)
    shared = _AUTOCORRELATION**lags @ (length - np.abs(offsets))
    root = np.linalg.cholesky(shared[np.abs(np.arange(blocks)[:, None] - np.arange(blocks))])
    means = np.random.default_rng(0).normal(size=(_SIMULATIONS, blocks)) @ root.T
    return np.asarray(
        np.abs(_standardised(means).astype(np.float32) @ _contrasts(blocks)[1]).max(1)
    )


def _threshold(blocks: int, length: int, rate: float) -> float:
    return float(np.sqrt(upper_limit(_simulated(blocks, length).astype(float) ** 2, rate)))


def _short_burst(scores: Array, block: int, rate: float) -> tuple[float, int, int]:
    """The clearest run that a block would dilute, against the scatter of all runs so long."""
    totals, best = np.append(0, scores.cumsum()), (0.0, 0, 0)
    lengths = [length for length in (4, 8, 16, 32, 64, 128, 256) if length <= 2 * block]
    for length in lengths:
        sums = totals[length:] - totals[:-length]
        start = int(np.abs(sums).argmax())
        others = np.delete(sums, slice(max(start - length, 0), start + length))
        freedom = len(others) / length
        threshold = stats.t.isf(rate / (2 * len(sums) * len(lengths)), freedom)
        clarity = abs(sums[start] - others.mean()) / max(others.std(), 1e-9) / threshold
        best = max(best, (clarity, start, start + length))
    return best


def _sharpened(values: Array, start: int, stop: int, reach: int) -> tuple[int, int]:
    """Each end moved, by up to `reach` parts, to where the two levels fit best."""
    count, totals = len(values), np.append(0, (values - values.mean()).cumsum())
    for end in (0, 1, 0, 1):
        ends = [np.array([start]), np.array([stop])]
        ends[end] = np.arange(max(ends[end][0] - reach, 0), min(ends[end][0] + reach, count) + 1)
        starts, stops = np.broadcast_arrays(*ends)
        sizes = stops - starts
        gains = (totals[stops] - totals[starts]) ** 2 / (sizes * (count - sizes)).clip(min=1)
        best = np.where((sizes > 1) & (sizes < count), gains, -1).argmax()
        start, stop = int(starts[best]), int(stops[best])
    return start, stop


def _describe(index: int, values: Array, start: int, stop: int, edges: Array) -> Span:
    """As another level from `start` to `stop`, or as a drift if that fits better."""
    count, at = len(values), np.arange(len(values))
    inside = (at >= start) & (at < stop)
    # A few parts at either end that happen to look different make no third level.
    margin = min(edges[1], (stop - start) // 10)
    snapped = start * (start > margin), count if stop >= count - margin else stop
    if snapped != (0, count):  # or those few are the change itself
        start, stop = snapped
    ramps = [(int(edge), count) for edge in edges[:-2]] + [(0, int(edge)) for edge in edges[2:-1]]
    fits = [_regress(values, ((at - a) / (b - a)).clip(0, 1)) for a, b in ramps]
    ramp = min(range(len(fits)), key=lambda n: fits[n][1])
    size, scatter = _regress(values, inside.astype(float))
    if fits[ramp][1] < scatter:
        (start, stop), (size, scatter) = ramps[ramp], fits[ramp]
        separable = 3 * (stop - start) <= 2 * count
        start, stop = (start, stop) if separable else (0, count)
        return Span("drift", index, start, stop, size / scatter, separable)
    if start and stop < count:
        if 2 * (stop - start) <= count:
            return Span("burst", index, start, stop, size / scatter, True)
        start, stop, size = (0, start, -size) if start > count - stop else (stop, count, -size)
    elif 2 * (stop - start) > count:  # the shorter side is the odd one
        start, stop, size = (0, start, -size) if start else (stop, count, -size)
    return Span("step", index, start, stop, size / scatter, True)


def _regress(values: Array, shape: Array) -> tuple[float, float]:
    """The multiple of `shape` that fits best, and the standard deviation that it leaves."""
    shape, values = shape - shape.mean(), values - values.mean()
    size = values @ shape / (shape @ shape)
    return float(size), float(max((values - size * shape).std(), 1e-6 * values.std(), 1e-300))
