"""The tags and events that go with a change.

Each test gives the chance that an unrelated tag would look as guilty. Tests of timing can never
give a very small one, so they share half of the allowance, and the others the other half.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import stats

from varisource.scans import Array, TagValue
from varisource.spc.causes.onset import Onset
from varisource.tags import TagColumn
from varisource.units import quantity
from varisource_schemas.diagnoses import Suspect

FALSE_SUSPECT_RATE = 0.08
_BESIDE_ANOTHER = 0.001
_FEWEST_RUNS = 3
_CLEARLY_MORE = 0.5
_BLOCKS = 8
_FEWEST_BEFORE = 40


@dataclass(frozen=True)
class Moment:
    """A row at which a tag took a new value, or an event was logged."""

    row: int
    value: TagValue
    words: str


def find_suspects(
    values: Array, onset: Onset, columns: Sequence[TagColumn], events: Sequence[Moment]
) -> list[Suspect]:
    """`values` (parts,) are what changed, 0 on good parts. The likeliest suspect is first."""
    values = values * np.sign(onset.size)
    levels, timings = [], []
    for column in columns:
        if column.has_groups:
            levels.append(_group(values, onset, column))
        if column.is_number and not column.comes_in_runs:
            levels.append(_tracks(values, onset, column))
        if column.comes_in_runs:
            moments = [_change_of(column, row) for row in column.changes.tolist()]
            timings.append(_coincides(column.name, moments, onset, len(values)))
    if event := _coincides("event", events, onset, len(values)):
        timings.append(event.model_copy(update={"kind": "event"}))

    families = [tests for tests in ([*filter(None, levels)], [*filter(None, timings)]) if tests]
    corrected = [
        each.model_copy(update={"p_value": each.p_value * len(tests) * len(families)})
        for tests in families
        for each in tests
    ]
    named: dict[tuple[str, bool], Suspect] = {}
    for each in sorted(corrected, key=lambda each: each.p_value):
        if each.p_value <= FALSE_SUSPECT_RATE:
            named.setdefault((each.tag, each.kind == "event"), each)
    suspects = list(named.values())
    for first in (each for each in suspects[:1] if each.kind == "group"):
        column = next(each for each in columns if each.name == first.tag)
        suspects[1:1] = _other_groups(values, onset, column, first)
    return suspects


def _other_groups(values: Array, onset: Onset, column: TagColumn, first: Suspect) -> list[Suspect]:
    """The one or two that have changed beside the `first`, each against those that are left."""
    found = [first]
    for sign, way in ((1, "too"), (-1, "the other way")):
        named = np.any([column.has(each.value) for each in found], axis=0)
        rest = replace(column, codes=np.where(named, -1, column.codes))
        other = _group(sign * values, onset, rest)
        if other and other.p_value < _BESIDE_ANOTHER:
            own = (sign * values)[onset.rows][column.has(other.value)[onset.rows]]
            words = {"evidence": f"{column.name} {other.value} has changed {way}"}
            found += [other.model_copy(update=words)] * bool(own.mean() > 1)
    return found[1:]


def _group(values: Array, onset: Onset, column: TagColumn) -> Suspect | None:
    """Whether one value's parts changed more than the others. None if that can't be tested."""
    codes, means = _runs(values[onset.rows], column.codes[onset.rows])
    counts = np.bincount(codes)
    tried = np.flatnonzero((counts >= _FEWEST_RUNS) & (counts <= len(codes) - _FEWEST_RUNS))
    if not len(tried):
        return None
    earlier, before = _runs(values[: onset.start], column.codes[: onset.start])
    if set(values.tolist()) <= {0, 1}:
        chances = [_more_hits(codes == code, means) for code in tried]
    else:
        # Good parts have a variance of 1, so what is not within the groups may lie between them.
        between = 0.0 if len(before) >= _FEWEST_BEFORE else _not_within(values, onset, column)
        chances = [_moved_further(codes == n, means, earlier == n, before, between) for n in tried]
    code = tried[np.argmin(chances)]
    value, count = column.values[code], int((column.codes[onset.rows] == code).sum())
    return Suspect(
        kind="group",
        tag=column.name,
        value=value,
        p_value=min(chances) * len(tried),
        evidence=f"the {count:,} parts with {column.name} {value} changed more than the others",
    )


def _runs(values: Array, codes: Array) -> tuple[Array, Array]:
    """Neighbours with the same value count as one part, since neighbours are alike anyway."""
    values, codes = values[codes >= 0], codes[codes >= 0]
    first = np.diff(codes, prepend=-1) != 0
    run = first.cumsum() - 1
    return codes[first], np.bincount(run, values) / np.bincount(run)


def _not_within(values: Array, onset: Onset, column: TagColumn) -> float:
    codes, since = column.codes[onset.rows] + 1, values[onset.rows]
    counts = np.bincount(codes)
    left = since - (np.bincount(codes, since) / counts.clip(1))[codes]
    freedom = max(len(since) - int((counts > 0).sum()), 1)
    return max(1 - float(left @ left / stats.chi2.ppf(0.9, freedom)), 0.0)


def _moved_further(
    own: Array, values: Array, own_before: Array, before: Array, between: float
) -> float:
    """A t test that a group changed clearly more than the others, beyond the difference that was
    always there. With no earlier parts, that is the most which the variance `between` allows."""
    difference, variance = _contrast(own, values)
    usual, others = np.sqrt(between / own.var()), values[~own].mean()
    if _FEWEST_RUNS <= own_before.sum() <= len(before) - _FEWEST_RUNS:
        usual, its_variance = _contrast(own_before, before)
        variance, others = variance + its_variance, others - before[~own_before].mean()
    # On a curved source, one and the same move looks a little larger on some cavities.
    excess = difference - usual - _CLEARLY_MORE * max(others, 0)
    return float(stats.t.sf(excess / np.sqrt(variance), len(values) - 2))


def _contrast(own: Array, values: Array) -> tuple[float, float]:
    inside, outside = values[own], values[~own]
    pooled = (inside.var() * len(inside) + outside.var() * len(outside)) / (len(values) - 2)
    variance = max(pooled, 1e-6) * (1 / len(inside) + 1 / len(outside))
    return inside.mean() - outside.mean(), variance


def _more_hits(own: Array, values: Array) -> float:
    """Fisher's exact test, for parts that either fail or don't."""
    hits = values > 0.5
    return float(stats.hypergeom.sf(hits[own].sum() - 1, len(hits), hits.sum(), own.sum()))


def _tracks(values: Array, onset: Onset, column: TagColumn) -> Suspect | None:
    """Two slow series always look related. So the tag must have moved, and either follow the
    parts one by one or have left its own usual course."""
    known = np.isfinite(column.numbers) & (np.arange(len(values)) < onset.end)
    tag, shape = column.numbers[known], onset.shape(len(values))[known]
    before, since = tag[shape == 0], tag[shape > 0]
    if len(before) < _FEWEST_BEFORE or len(since) < _FEWEST_RUNS or not tag.std():
        return None
    moved = since.mean() - before.mean()
    low, high = np.quantile(before, [0.05, 0.95])  # within these it has often been, as a tool's age
    chance = 1.0 if low < since.mean() < high else _leaves_its_course(before, since)
    if abs(moved) > 3 * before.std() * np.sqrt(1 / len(since) + 1 / len(before)):
        surprises = _surprises(values[known], shape), _surprises(tag * np.sign(moved), shape)
        if min(each.std() for each in surprises) > 1e-6:
            chance = min(chance, stats.pearsonr(*surprises, alternative="greater").pvalue)
    now = np.average(tag, weights=shape**4)
    digits = int(np.clip(np.log10(max(abs(now), 1e-30) / max(abs(moved), 1e-30)) + 2.5, 2, 9))
    old, new = (quantity(value, "", digits) for value in (before.mean(), now))
    return Suspect(
        kind="tracks",
        tag=column.name,
        value=float(new),
        p_value=2 * chance,
        evidence=f"{column.name} went from {old} to {new}",
    )


def _surprises(series: Array, shape: Array) -> Array:
    """What neither the change itself nor the part before foretells."""
    series = (series - series.mean()) / (series.std() or 1)
    known = np.column_stack([np.ones(len(shape) - 1), shape[1:], shape[:-1], series[:-1]])
    return np.asarray(series[1:] - known @ np.linalg.lstsq(known, series[1:])[0])


def _leaves_its_course(before: Array, since: Array) -> float:
    """Against the steps between earlier blocks of parts, as if the tag were a random walk."""
    size = min(len(since), len(before) // _BLOCKS)
    blocks = before[len(before) % size :].reshape(-1, size).mean(axis=1)
    steps, distance = np.diff(blocks), (len(since) / size + 1) / 2
    # The steps of a counter, or of a number that goes round, can be all but equal.
    least = max(abs(steps.mean()) / 4, np.diff(before).std() / np.sqrt(2 * size))
    sigma = max(steps.std(ddof=1), least, 1e-9 * np.abs(since).max(), 1e-300)
    excess = since.mean() - blocks[-1] - distance * steps.mean()
    spread = sigma * np.sqrt(1.5 * distance + distance**2 / len(steps))
    return float(2 * stats.t.sf(abs(excess) / spread, len(steps) - 1))


def _change_of(column: TagColumn, row: int) -> Moment:
    value = column.values[column.codes[row]]
    return Moment(row, value, f"{column.name} changed to {value}")


def _coincides(tag: str, moments: Sequence[Moment], onset: Onset, count: int) -> Suspect | None:
    """The chance that one of so many moments falls on as likely a start. None if there are none."""
    if not moments:
        return None
    likelihoods = onset.likelihoods
    in_time = [each for each in moments if each.row <= onset.plausible[1]]
    best = max(reversed(in_time), key=lambda each: likelihoods[each.row], default=moments[0])
    rank = (likelihoods >= likelihoods[best.row]).sum() if in_time else count
    ahead = onset.start - best.row
    when = "just as it began" if best.row >= onset.plausible[0] else f"{ahead} parts earlier"
    return Suspect(
        kind="onset",
        tag=tag,
        value=best.value,
        p_value=rank * len({each.row for each in moments}) / count,
        evidence=f"{best.words} {when.replace('1 parts', '1 part') if ahead == 1 else when}",
    )
