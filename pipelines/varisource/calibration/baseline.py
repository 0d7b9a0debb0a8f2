"""Choosing the parts that a model may learn from, and refusing a baseline that can't give one."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import mode
from typing import Any

import numpy as np
import pandas as pd
from pydantic import BaseModel, ConfigDict
from scipy.sparse import csr_array

from varisource.calibration.screening import SKETCH_FEATURES, gross_outliers
from varisource.errors import FitError
from varisource.numerics.batching import Rows, per_part, point_variances, sample_size
from varisource.ordering import time_order
from varisource.prepare.channels.recipe import ChannelRecipe
from varisource.prepare.inputs import Parts
from varisource.prepare.recipe import PreparedBaseline, Recipe
from varisource.prepare.surfaces.recipe import SurfaceRecipe
from varisource.progress import Progress
from varisource.scans import LARGEST_READING, Array
from varisource.scoring.channels import lost_channels
from varisource.scoring.evidence import Sight
from varisource.scoring.scorer import missing_share

MIN_PARTS = 30
_SPARE_PARTS = 3
_FEW_RESCANS = 0.2


class LeftOut(BaseModel):
    model_config = ConfigDict(frozen=True)

    row: int
    part_id: str | None
    reason: str


@dataclass(frozen=True)
class Baseline:
    vectors: Rows  # (parts, features), in random order
    left_out: list[LeftOut]
    bare: Array | None  # (parts,), for surfaces
    strays: Array | None  # (parts, 5), likewise
    rows: Array  # (parts,): where each stood among the parts given
    unscorable: int  # how many of those left out would have got no coordinates
    ids_name_parts: bool
    viewpoints: Array | None = None  # (parts, 3), for surfaces
    coverage: Rows | None = None  # (parts, features), likewise
    poses: Array | None = None  # (parts, 6), likewise

    @property
    def sight(self) -> Sight | None:
        return Sight.of(self.viewpoints, self.coverage)

    def only(self, chosen: Array) -> "Baseline":
        vectors, rows = self.vectors.only(chosen), self.rows[chosen]
        return replace(self, vectors=vectors, rows=rows, **_of_surfaces(self, chosen))


def _of_surfaces(whole: Baseline | PreparedBaseline, chosen: Array) -> dict[str, Any]:
    """The chosen rows of what only surfaces have."""
    tables = {name: getattr(whole, name) for name in ("bare", "strays", "viewpoints", "poses")}
    own = {name: None if table is None else table[chosen] for name, table in tables.items()}
    return own | {"coverage": whole.coverage and whole.coverage.only(chosen)}


def require_parts(count: int, left_out: Sequence[str] = ()) -> None:
    """`left_out` holds the reason for each part that is."""
    # A baseline of just enough parts is not refused for an odd one or two among them.
    if count + min(len(left_out), _SPARE_PARTS) < MIN_PARTS:
        after = f" after leaving out {len(left_out)} unusable ones" if left_out else ""
        mostly = f" Most often: {mode(left_out)}." if left_out else ""
        raise FitError(
            f"Too few parts: {count}{after}. A baseline needs at least {MIN_PARTS}.{mostly}"
        )


def choose_baseline(
    parts: Parts, recipe: Recipe, rng: np.random.Generator, progress: Progress
) -> Baseline:
    reasons: dict[int, str] = {}
    ids: dict[int, str | None] = {}
    rows = time_order(parts)
    if isinstance(parts, list):
        ids = {row: scan.part_id for row, scan in enumerate(parts)}
        reasons = {row: "another layout" for row, scan in enumerate(parts) if recipe.mismatch(scan)}
        rows = rows[~np.isin(rows, list(reasons))]
        parts = [parts[row] for row in rows]
    gathered = recipe.prepare_baseline(parts, progress)
    vectors, failures = gathered.vectors, gathered.failures

    def leave_out(unfit: Array, reason: str) -> None:
        nonlocal vectors
        reasons.update({rows[n]: failures.get(n, reason) for n in vectors.order[unfit]})
        vectors = vectors.only(~unfit)
        require_parts(len(vectors), list(reasons.values()))

    leave_out(per_part(missing_share, vectors) == 1, "no readings")
    largest = per_part(lambda some: np.fmax.reduce(np.abs(some), axis=1), vectors)
    leave_out(largest > LARGEST_READING, "readings out of all range")
    sparse = too_sparse(per_part(missing_share, vectors))
    if isinstance(recipe, ChannelRecipe):
        lost = lost_channels(recipe, vectors[:])
        named = {vectors.order[n]: lost[n] for n in np.flatnonzero(sparse) if lost[n]}
        failures = {**named, **failures}
    leave_out(sparse, "too much of the scan is missing")
    unscorable = len(reasons)
    _require_variation(vectors)
    # A copy in another fold would make a part look predictable, and the limits far too tight.
    digests = per_part(_digests, vectors)
    leave_out(pd.Series(digests).duplicated().to_numpy(), "the same readings as an earlier part")
    complete = _sketch(vectors, rng) if recipe.is_wide else _bridge_gaps(vectors[:])
    rescans = _rescans([ids.get(row) for row in rows[vectors.order].tolist()], complete)
    if rescans is not None and rescans.any():
        leave_out(rescans, "a rescan of an earlier part")
        complete = complete[~rescans]
    leave_out(gross_outliers(complete, rng), "a gross outlier")
    left_out = [
        LeftOut(row=row, part_id=ids.get(row), reason=reasons[row]) for row in sorted(reasons)
    ]
    vectors = vectors.only(rng.permutation(len(vectors)))
    return Baseline(
        vectors,
        left_out,
        rows=rows[vectors.order],
        unscorable=unscorable,
        ids_name_parts=rescans is not None,
        **_of_surfaces(gathered, vectors.order),
    )


def without_pose(recipe: Recipe, baseline: Baseline) -> tuple[Recipe, Baseline]:
    """The last step of a surface's recipe is learnt from all the parts that were chosen."""
    poses, viewpoints = baseline.poses, baseline.viewpoints
    if not isinstance(recipe, SurfaceRecipe) or poses is None or viewpoints is None:
        return recipe, baseline
    recipe, vectors = recipe.without_pose(baseline.vectors, poses, viewpoints)
    return recipe, replace(baseline, vectors=vectors)


