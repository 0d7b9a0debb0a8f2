"""From parts to the statistics that they are judged on."""

from dataclasses import dataclass

import numpy as np

from varisource.baseline import missing_share
from varisource.errors import ScanMismatchError
from varisource.models.base import Autoencoder, mean_square
from varisource.prepare import kinds
from varisource.prepare.inputs import Parts
from varisource.prepare.prepared import POSE_COLUMNS, Prepared
from varisource.prepare.surfaces.recipe import SurfaceRecipe
from varisource.progress import Progress
from varisource.rows import batches
from varisource.scans import LARGEST_READING, Array
from varisource.sources.gauge import Gauge
from varisource.spc.flags import Scores
from varisource.spc.gaps import largest_gap
from varisource.spc.spots import SPOT_COLUMNS, Spots

_SURFACES_AT_ONCE = 32


def hidden_share(recipe: kinds.AnyRecipe, weights: Array, vectors: Array) -> Array:
    """(parts,): what the largest gap hides. On a surface, all the holes count as one."""
    if isinstance(recipe, SurfaceRecipe):
        return np.asarray(np.isnan(vectors) @ weights)
    return largest_gap(vectors, weights)


@dataclass(frozen=True)
class Scoring:
    recipe: kinds.AnyRecipe
    autoencoder: Autoencoder
    gauge: Gauge
    point_weights: Array
    spots: Spots | None
    most_missing: float  # beyond this share, a part gets no coordinates

    def score(self, parts: Parts, progress: Progress) -> Scores:
        if not kinds.is_wide(self.recipe):
            return self._score(self.recipe.prepare(parts))  # type: ignore[arg-type]
        self._check_kind(parts)
        pieces = batches(len(parts), kinds.n_points(self.recipe), _SURFACES_AT_ONCE)
        scores = []
        for done, rows in enumerate(pieces or [slice(0)]):
            progress(done / max(len(pieces), 1), "Scoring")
            scores.append(self._score(self.recipe.prepare(parts[rows])))  # type: ignore[arg-type]
        return Scores.joined(scores)

    def _check_kind(self, parts: Parts) -> None:
        if isinstance(parts, list):
            for row, scan in enumerate(parts):
                if cause := self.recipe.mismatch(scan):
                    raise ScanMismatchError(f"Part {scan.part_id or row + 1} {cause}.")
        elif isinstance(self.recipe, SurfaceRecipe):
            raise ScanMismatchError("The model is of surfaces. Give it the scans of `read(path)`.")

    def _score(self, prepared: Prepared) -> Scores:
        vectors = np.asarray(prepared.vectors, dtype=np.float64)
        count = len(vectors)
        codes = np.full((count, len(self.gauge.order)), np.nan)
        (errors, local), (missing, gap) = np.full((2, count), np.nan), np.zeros((2, count))
        spots = np.full((count, len(SPOT_COLUMNS)), np.nan)
        for batch in batches(*vectors.shape):
            block, rows = vectors[batch], np.arange(count)[batch]
            # One pass finds both the parts with dropouts and those with absurd readings.
            if not (np.einsum("nm,nm->n", block, block) < LARGEST_READING**2).all():
                missing[batch] = missing_share(block)
                gap[batch] = hidden_share(self.recipe, self.point_weights, block)
                fit_to_score = missing[batch] <= self.most_missing
                fit_to_score &= ~(np.abs(block) > LARGEST_READING).any(axis=1)
                block, rows = block[fit_to_score], rows[fit_to_score]
            if not len(rows):
                continue
            if self.spots and isinstance(self.recipe, SurfaceRecipe):
                codes[rows] = self.autoencoder.encode(block)
                residuals = block - self.autoencoder.decode(codes[rows])
                errors[rows] = mean_square(residuals)
                local[rows], at, depths = self.spots.find(residuals)
                on_part = (block - residuals)[np.arange(len(at)), at][:, None]
                places = self.recipe.samples[at] + np.nan_to_num(on_part) * self.recipe.normals[at]
                spots[rows] = np.column_stack([places, depths])
            else:
                codes[rows], errors[rows] = self.autoencoder.explain(block)
        extras = {}
        if prepared.poses is not None:
            extras = dict(
                zip(POSE_COLUMNS + SPOT_COLUMNS, [*prepared.poses.T, *spots.T], strict=True)
            )
        failures = np.full(count, "", dtype=object)
        failures[list(prepared.failures)] = list(prepared.failures.values())
        coordinates, lengths = self.gauge.coordinates(codes), kinds.lengths(self.recipe, vectors)
        return Scores(
            coordinates,
            np.sqrt(errors),
            missing,
            gap,
            prepared.outside,
            lengths,
            local,
            np.full(count, np.nan) if prepared.bare is None else prepared.bare,
            self.autoencoder.leeway(np.nan_to_num(codes)),
            failures,
            extras,
        )
