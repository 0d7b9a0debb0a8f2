"""From parts to the statistics that they are judged on."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from varisource.errors import ScanMismatchError
from varisource.models.base import Autoencoder
from varisource.numerics.batching import Vectors, batches, point_variances
from varisource.prepare.channels.recipe import ChannelRecipe
from varisource.prepare.inputs import Parts
from varisource.prepare.recipe import Prepared, Recipe
from varisource.prepare.surfaces.recipe import SurfaceRecipe
from varisource.progress import Progress, silent
from varisource.scans import LARGEST_READING, Array
from varisource.scoring.channels import channel_means, culprits
from varisource.scoring.evidence import Sight
from varisource.scoring.linear_projection import project
from varisource.scoring.local_on_surfaces import SurfaceLocalResidual
from varisource.scoring.standardisation import ResidualStandardisation
from varisource.scoring.statistics import Scores
from varisource.sources.arc_length import ArcLengthScale

_WIDE_PARTS_AT_ONCE = 32
_MASKINGS = 3
_RIM = 0.05  # of a mark's depth
_ABOVE_NOISE = 2.0  # standard deviations
_LARGEST_MARK = 0.3  # of the points


def missing_share(vectors: Array) -> Array:
    return np.asarray(np.isnan(vectors).mean(axis=1))


def point_weights(vectors: Vectors) -> Array:
    """(features,): each point's share of the variation among the parts."""
    variances = point_variances(vectors)
    return np.asarray(variances / max(variances.sum(), 1e-300))


def _is_complete(vectors: Array) -> bool:
    """One pass rules out both dropouts and absurd readings."""
    return bool((np.einsum("nm,nm->n", vectors, vectors) < LARGEST_READING**2).all())