def fully_seen(guessed: Array) -> Array:
    """(parts,) bool: those that the sources' statistics are taken from, which have no coordinate
    that is `guessed` (parts, sources). Where too few are left, guesses are all there is."""
    seen = ~guessed.any(axis=1)
    return np.asarray(seen | (seen.sum() < MIN_PARTS))


def too_sparse(missing: Array) -> Array:
    """(parts,) bool: those with far more of the scan `missing` than the others."""
    usual, high = np.quantile(missing, [0.5, 0.9])
    return np.asarray(missing > min(0.25 + 2 * high, (1 + usual) / 2))


def _rescans(ids: list[str | None], vectors: Array) -> Array | None:
    """(parts,) bool, or None if many scans share an id and are no more alike for that."""
    codes = pd.factorize(np.array(ids, dtype=object))[0]
    again = (codes >= 0) & pd.Series(codes).duplicated().to_numpy()
    if again.mean() > _FEW_RESCANS:
        first = pd.DataFrame(vectors).groupby(codes).transform("first").to_numpy()
        if np.square(vectors - first)[again].mean() > vectors.var(axis=0).mean():
            return None
    return np.asarray(again)


def _digests(vectors: Array) -> Array:
    return np.array([hashlib.sha256(row.tobytes()).hexdigest() for row in vectors])


def _require_variation(vectors: Rows) -> None:
    largest = np.nanmax(np.abs(vectors[:1]))
    if np.sqrt(point_variances(vectors).max()) <= 1e-12 * largest:
        raise FitError(
            "The parts are all the same, so there is no variation to learn. "
            "Check that the scanner was measuring."
        )


def _sketch(vectors: Rows, rng: np.random.Generator) -> Array:
    """A few random sums of each part's offsets from the median shape, with none at a dropout."""
    n_features = vectors.shape[1]
    sample = vectors.only(rng.permutation(len(vectors)))[: sample_size(n_features, 200)]
    typical = pd.DataFrame(sample).median().fillna(0).to_numpy()
    places = rng.integers(SKETCH_FEATURES, size=n_features), np.arange(n_features)
    sums = csr_array((rng.choice([-1.0, 1.0], n_features), places), (SKETCH_FEATURES, n_features))
    return per_part(lambda some: np.nan_to_num(some - typical, copy=False) @ sums.T, vectors)


def _bridge_gaps(vectors: Array) -> Array:
    """Fill dropouts roughly: by the median shape, plus the part's offset from it on each side."""
    if not np.isnan(vectors).any():
        return vectors
    typical = pd.DataFrame(vectors).median().fillna(0).to_numpy()
    offsets = pd.DataFrame((vectors - typical).T).interpolate(limit_direction="both")
    return np.asarray(typical + offsets.to_numpy().T)
