"""How well a process keeps to a specification: Cp and Cpk at its best, Pp and Ppk as it ran."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from scipy import stats

from varisource.calibration.in_control import InControl
from varisource.errors import FitError
from varisource.scans import Array
from varisource.scoring.readings import Readings
from varisource.spc.charts.constants import d2, d3
from varisource.spc.charts.process import Process, as_readings
from varisource.units import percent, quantity
from varisource_schemas.capability import (
    Capability,
    Caution,
    Conclusion,
    Histogram,
    Index,
    Indices,
    Specification,
)

LEAST_PARTS = 10
ENOUGH_PARTS = 50
CAPABLE = 1.33
_OUTSIDE_IF_CAPABLE = 2 * stats.norm.sf(3 * CAPABLE)
_OUTSIDE_AT_INDEX_ONE = stats.norm.sf(3)
_TAIL = 0.025
_CHANCE = 0.001  # a warning needs a p-value under this, and an effect large enough to matter
_MOST_MISSING = 0.05
_NEIGHBOURS_COVARIANCE = (2 * np.sqrt(3) - 4) / np.pi + 1 / 3  # of two moving ranges in a row


def capability(values: Any, specification: Specification) -> Capability:
    """`values` (parts,) are in order of time, with NaN for a part that gave none."""
    series = as_readings(values)
    found = series[~np.isnan(series)]
    low, high = _limits(specification)
    below, above = int((found < low).sum()), int((found > high).sum())
    indices, warnings = None, list(_on_the_count(len(found), len(series)))
    if len(found) >= LEAST_PARTS:
        try:
            process = Process.fit(series)
        except FitError:
            message = (
                "No two parts in a row have values that differ, so there is no sigma and no index."
            )
            warnings.append(Caution(kind="constant", message=message))
        else:
            indices = _indices(process, series, low, high)
            warnings += _on_the_values((found - process.centre) / process.overall, process)
    return Capability(
        conclusion=_conclusion(indices, below + above, len(found), warnings),
        parts=len(found),
        missing=len(series) - len(found),
        below=below,
        above=above,
        observed=(below + above) / len(found) if len(found) else None,
        indices=indices,
        warnings=warnings,
        histogram=_histogram(found, specification) if indices else None,
    )


def once_each(values: Array, readings: Readings, reference: InControl) -> Array:
    """`values` (scans,) less those of rescans. A part counts by its first scan that gave one."""
    order = np.argsort(np.isnan(values), kind="stable")
    return values[np.sort(order[~reference.rescans(readings[order])])]


def _limits(specification: Specification) -> tuple[float, float]:
    low, high = specification.limits
    return -np.inf if low is None else low, np.inf if high is None else high


def _indices(process: Process, series: Array, low: float, high: float) -> Indices:
    found = series[~np.isnan(series)]
    parts, mean = len(found), process.centre

    def spread_index(sigma: float, freedom: float) -> Index | None:
        if np.isinf(high - low):
            return None
        value = (high - low) / (6 * sigma)
        ends = value * np.sqrt(stats.chi2.ppf([_TAIL, 1 - _TAIL], freedom) / freedom)
        return Index(value=value, low=ends[0], high=ends[1])

    def nearer_side_index(sigma: float, freedom: float) -> Index:
        """With Bissell's interval."""
        value = min(high - mean, mean - low) / (3 * sigma)
        reach = stats.norm.isf(_TAIL) * np.hypot((9 * parts) ** -0.5, value / np.sqrt(2 * freedom))
        return Index(value=value, low=value - reach, high=value + reach)

    def outside(sigma: float) -> float:
        return float(stats.norm.cdf(low, mean, sigma) + stats.norm.sf(high, mean, sigma))

    freedom = _moving_range_freedom(series)
    return Indices(
        mean=mean,
        within=process.within,
        estimator=process.estimator,
        overall=process.overall,
        cp=spread_index(process.within, freedom),
        cpk=nearer_side_index(process.within, freedom),
        pp=spread_index(process.overall, parts - 1),
        ppk=nearer_side_index(process.overall, parts - 1),
        expected_within=outside(process.within),
        expected_overall=outside(process.overall),
        expected_by_tails=_share_above(found, high) + _share_above(-found, -low),
    )


def _share_above(values: Array, limit: float) -> float:
    """By the exponential tail that fits the highest √parts values (peaks over a threshold)."""
    count = round(np.sqrt(len(values)))
    threshold, *highest = np.sort(values)[-count - 1 :]
    excess = float(np.mean(highest) - threshold)
    if limit <= threshold or excess <= 0:
        return float((values > limit).mean())
    return float(count / len(values) * stats.expon.sf(limit, threshold, excess))


