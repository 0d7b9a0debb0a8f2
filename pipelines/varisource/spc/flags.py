"""Judging single parts against the limits."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from varisource.scans import Array
from varisource.spc.limits import Limits
from varisource.spc.spots import SPOT_COLUMNS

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
    local: Array  # (parts,): strength of the most unusual patch; NaN but for surfaces
    bare: Array  # (parts,): share of the whole surface with no reading; likewise
    leeway: Array  # (parts,): what the limits on `residual` and `local` are multiplied by
    failures: Array  # (parts,): why the recipe gave no vector, or ""
    extras: dict[str, Array]  # a surface's pose and spot, by column

    @classmethod
    def joined(cls, pieces: Sequence[Self]) -> Self:
        *arrays, extras = zip(*(vars(piece).values() for piece in pieces), strict=True)
        columns = {name: np.concatenate([each[name] for each in extras]) for name in extras[0]}
        values: list[Any] = [*map(np.concatenate, arrays), columns]
        return cls(*values)


def judge(scores: Scores, limits: Limits, numbers: Sequence[int], unit: str) -> pd.DataFrame:
    """Severity is the worst statistic as a multiple of its limit, each on a linear scale.

    `numbers` are those of the sources, in the order of the coordinates.
    """
    t2 = limits.t2_of(scores.coordinates)
    unscored = np.isnan(t2)
    ratios = np.stack(
        [
            np.sqrt(t2 / limits.t2),
            scores.residual / scores.leeway / limits.residual,
            scores.missing / limits.missing,
            scores.gap / limits.gap,
            scores.outside / _OUTSIDE_LIMIT,
            _length_ratio(scores.length, limits.length),
            scores.local / scores.leeway / (limits.local or np.inf),
            scores.bare / (limits.bare or np.inf),
        ]
    )
    severity = np.fmax.reduce(ratios).clip(max=_MAX_SEVERITY)
    severity[unscored] = severity[unscored].clip(min=UNSCORED_SEVERITY)

    reasons = np.full(len(t2), "", dtype=object)
    sigmas = (scores.coordinates - limits.centre) / np.sqrt(np.diag(limits.covariance))
    for part in np.flatnonzero(severity > 1).tolist():
        furthest = int(np.abs(sigmas[part]).argmax())
        causes = (
            f"unusual coordinates, most on source {numbers[furthest]} "
            f"({sigmas[part, furthest]:+.1f}σ)",
            "a shape that the sources don't explain",
            f"{scores.missing[part]:.0%} of the scan is missing",
            f"one gap hides {scores.gap[part]:.0%} of what varies",
            f"{scores.outside[part]:.0%} of its readings lie outside the baseline's range of x",
            _length_cause(scores.length[part], limits.length),
            _spot_cause(scores.extras, part, unit),
            f"{scores.bare[part]:.0%} of the surface is missing",
        )
        found = [causes[i] for i in np.argsort(-ratios[:, part]) if ratios[i, part] > 1]
        if causes[-1] in found and causes[2] in found:
            found.remove(causes[2])
        reasons[part] = "; ".join(found)
        if unscored[part]:
            cause = scores.failures[part] or reasons[part] or "its readings are out of all range"
            reasons[part] = f"not scored: {cause}"

    columns = {
        f"source_{n}": values for n, values in zip(numbers, scores.coordinates.T, strict=True)
    }
    return pd.DataFrame(
        columns
        | {"t2": t2, "residual": scores.residual, "severity": severity, "flag": severity > 1}
        | {"missing": scores.missing, "reason": reasons}
        | scores.extras
    )


def _length_ratio(lengths: Array, bounds: tuple[float, float] | None) -> Array:
    """Length has its own limits, because no coordinate can follow a curve past the grid's end."""
    if bounds is None:
        return np.zeros(len(lengths))
    low, high = bounds
    return np.asarray(np.abs(2 * lengths - low - high) / max(high - low, 1e-9 * abs(high)))


def _spot_cause(extras: dict[str, Array], part: int, unit: str) -> str:
    if not extras:
        return ""
    x, y, z, depth = (extras[name][part] for name in SPOT_COLUMNS)
    size = f"{abs(depth):.2g} {unit}".strip()
    what = f"a dent {size} deep" if depth < 0 else f"a bump {size} high"
    return f"{what} at x = {x:.3g}, y = {y:.3g}, z = {z:.3g}"


def _length_cause(length: float, bounds: tuple[float, float] | None) -> str:
    if bounds is None:
        return ""
    return f"a length of {length:.4g}, where {bounds[0]:.4g} to {bounds[1]:.4g} is usual"
