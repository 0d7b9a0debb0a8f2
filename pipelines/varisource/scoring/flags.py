"""Judging single parts against the limits."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from varisource.calibration.limits import Limits
from varisource.prepare.prepared import POSE_COLUMNS
from varisource.scans import Array
from varisource.scoring import linear_projection
from varisource.scoring.local_on_surfaces import SPOT_COLUMNS
from varisource.scoring.scores import Scores
from varisource.sources.readouts import dent_or_bump

UNSCORED_SEVERITY = 10.0
UNUSUAL_COORDINATES = "unusual coordinates"
_OUTSIDE_LIMIT = 0.2
_MAX_SEVERITY = 1e12


def judge(scores: Scores, limits: Limits, numbers: Sequence[int], unit: str) -> pd.DataFrame:
    """Severity is the worst statistic as a multiple of its limit, each on a linear scale.

    `numbers` are those of the sources, in the order of the coordinates.
    """
    t2 = limits.t2_of(scores.coordinates)
    unscored = np.isnan(t2)
    allowing = limits.t2_of(scores.coordinates, scores.blur) if scores.missing.any() else t2
    ratios = np.stack(
        [
            np.sqrt(allowing / limits.t2),
            scores.adjusted / limits.residual,
            scores.missing / limits.missing,
            scores.gap / limits.gap,
            scores.outside / _OUTSIDE_LIMIT,
            _length_ratio(scores.length, limits.length),
            scores.strays[:, 0] / (limits.strays or np.inf),
            scores.local / (limits.local or np.inf),
            linear_projection.beyond(scores.straight, limits.straight),
            scores.bare / (limits.bare or np.inf),
        ]
    )
    severity = np.fmax.reduce(ratios).clip(max=_MAX_SEVERITY)
    severity[unscored] = severity[unscored].clip(min=UNSCORED_SEVERITY)

    reasons = np.full(len(t2), "", dtype=object)
    flagged = np.flatnonzero(severity > 1)
    offsets = (scores.coordinates[flagged] - limits.centre) / np.sqrt(np.diag(limits.covariance))
    for part, sigmas in zip(flagged.tolist(), offsets, strict=True):
        furthest = int(np.abs(sigmas).argmax())
        causes = (
            coordinates_cause(numbers[furthest], sigmas[furthest]),
            "a shape that the sources don't explain",
            f"{scores.missing[part]:.0%} of the scan is missing",
            f"one gap hides {scores.gap[part]:.0%} of what varies",
            f"{scores.outside[part]:.0%} of its readings lie outside the baseline's range of x",
            _length_cause(scores.length[part], limits.length),
            f"stray readings unlike the baseline's: {_spot_cause(scores.strays[part, 1:], unit)}",
            _spot_cause(scores.spots[part], unit),
            "a shape far outside the baseline's range",
            f"{scores.bare[part]:.0%} of the surface is missing",
        )
        found = [causes[i] for i in np.argsort(-ratios[:, part]) if ratios[i, part] > 1]
        if causes[-1] in found and causes[2] in found:
            found.remove(causes[2])
        if causes[-2] in found and causes[0] in found:
            found.remove(causes[-2])
        reasons[part] = "; ".join(found)
        if unscored[part]:
            cause = scores.failures[part] or reasons[part] or "its readings are out of all range"
            reasons[part] = f"not scored: {cause}"

    columns = {
        f"source_{n}": values for n, values in zip(numbers, scores.coordinates.T, strict=True)
    }
    extras = {}
    if scores.poses.shape[1]:
        values = [*scores.poses.T, *scores.spots.T]
        extras = dict(zip(POSE_COLUMNS + SPOT_COLUMNS, values, strict=True))
    return pd.DataFrame(
        columns
        | {"t2": t2, "residual": scores.residual, "severity": severity, "flag": severity > 1}
        | {"missing": scores.missing, "local": scores.local, "reason": reasons}
        | extras
    )


def coordinates_cause(source: int, sigmas: float) -> str:
    return f"{UNUSUAL_COORDINATES}, most on source {source} ({sigmas:+.1f}σ)"


def _length_ratio(lengths: Array, bounds: tuple[float, float] | None) -> Array:
    """Length has its own limits, because no coordinate can follow a curve past the grid's end."""
    if bounds is None:
        return np.zeros(len(lengths))
    low, high = bounds
    return np.asarray(np.abs(2 * lengths - low - high) / max(high - low, 1e-9 * abs(high)))


def _spot_cause(spot: Array, unit: str) -> str:
    *place, depth = spot.tolist()
    what = dent_or_bump(depth, f"{abs(depth):.2g} {unit}".strip())
    return f"{what} at " + ", ".join(
        f"{axis} = {at:.3g}" if abs(at) < 100 else f"{axis} = {at:.0f}"
        for axis, at in zip("xyz", place, strict=False)
    )


def _length_cause(length: float, bounds: tuple[float, float] | None) -> str:
    if bounds is None:
        return ""
    return f"a length of {length:.4g}, where {bounds[0]:.4g} to {bounds[1]:.4g} is usual"
