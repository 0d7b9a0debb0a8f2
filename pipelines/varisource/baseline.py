"""Choosing the parts that a model may learn from, and refusing a baseline that can't give one."""

import hashlib
from dataclasses import dataclass

import numpy as np
import pandas as pd

from varisource.errors import FitError
from varisource.prepare.inputs import Parts
from varisource.prepare.recipe import Recipe
from varisource.scans import LARGEST_READING, Array
from varisource.screening import gross_outliers
from varisource.sources.summary import LeftOut

MIN_PARTS = 30
_SPARE_PARTS = 3


@dataclass(frozen=True)
class Baseline:
    vectors: Array  # (parts, features), in random order
    left_out: list[LeftOut]


def require_parts(count: int, left_out: int = 0) -> None:
    # A baseline of just enough parts is not refused for an odd one or two among them.
    if count + min(left_out, _SPARE_PARTS) < MIN_PARTS:
        after = f" after leaving out {left_out} unusable ones" if left_out else ""
        raise FitError(f"Too few parts: {count}{after}. A baseline needs at least {MIN_PARTS}.")


def choose_baseline(parts: Parts, recipe: Recipe, rng: np.random.Generator) -> Baseline:
    reasons: dict[int, str] = {}
    ids: dict[int, str | None] = {}
    rows = np.arange(len(parts))
    if isinstance(parts, list):
        ids = {row: scan.part_id for row, scan in enumerate(parts)}
        reasons = {row: "another layout" for row, scan in enumerate(parts) if recipe.mismatch(scan)}
        rows = np.setdiff1d(rows, list(reasons))
        parts = [parts[row] for row in rows]
    vectors = recipe.prepare(parts).vectors

    def leave_out(unfit: Array, reason: str) -> None:
        nonlocal rows, vectors
        if unfit.any():
            reasons.update(dict.fromkeys(rows[unfit].tolist(), reason))
            rows, vectors = rows[~unfit], vectors[~unfit]
        require_parts(len(rows), len(reasons))

    leave_out(np.isfinite(vectors).sum(axis=1) == 0, "no readings")
    leave_out(np.nanmax(np.abs(vectors), axis=1) > LARGEST_READING, "readings out of all range")
    missing = np.isnan(vectors).mean(axis=1)
    usual, high = np.quantile(missing, [0.5, 0.9])
    leave_out(missing > min(0.25 + 2 * high, (1 + usual) / 2), "too much of the scan is missing")
    _require_variation(vectors)
    # A copy in another fold would make a part look predictable, and the limits far too tight.
    copies = pd.Series([hashlib.blake2b(row.tobytes()).digest() for row in vectors]).duplicated()
    leave_out(copies.to_numpy(), "the same readings as an earlier part")
    leave_out(gross_outliers(_bridge_gaps(vectors), rng), "a gross outlier")
    left_out = [
        LeftOut(row=row, part_id=ids.get(row), reason=reasons[row]) for row in sorted(reasons)
    ]
    return Baseline(vectors[rng.permutation(len(vectors))], left_out)


def _require_variation(vectors: Array) -> None:
    highest, lowest = np.fmax.reduce(vectors), np.fmin.reduce(vectors)
    if np.nanmax(highest - lowest) <= 1e-12 * np.nanmax(np.abs(highest)):
        raise FitError(
            "The parts are all the same, so there is no variation to learn. "
            "Check that the scanner was measuring."
        )


def _bridge_gaps(vectors: Array) -> Array:
    """Fill dropouts roughly: by the median shape, plus the part's offset from it on each side."""
    if not np.isnan(vectors).any():
        return vectors
    typical = pd.DataFrame(vectors).median().fillna(0).to_numpy()
    offsets = pd.DataFrame((vectors - typical).T).interpolate(limit_direction="both")
    return np.asarray(typical + offsets.to_numpy().T)
