"""The most unusual patch of a surface: a dent, a bump or a hole, which is lost in the totals."""

from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from varisource.models.base import Autoencoder, Unseen, mean_square
from varisource.numerics.batching import Rows, sample_size, working_batches
from varisource.numerics.tails import upper_limit
from varisource.prepare.surfaces.recipe import SurfaceRecipe
from varisource.scans import Array
from varisource.scoring.defects import Defect, size_dent, size_hole
from varisource.scoring.evidence import NOISE_REACH, QUIET, Expected, Seen, Sight
from varisource.scoring.patches import Patches

_MOST_PARTS = 1000
_FEW_PARTS = 50
_FOLDS = 5
_ROUGH = 1.4  # times the spread of a quiet place
_TOUCHING = 0.03  # of a patch's weight
# For quiet places, and then for each other kind: the rate at which their tails are made to meet,
# and for dents and for holes, the power whose tail is about exponential. Normal noise has 2.
_RATES, _POWERS = (1e-3, 1e-4), ((2, 1), (2, 2))
_AT_RATE = 1.3  # the strength there, so that good parts are about 1
_ROUNDS = (0, 0, 1, 3, 12)  # of smoothing, to see the outline of a dent that each scale found
_MASKINGS = 3
_RIM = 0.1  # of a dent's depth
_LARGEST = 0.3  # of the samples, for a dent that the sources can be read around


@dataclass(frozen=True)
class SurfaceLocalResidual(Expected):
    """Flanks and edges have far longer tails than faces, and one limit for all would hide every
    dent on a face. So patches are sorted into kinds, and each kind has its own tail."""

    group: ClassVar[str] = "patches"
    learns_inflation: ClassVar[bool] = False  # its tails already hold most of that

    typical: Array  # (samples,): the shape that the sources change
    heights: Array  # (2, patches): what `scores` are at a strength of 1

    @classmethod
    def of_baseline(
        cls,
        recipe: SurfaceRecipe,
        autoencoder: Autoencoder,
        vectors: Rows,
        unseen: Unseen,
        usual: float,
        sight: Sight | None,
    ) -> tuple[Self, Array]:
        """Every part is scored against the others. A fit leaves a little less of the parts that it
        saw, all over, so those count too once they are scaled up to the held-out ones."""
        assert sight
        held_out, patches = len(unseen.rows), Patches.of(recipe)
        rows = unseen.rows_first(len(vectors))[: max(held_out, _MOST_PARTS)]
        some = vectors.only(rows[held_out:])[:_FEW_PARTS]
        fitted = np.median(mean_square(autoencoder.explain(some)[1])) if len(some) else 0
        scale = np.sqrt(max(np.median(unseen.errors) / fitted, 1)) if fitted else 1

        typical = autoencoder.decode(np.median(unseen.codes, axis=0)[None])[0]

        def seen(span: slice) -> Seen:
            own, residuals = vectors.only(rows[span])[:], unseen.residuals[span]
            if len(others := own[len(residuals) :]):
                residuals = np.vstack([residuals, scale * autoencoder.explain(others)[1]])
            changes = own - residuals - typical
            return Seen.of(recipe, residuals / usual, changes / usual, sight.only(rows[span]))

        count = sample_size(2 * vectors.shape[1], len(rows))
        sample = seen(slice(count))
        whole = Expected.fit(patches, sample, usual)
        kinds, fold = _kinds(patches, whole, sample), np.arange(count) % _FOLDS
        peaks = np.empty((2, _n_kinds(patches), len(rows)))
        for left in range(_FOLDS):
            rest = Expected.fit(patches, sample.only(fold != left), usual)
            # A part's own spike must not make its place count as a rough one.
            own = _peaks(patches, rest, sample.only(fold == left), _kinds(patches, rest, sample))
            peaks[:, :, np.flatnonzero(fold == left)] = own
        for piece in working_batches(len(rows) - count, vectors.shape[1]):
            span = slice(count + piece.start, min(count + piece.stop, len(rows)))
            peaks[:, :, span] = _peaks(patches, whole, seen(span), kinds)

        # Among so many kinds, some part has always drawn out its own kind's tail, and looks tame.
        strengths, fold = np.empty(len(rows)), np.arange(len(rows)) % _FOLDS
        for own in (fold == left for left in range(_FOLDS)):
            ratios = peaks[:, :, own] / _tails(peaks[:, :, ~own])[:, :, None]
            strengths[own] = _AT_RATE * ratios.max(axis=(0, 1))
        heights = np.take_along_axis(_tails(peaks), kinds, 1) / _AT_RATE
        return cls(**vars(whole), typical=typical, heights=heights.astype(np.float32)), strengths

    def measure(
        self,
        recipe: SurfaceRecipe,
        vectors: Array,
        residuals: Array,
        least: Array,
        sight: Sight | None,
    ) -> tuple[Array, Array]:
        """The spots are rough ones of the residual. `defect` tells more of a flagged part."""
        assert sight
        patches, strengths, at = Patches.of(recipe), [], []
        for rows in working_batches(*residuals.shape):
            seen = self._seen(recipe, vectors[rows], residuals[rows], sight.only(rows))
            dents, holes = self._strengths(patches, seen)
            np.abs(dents, out=dents)
            strengths.append(np.maximum(dents.max(axis=0), holes.max(axis=0)))
            at.append(patches.centres[dents.argmax(axis=0)])
        samples, parts = np.concatenate(at), np.arange(len(vectors))
        depths = patches.blurs[1][samples].multiply(np.nan_to_num(residuals)).sum(axis=1)
        on_part = (vectors - residuals)[parts, samples, None]
        places = recipe.samples[samples] + on_part * recipe.normals[samples]
        places = np.where(np.isnan(on_part), recipe.sampler.sites[recipe.used][samples], places)
        return np.concatenate(strengths).astype(float), np.column_stack([places, depths])

    def defect(
        self,
        recipe: SurfaceRecipe,
        autoencoder: Autoencoder,
        vector: Array,
        codes: Array,
        residual: Array,
        sight: Sight,
        limit: float,
    ) -> tuple[Defect, Array]:
        """Of one part that is beyond the `limit`, with its codes as the rest of it gives them.
        The sources follow a dent some of the way, and leave it looking shallow."""
        patches, seen = Patches.of(recipe), self._seen(recipe, vector[None], residual[None], sight)
        dents, holes = (each[:, 0] for each in self._strengths(patches, seen))
        patch = np.abs(dents).argmax()
        if holes.max() > limit:
            lack = patches.blurs[1] @ self.lack(seen)[:, 0]
            emptiest = patches.peak(lack, holes.argmax())
            # A deep dent loses some readings on its walls, and a hole has false ones at its rim.
            if holes.max() > abs(dents[patch]) or np.isnan(vector[emptiest]):
                return size_hole(recipe, patches.region(lack > lack[emptiest] / 2, emptiest)), codes

        rounds, masked = _ROUNDS[patches.scales[patch]], np.zeros(len(vector), bool)
        for done in range(_MASKINGS + 1):
            depths = patches.smoothed(np.nan_to_num(residual) * np.sign(dents[patch]), rounds)
            deepest = patches.peak(depths, patch)
            region = patches.region(depths > depths[deepest] / 2, deepest)
            wider = np.isin(
                np.arange(len(vector)), patches.region(depths > _RIM * depths[deepest], deepest)
            )
            wider = patches.smoothed(wider) > 0
            if done == _MASKINGS or not 1.2 * masked.sum() < wider.sum() < _LARGEST * len(vector):
                break
            if np.isnan(rest := np.where(wider, np.nan, vector)).all():
                break
            masked, codes = wider, autoencoder.encode(rest[None])[0]
            residual = vector - autoencoder.decode(codes[None])[0]
        noise = self.unit * self.noise / np.sqrt(seen.coverage[:, 0].clip(min=0.01))
        return size_dent(recipe, region, residual, noise), codes

    def _seen(self, recipe: SurfaceRecipe, vectors: Array, residuals: Array, sight: Sight) -> Seen:
        changes = vectors - residuals - self.typical
        return Seen.of(recipe, residuals / self.unit, changes / self.unit, sight)

    def _strengths(self, patches: Patches, seen: Seen) -> tuple[Array, Array]:
        dents, holes = self.scores(patches, seen)
        return dents / self.heights[0, :, None], holes / self.heights[1, :, None]