def _conclusion(
    indices: Indices | None, outside: int, parts: int, warnings: Sequence[Caution]
) -> Conclusion:
    """The indices assume a normal process, so the parts themselves must bear them out.

    They count by their intervals, so that a few lucky parts can't make a process look capable.
    """
    counted = (
        f"{outside:,} of {parts:,} parts {'is' if outside == 1 else 'are'} out of specification, "
        f"where a capable process has at most {_rarely(_OUTSIDE_IF_CAPABLE)}."
    )
    if stats.binom.sf(outside - 1, parts, _OUTSIDE_IF_CAPABLE) < _TAIL:
        return Conclusion(kind="not_capable", message=counted)
    if indices is None:
        return Conclusion(kind="undecided", message="These parts give no indices.")
    cautions = {warning.kind for warning in warnings}
    # The tails overstate a normal process's share. For any other, they are all there is to go by.
    most = _OUTSIDE_IF_CAPABLE if "not_normal" in cautions else _OUTSIDE_AT_INDEX_ONE
    if indices.ppk.high < CAPABLE:
        return Conclusion(kind="not_capable", message=f"Ppk is clearly below {CAPABLE}.")
    if indices.cpk.high < CAPABLE:
        doubt = (
            f"Cpk is below {CAPABLE}, but it is too low where neighbouring parts differ most, as "
            "those of cavities in turn do. Study each by itself."
        )
    elif min(indices.ppk.low, indices.cpk.low) < CAPABLE:
        doubt = f"The interval of Cpk or Ppk reaches below {CAPABLE}. More parts will narrow it."
    elif outside > _OUTSIDE_IF_CAPABLE * parts:
        doubt = counted
    elif indices.expected_by_tails > most:
        doubt = (
            "The outermost values lie nearer to a limit than the indices suggest. By them, "
            f"{_rarely(indices.expected_by_tails)} of parts would be out of specification."
        )
    elif "missing" in cautions:
        doubt = "The indices are high enough, but too many parts gave no value."
    else:
        message = f"Cpk and Ppk are clearly above {CAPABLE}, and the parts bear them out."
        return Conclusion(kind="capable", message=message)
    return Conclusion(kind="undecided", message=doubt)


def _rarely(share: float) -> str:
    return percent(share) if share >= 0.001 else quantity(1e6 * share, "ppm")


def _moving_range_freedom(series: Array) -> float:
    """Of a standard deviation that is as precise as the mean moving range: about 0.6 a part."""
    there = ~np.isnan(np.diff(series))
    ranges, neighbours = there.sum(), (there[1:] & there[:-1]).sum()
    variance = (ranges * d3(2) ** 2 + 2 * neighbours * _NEIGHBOURS_COVARIANCE) / ranges**2
    return float(d2(2) ** 2 / (2 * variance))


def _on_the_count(parts: int, scans: int) -> Iterator[Caution]:
    if parts < ENOUGH_PARTS:
        outcome = f"indices need {LEAST_PARTS}" if parts < LEAST_PARTS else "the indices are rough"
        message = (
            f"Only {parts} of the parts gave a value, and {outcome}. Take {ENOUGH_PARTS} or more."
        )
        yield Caution(kind="few_parts", message=message)
    if scans - parts > _MOST_MISSING * scans:
        message = (
            f"{scans - parts:,} of {scans:,} parts gave no value. They are left out, though they "
            "may be the worst."
        )
        yield Caution(kind="missing", message=message)


def _on_the_values(sigmas: Array, process: Process) -> Iterator[Caution]:
    """`sigmas` (parts,) are the values, less their mean and over their standard deviation."""
    parts, skew, excess = len(sigmas), stats.skew(sigmas), stats.kurtosis(sigmas)
    odd_shape = abs(skew) > 0.5 or abs(excess) > 1
    if parts >= 20 and odd_shape and stats.normaltest(sigmas).pvalue < _CHANCE:
        message = (
            f"The values are clearly not normal (skewness {skew:.1f}, excess kurtosis "
            f"{excess:.1f}), so the indices and the expected share may mislead. Go by the "
            "observed share."
        )
        yield Caution(kind="not_normal", message=message)
    lag_one = float(sigmas[1:] @ sigmas[:-1] / (sigmas @ sigmas))
    if abs(lag_one) > max(0.2, stats.norm.isf(_CHANCE / 2) / np.sqrt(parts)):
        message = (
            f"Each part depends on the one before (autocorrelation {lag_one:.2f}), so Cp and Cpk "
            f"are too {'high' if lag_one > 0 else 'low'} and the intervals don't hold. Go by Ppk."
        )
        yield Caution(kind="autocorrelated", message=message)
    if cause := _instability(sigmas, process):
        message = (
            f"The process was not stable: {cause}. The indices describe these parts, and don't "
            "predict the next."
        )
        yield Caution(kind="unstable", message=message)


def _instability(sigmas: Array, process: Process) -> str | None:
    parts = len(sigmas)
    beyond = int((np.abs(sigmas) * process.overall > 3 * process.within).sum())
    # A gross outlier widens the very limits that should catch it, but it still lies far out.
    if beyond and 2 * parts * stats.norm.sf(np.abs(sigmas).max()) < _CHANCE / 10:
        return f"one part lies {np.abs(sigmas).max():.1f}σ from the mean"
    if beyond > 0.01 * parts and stats.binom.sf(beyond - 1, parts, 0.0027) < _CHANCE / 10:
        return f"{beyond:,} of {parts:,} parts lie beyond the control limits"
    spans = np.array_split(sigmas, min(parts // 5, 10))
    between = sum(len(span) * span.mean() ** 2 for span in spans) / (sigmas @ sigmas)
    chance = stats.beta.sf(between, (len(spans) - 1) / 2, (parts - len(spans)) / 2)
    if between > 0.1 and chance < _CHANCE:
        return f"its mean moved over time, which makes {between:.0%} of the variance"
    return None


def _histogram(found: Array, specification: Specification) -> Histogram:
    counts, edges = np.histogram(found, min(round(np.sqrt(len(found))), 40))
    return Histogram(edges=edges.tolist(), counts=counts.tolist(), limits=specification.limits)
