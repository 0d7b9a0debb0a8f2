"""How far each place of a surface is from good parts seen the same way: in its residual, and in
the readings that it lacks. Arrays are (samples or patches, parts), as float32."""

from dataclasses import dataclass, fields, replace
from typing import Self

import numpy as np

from varisource.numerics.batching import Rows, Vectors
from varisource.prepare.surfaces.recipe import SurfaceRecipe
from varisource.scans import Array
from varisource.scoring.patches import Patches

NOISE_REACH = 5.0  # in spreads: about the highest patch of normal noise, on a rare part
QUIET = 0.25  # the quantile of the samples' noise that a plain face has
_PRIOR_PARTS = 10
_ANGLES = 20  # bins of the cosine of the angle of view
_PRIOR_READINGS = 50  # of each of those
_TERMS = np.array(np.triu_indices(4))  # pairs of 1, x, y and z
_RIDGE = 0.01  # so that a view that hardly varies explains nothing
_LARGEST = 1e15  # of a residual over the usual one, so that float32 holds its square
_MISFIT = 1.3  # times the sharp part of a change that the sources make
_NOISIER = 1.05  # than usual, which a part may seem by chance
_DIFFUSE = 4  # times the upper quartile of a part's lack of readings: what chance can gather
_FEWEST_LOST = 5  # readings, for a hole in one sample
_LEAST_LACK = np.array([0.6, 1.0, 0.45, 0.27, 0.16])  # by scale, with one reading to a sample
_LEAST_CHANCE = 0.6  # of that, with many: chance evens out, but a few of them count for little
_FEW = 2000  # samples, for a part's quantiles


@dataclass(frozen=True)
class Sight:
    """How the sensor saw some surfaces."""

    viewpoints: Array  # (parts, 3)
    coverage: Vectors  # (parts, samples)

    @classmethod
    def of(cls, viewpoints: Array | None, coverage: Vectors | None) -> Self | None:
        return None if viewpoints is None or coverage is None else cls(viewpoints, coverage)

    def only(self, rows: Array | slice) -> "Sight":
        whole = self.coverage
        return Sight(
            self.viewpoints[rows], whole.only(rows) if isinstance(whole, Rows) else whole[rows]
        )


@dataclass(frozen=True)
class Seen:
    """Some parts, laid out for `Expected`."""

    residuals: Array  # in usual ones, times the root of the coverage; 0 with no reading
    misfits: Array  # what the decoder may be off by where it has moved an edge, in usual residuals
    coverage: Array
    angles: Array  # the bin of each angle of view
    terms: Array  # (terms, parts): a quadratic in the direction of the sensor

    @classmethod
    def of(cls, recipe: SurfaceRecipe, residuals: Array, changes: Array, sight: Sight) -> Self:
        """`residuals`, and the model's `changes` from the typical shape, are (parts, samples) in
        usual residuals."""
        coverage, patches = sight.coverage[:].T.astype(np.float32, order="C"), Patches.of(recipe)
        left, changes = (
            np.nan_to_num(each.T.clip(-_LARGEST, _LARGEST).astype(np.float32, order="C"), False)
            for each in (residuals, changes)
        )
        misfits = _MISFIT * patches.smoothed(np.abs(changes - patches.smoothed(changes)))
        cosines = recipe.view_cosines(sight.viewpoints).T
        angles = (cosines * _ANGLES).clip(0, _ANGLES - 1).astype(np.uint8, order="C")
        toward = (sight.viewpoints - recipe.samples.mean(axis=0)).T
        toward = np.vstack([np.ones(len(residuals)), toward / np.linalg.norm(toward, axis=0)])
        terms = toward[_TERMS].prod(axis=0).astype(np.float32)
        return cls(left * np.sqrt(coverage), misfits, coverage, angles, terms)

    def only(self, parts: Array) -> Self:
        return type(self)(*(values.compress(parts, axis=1) for values in vars(self).values()))