def _tails(peaks: Array) -> Array:
    """(2, kinds), of `peaks` (2, kinds, parts). No place is held tighter than a quiet one."""
    limits = np.empty(peaks.shape[:2])
    for evidence, kind in np.ndindex(limits.shape):
        power, rate = _POWERS[evidence][kind > 0], _RATES[kind > 0]
        limits[evidence, kind] = upper_limit(peaks[evidence, kind] ** power, rate) ** (1 / power)
    return np.asarray(np.maximum(limits, limits[:, :1].clip(min=NOISE_REACH)))


def _n_kinds(patches: Patches) -> int:
    return 1 + 2 * len(patches.blurs)


def _kinds(patches: Patches, expected: Expected, seen: Seen) -> Array:
    """(2, patches), for dents and for holes: 0 if quiet, and then by scale, rough or at the rim."""
    noise, shadows = expected.noise, expected.spreads[1, patches.scales == 2]
    noisy = np.hypot(noise, seen.misfits.max(axis=1) / 2) > _ROUGH * np.quantile(noise, QUIET)
    shaded = shadows > _ROUGH * np.median(shadows)
    touched = patches.averages(np.column_stack([patches.on_edge, noisy, shaded]).astype(np.float32))
    at_rim, rough = np.split(touched.T > _TOUCHING, [1])
    return np.asarray((at_rim | rough) * (1 + 2 * patches.scales + at_rim))


def _peaks(patches: Patches, expected: Expected, seen: Seen, kinds: Array) -> Array:
    """(2, kinds, parts): the highest score among the patches of each kind."""
    dents, holes = expected.scores(patches, seen)
    return np.array(
        [
            [scores[own == kind].max(axis=0, initial=0) for kind in range(_n_kinds(patches))]
            for scores, own in zip((np.abs(dents), holes), kinds, strict=True)
        ]
    )
