"""Judging single parts against the limits."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from varisource.scans import Array
from varisource.spc.limits import Limits

UNSCORED_SEVERITY = 10.0
_OUTSIDE_LIMIT = 0.2
_MAX_SEVERITY = 1e12


@dataclass(frozen=True)
class Scores:
    coordinates: Array  # (parts, sources), NaN for a part that can't be scored
    residual: Array  # (parts,): root mean square over the valid points
    missing: Array  # (parts,): share of points with no reading
    gap: Array  # (parts,): share of the variation that the largest gap hides
    outside: Array  # (parts,): share of readings beyond the baseline's range of x
    length: Array  # (parts,)


def judge(scores: Scores, limits: Limits, numbers: Sequence[int]) -> pd.DataFrame:
    """Severity is the worst statistic as a multiple of its limit, each on a linear scale.

    `numbers` are those of the sources, in the order of the coordinates.
    """
    t2 = limits.t2_of(scores.coordinates)
    unscored = np.isnan(t2)
    ratios = np.stack(
        [
            np.sqrt(t2 / limits.t2),
            scores.residual / limits.residual,
            scores.missing / limits.missing,
            scores.gap / limits.gap,
            scores.outside / _OUTSIDE_LIMIT,
            _length_ratio(scores.length, limits.length),
        ]
    )
    severity = np.fmax.reduce(ratios).clip(max=_MAX_SEVERITY)
    severity[unscored] = severity[unscored].clip(min=UNSCORED_SEVERITY)

    reasons = np.full(len(t2), "", dtype=object)
    sigmas = (scores.coordinates - limits.centre) / np.sqrt(np.diag(limits.covariance))
    for part in np.flatnonzero(severity > 1):
        furthest = int(np.abs(sigmas[part]).argmax())
        causes = (
            f"unusual coordinates, most on source {numbers[furthest]} "
            f"({sigmas[part, furthest]:+.1f}σ)",
            "a shape that the sources don't explain",
            f"{scores.missing[part]:.0%} of the scan is missing",
            f"one gap hides {scores.gap[part]:.0%} of what varies",
            f"{scores.outside[part]:.0%} of its readings lie outside the baseline's range of x",
            _length_cause(scores.length[part], limits.length),
        )
        found = [causes[i] for i in np.argsort(-ratios[:, part]) if ratios[i, part] > 1]
        reasons[part] = "; ".join(found)
        if unscored[part]:
            reasons[part] = f"not scored: {reasons[part] or 'its readings are out of all range'}"

    columns = {
        f"source_{n}": values for n, values in zip(numbers, scores.coordinates.T, strict=True)
    }
    return pd.DataFrame(
        columns
        | {"t2": t2, "residual": scores.residual, "severity": severity, "flag": severity > 1}
        | {"missing": scores.missing, "reason": reasons}
    )


def _length_ratio(lengths: Array, bounds: tuple[float, float] | None) -> Array:
    """Length has its own limits, because no coordinate can follow a curve past the grid's end."""
    if bounds is None:
        return np.zeros(len(lengths))
    low, high = bounds
    return np.asarray(np.abs(2 * lengths - low - high) / max(high - low, 1e-9 * abs(high)))


def _length_cause(length: float, bounds: tuple[float, float] | None) -> str:
    if bounds is None:
        return ""
    return f"a length of {length:.4g}, where {bounds[0]:.4g} to {bounds[1]:.4g} is usual"