@dataclass(frozen=True)
class Expected:
    """What good parts show at each place, from each view."""

    unit: Array  # (): a usual residual
    noise: Array  # (samples,): of `Seen.residuals`
    noise_by_angle: Array  # (angles,): a factor on that
    grain: Array  # (): the usual difference of a residual from its neighbours', over the noise
    coverage_by_angle: Array  # (angles,)
    coverage_by_view: Array  # (samples, terms): what each place has beyond that, as in a shadow
    spreads: Array  # (2, patches): of the averaged residuals, and of the lack of readings

    @classmethod
    def fit(cls, patches: Patches, seen: Seen, unit: float) -> Self:
        squares, valid = np.square(seen.residuals), seen.coverage > 0
        variances = _variances(squares, valid.sum(axis=1))[:, None]
        by_angle = _by_angle(seen.angles[valid], (squares / variances)[valid])
        squares /= by_angle[seen.angles]
        plain = _variances(squares, valid.sum(axis=1))
        # Where the decoder is better than is allowed for, a place is still no quieter than a face.
        variances = _variances(squares / (1 + np.square(seen.misfits) / variances), valid.sum(1))
        variances = variances.clip(min=np.minimum(plain, np.quantile(plain, QUIET)))
        noise = np.sqrt(_pooled(patches, variances, valid.sum(axis=1) + _PRIOR_PARTS))

        covered = _by_angle(seen.angles.ravel(), seen.coverage.ravel())
        terms, beyond = seen.terms.astype(float), seen.coverage - covered[seen.angles]
        ridge = np.diag(_RIDGE * (np.arange(len(terms)) > 0))
        by_view = beyond @ np.linalg.solve(terms @ terms.T + ridge, terms).T.astype(np.float32)

        blank = cls(
            np.array(unit), noise, np.sqrt(by_angle), np.array(1.0), covered, by_view, noise
        )
        grain = np.median(_grain(patches, blank._standardised(seen)))
        blank = replace(blank, grain=np.array(max(grain, 1e-3)))
        spreads = []
        for averages in blank._averages(patches, seen):
            own = np.split(averages, np.flatnonzero(np.diff(patches.scales)) + 1)
            each = [_variances(np.square(scale), scale.shape[1]) for scale in own]
            count = np.array(valid.shape[1] + _PRIOR_PARTS)
            each = [_pooled(patches, v, count) if len(v) == len(noise) else v for v in each]
            spreads.append(np.sqrt(np.concatenate(each)))
        # Good parts may never have lost a reading, and yet a few are no hole.
        least = _LEAST_LACK * max(blank._face_on**-0.5, _LEAST_CHANCE)
        least[:2] = np.maximum(least[:2], _FEWEST_LOST / blank._face_on)
        spreads[1] = np.maximum(spreads[1], least[patches.scales] / NOISE_REACH)
        return replace(blank, spreads=np.array(spreads, np.float32))

    def fits(self, patches: Patches) -> bool:
        """Whether its arrays are for these patches."""
        count, angles = len(patches.places), (_ANGLES,)
        shapes = [
            (),
            (count,),
            angles,
            (),
            angles,
            (count, _TERMS.shape[1]),
            (2, len(patches.scales)),
        ]
        return [getattr(self, each.name).shape for each in fields(Expected)] == shapes

    def scores(self, patches: Patches, seen: Seen) -> tuple[Array, Array]:
        """(patches, parts) each: the signed residual and the lack of readings, in spreads."""
        residuals, lack = self._averages(patches, seen)
        # Dropouts all over a scan gather here and there by chance, and those are no holes.
        lack -= _DIFFUSE * np.quantile(_few(lack[patches.scales == 2]), 0.75, axis=0).clip(min=0)
        return residuals / self.spreads[0, :, None], lack / self.spreads[1, :, None]

    def lack(self, seen: Seen) -> Array:
        """(samples, parts): as a share of what a place has face on. A scan from further away has
        fewer readings everywhere, and lacks none."""
        expected = self.coverage_by_angle[seen.angles] + self.coverage_by_view @ seen.terms
        usual = self._face_on
        ratios = _few(seen.coverage) / _few(expected).clip(min=0.1 * usual)
        density = np.median(ratios, axis=0).clip(0.5, 2)
        return np.asarray((expected - seen.coverage / density) / usual, np.float32)

    @property
    def _face_on(self) -> float:
        return float(np.median(self.coverage_by_angle[-_ANGLES // 4 :]))

    def _averages(self, patches: Patches, seen: Seen) -> tuple[Array, Array]:
        residuals = self._standardised(seen)
        # A scan that is noisier all over has no dent for that.
        residuals /= (_grain(patches, residuals) / float(self.grain * _NOISIER)).clip(min=1)
        return patches.averages(residuals), patches.averages(self.lack(seen))

    def _standardised(self, seen: Seen) -> Array:
        spreads = np.sqrt(np.square(self.noise[:, None]) + np.square(seen.misfits))
        return np.asarray(seen.residuals / (spreads * self.noise_by_angle[seen.angles]))


def _few(values: Array) -> Array:
    return values[:: len(values) // _FEW + 1]


def _grain(patches: Patches, residuals: Array) -> Array:
    return np.asarray(
        np.quantile(np.abs(_few(residuals - patches.smoothed(residuals))), 0.75, axis=0), np.float32
    )


def _variances(squares: Array, counts: Array | int) -> Array:
    """(places,). Few parts tell little about one place."""
    sums = squares.sum(axis=1, dtype=np.float64)
    usual = max(float(np.median(sums / np.maximum(counts, 1))), 1e-4)
    return np.asarray((sums + _PRIOR_PARTS * usual) / (counts + _PRIOR_PARTS), np.float32)


def _pooled(patches: Patches, variances: Array, counts: Array) -> Array:
    """(samples,): drawn to their neighbours', as far as they differ from those only by chance."""
    own, chance = np.log(variances), 2 / counts
    nearby = patches.smoothed(own, 4)
    real = (patches.smoothed(np.square(own - nearby), 4) - chance).clip(min=0)
    return np.asarray(np.exp(nearby + (own - nearby) * real / (real + chance)), np.float32)


def _by_angle(angles: Array, values: Array) -> Array:
    """(angles,) means. An angle that was hardly seen takes after those beside it."""
    sums, counts = (np.bincount(angles, each, _ANGLES) for each in (values, None))
    known = np.flatnonzero(counts >= min(_PRIOR_READINGS, counts.max()))
    means = np.interp(np.arange(_ANGLES), known, sums[known] / counts[known].clip(min=1))
    return np.asarray(means.clip(min=1e-2 * means.max() + 1e-6), np.float32)