@dataclass(frozen=True)
class Scoring:
    recipe: Recipe
    autoencoder: Autoencoder
    scale: ArcLengthScale
    point_weights: Array
    standardisation: ResidualStandardisation
    directions: Array  # (features, sources or 0), for the linear projections
    most_missing: float = 1  # beyond this share, a part gets no coordinates
    worth_locating: float = 1  # the least strength of a dent whose place is wanted

    def score(self, parts: Parts, progress: Progress) -> Scores:
        scores = [self.score_prepared(each) for each in self._prepared(parts, progress)]
        return Scores.joined(scores) if scores[1:] else scores[0]

    def coordinates(self, parts: Parts) -> Array:
        """Those of `score`, without the work of judging the parts."""
        found = []
        for prepared in self._prepared(parts, silent):
            codes = np.full((len(prepared.vectors), len(self.scale.order)), np.nan)
            for batch in batches(*prepared.vectors.shape):
                block = np.asarray(prepared.vectors[batch], np.float64)
                rows = batch.start + np.arange(len(block))
                if not _is_complete(block):
                    scorable = self._scorable(block)
                    block, rows = block[scorable], rows[scorable]
                if len(rows):
                    codes[rows] = self.autoencoder.encode(block)
            found.append(self.scale.coordinates(codes))
        return np.vstack(found)

    def _prepared(self, parts: Parts, progress: Progress) -> Iterator[Prepared]:
        if not self.recipe.is_wide:
            yield self.recipe.prepare(parts)
            return
        # The recipe would refuse a part only when its batch came, and by its row in that batch.
        for row, scan in enumerate(parts if isinstance(parts, list) else ()):
            if cause := self.recipe.mismatch(scan):
                raise ScanMismatchError(f"Part {scan.part_id or row + 1} {cause}.")
        pieces = batches(len(parts), self.recipe.n_readings, _WIDE_PARTS_AT_ONCE)
        for done, rows in enumerate(pieces or [slice(0)]):
            progress(done / max(len(pieces), 1), "Scoring")
            yield self.recipe.prepare(parts[rows])

    def score_prepared(self, prepared: Prepared) -> Scores:
        vectors = np.asarray(prepared.vectors, dtype=np.float64)
        count, n_sources = len(vectors), len(self.scale.order)
        codes, blur = np.full((count, n_sources), np.nan), np.zeros((count, n_sources, n_sources))
        residual, standardised, local = np.full((3, count), np.nan)
        missing, gap, reach = np.zeros((3, count))
        spots = np.full((count, self.recipe.points[0].size + 1), np.nan)
        sizes, holes = np.full(count, np.nan), np.zeros(count, bool)
        whole = Sight.of(prepared.viewpoints, prepared.coverage)
        straight = np.full((count, self.directions.shape[1]), np.nan)
        excess = np.zeros((len(self.recipe.channels), count))
        for batch in batches(*vectors.shape):
            block, rows = vectors[batch], np.arange(count)[batch]
            if not _is_complete(block):
                missing[batch] = self._missing(block).mean(axis=0)
                gap[batch] = self.recipe.hidden_share(block, self.point_weights)
                scorable = self._scorable(block)
                block, rows = block[scorable], rows[scorable]
            if not len(rows):
                continue
            found, residuals = self.autoencoder.explain(block)
            gappy, inflation = missing[rows] > 0, self.autoencoder.inflation(found)
            judged = block
            # A masked spike can't move the coordinates, but an unusual one counts in the residual.
            if (spiked := np.isin(rows, list(prepared.unmasked))).any():
                judged, residuals = block.copy(), residuals.copy()
                judged[spiked] = [prepared.unmasked[row] for row in rows[spiked].tolist()]
                judged.clip(-LARGEST_READING, LARGEST_READING, out=judged)
                residuals[spiked] = judged[spiked] - self.autoencoder.decode(found[spiked])
            sight = whole and whole.only(rows)
            measured = self.standardisation.measure(
                self.recipe, judged, found, residuals, inflation, gappy, self.worth_locating, sight
            )
            codes[rows], local[rows], spots[rows] = found, measured.local, measured.spots
            residual[rows], standardised[rows] = measured.residual, measured.standardised
            if isinstance(self.recipe, ChannelRecipe):
                beyond = residuals**2 - self.standardisation.noise.variances
                excess[:, rows] = channel_means(self.recipe, beyond)
            if (marked := measured.local > self.worth_locating).any():
                own = judged[marked], found[marked], residuals[marked]
                at = rows[marked]
                if whole and isinstance(self.standardisation.places, SurfaceLocalResidual):
                    spots[at], beside, sizes[at], holes[at] = self._defects(*own, whole.only(at))
                else:
                    spots[at], beside = self._marks(*own)
                reach[at] = np.minimum(self._reach(found[marked]), self._reach(beside))
            straight[rows] = project(block, self.directions)
            if gappy.any():
                rebuilt = self.autoencoder.decode(found[gappy])
                straight[rows[gappy]] = project(rebuilt, self.directions)
                blur[rows[gappy]] = self._blur(found[gappy], np.isnan(block[gappy]))
        failures = np.full(count, "", dtype=object)
        failures[list(prepared.failures)] = list(prepared.failures.values())
        blamed = np.full(count, {})
        if isinstance(self.recipe, ChannelRecipe):
            blamed[:] = culprits(self.recipe, prepared, excess, self.point_weights)
        return Scores(
            coordinates=self.scale.coordinates(codes),
            blur=blur,
            residual=residual,
            standardised=standardised,
            local=local,
            spots=spots,
            spot_sizes=sizes,
            holes=holes,
            reach=reach,
            straight=straight,
            missing=missing,
            gap=gap,
            outside=prepared.outside,
            length=self.recipe.lengths(vectors),
            bare=np.full(count, np.nan) if prepared.bare is None else prepared.bare,
            strays=np.full((count, 5), np.nan) if prepared.strays is None else prepared.strays,
            failures=failures,
            culprits=blamed,
            poses=np.empty((count, 0)) if prepared.poses is None else prepared.poses,
        )

    def _scorable(self, vectors: Array) -> Array:
        enough = self._missing(vectors).min(axis=0) <= self.most_missing
        return np.asarray(enough & ~(np.abs(vectors) > LARGEST_READING).any(axis=1))

    def _missing(self, vectors: Array) -> Array:
        """(channels, parts). Each counts alike, however short, and one is enough to score on."""
        if isinstance(self.recipe, ChannelRecipe):
            return channel_means(self.recipe, np.isnan(vectors))
        return missing_share(vectors)[None]

    def _marks(self, vectors: Array, codes: Array, residuals: Array) -> tuple[Array, Array]:
        """The spots and codes of parts with a dent or a bump. The sources follow one some of the
        way and leave it looking shallow, so they are read again from the rest of the part."""
        noise = _ABOVE_NOISE * np.sqrt(self.standardisation.noise.variances)
        for _ in range(_MASKINGS):
            left = np.nan_to_num(residuals)
            deepest = np.take_along_axis(left, np.abs(left).argmax(axis=1, keepdims=True), 1)
            marked = left * np.sign(deepest) > np.maximum(_RIM * np.abs(deepest), noise)
            marked &= marked.mean(axis=1, keepdims=True) < _LARGEST_MARK
            codes = self.autoencoder.encode(np.where(marked, np.nan, vectors))
            residuals = vectors - self.autoencoder.decode(codes)
        places = self.standardisation.places
        return places.measure(self.recipe, vectors, residuals, np.zeros(1), None)[1], codes

    def _defects(self, vectors: Array, codes: Array, residuals: Array, sight: Sight) -> list[Array]:
        """As `_marks` for surfaces, with the sizes, and which are holes."""
        recipe, places, rows = self.recipe, self.standardisation.places, []
        assert isinstance(recipe, SurfaceRecipe)
        assert isinstance(places, SurfaceLocalResidual)
        for n, part in enumerate(zip(vectors, codes, residuals, strict=True)):
            own = sight.only(slice(n, n + 1))
            found, beside = places.defect(recipe, self.autoencoder, *part, own, self.worth_locating)
            place = recipe.place(self.autoencoder.decode(beside[None])[0], found.sample)
            rows.append(([*place, found.depth], beside, found.size, found.is_hole))
        return [np.array(column) for column in zip(*rows, strict=True)]

    def _reach(self, codes: Array) -> Array:
        ordinary = self.autoencoder.decode(self.standardisation.inflation.drawn_in(codes))
        return np.asarray(np.abs(self.autoencoder.decode(codes) - ordinary).max(axis=1))

    def _blur(self, codes: Array, gaps: Array) -> Array:
        """(parts, sources, sources): the noise in coordinates from the valid points, less that
        from all. Among the points of a surface or a very long profile, neither counts."""
        count, noise = codes.shape[1], self.standardisation.noise
        blur = np.zeros((len(codes), count, count))
        if self.recipe.is_wide:
            return blur
        steps = 1e-3 * np.abs(self.scale.arcs[:, -1] - self.scale.arcs[:, 0])
        moves = np.vstack([np.zeros(count), np.diag(steps)])
        for rows in batches(len(codes), gaps.shape[1] * len(moves)):
            around = (self.scale.coordinates(codes[rows])[:, None] + moves).reshape(-1, count)
            shapes = self.autoencoder.decode(self.scale.codes(around))
            shapes = shapes.reshape(-1, len(moves), gaps.shape[1]) / noise.usual
            tangents = shapes[:, 1:] - shapes[:, :1]
            whole = tangents @ tangents.mT
            # A source that the readings say nothing about is still known to lie near its range.
            ridge = np.eye(count) * (1e-6 + 1e-9 * whole.max(axis=(1, 2), keepdims=True))
            seen = (tangents * ~gaps[rows, None]) @ tangents.mT
            added = np.linalg.inv(seen + ridge) - np.linalg.inv(whole + ridge)
            blur[rows] = added * np.outer(steps, steps)
        return blur
