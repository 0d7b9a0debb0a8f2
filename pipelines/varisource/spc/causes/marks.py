"""The dents, bumps and holes of single parts. Those at different places can't be averaged."""

from collections import Counter
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.spatial import KDTree

from varisource.model import VariationModel
from varisource.prepare.surfaces.recipe import SurfaceRecipe
from varisource.scans import Array
from varisource.spc.causes.samples import Sample
from varisource.units import Units, in_channel, quantity

FEWEST_PARTS = 3
_SHOWS = 0.4  # of a mark's depth, on another part that shares its place
_NOISIER = 1.25  # than usual: a part's highest point may then be only noise,
_PLAIN = 5.0  # unless it is so many times that noise
_MEDIAN_OF_NORMAL = 0.6745


@dataclass(frozen=True)
class Marks:
    """Of those parts of a sample whose local residual is beyond its limit."""

    rows: Array  # (marks,): among the sample's parts
    points: Array  # (marks,): the nearest of `model.x_`
    places: Array  # (marks, any): as in `Scores.spots`
    depths: Array  # (marks,)
    sizes: Array  # (marks,), on surfaces
    holes: Array  # (marks,) bool
    residuals: Array  # (marks, points); on a surface 0 away from the mark, and NaN in a hole

    @classmethod
    def of(cls, model: VariationModel, sample: Sample) -> Self:
        scoring, recipe = model.scoring_, model.recipe_
        scores = scoring.score_prepared(sample.prepared)
        rows = np.flatnonzero(
            (scores.local > scoring.worth_locating) & ~np.isnan(scores.spots[:, 0])
        )
        if not len(rows):
            return cls(rows, rows, rows, rows, rows, rows, rows)
        scores, vectors, decoded = scores.only(rows), sample.vectors[rows], sample.decoded[rows]
        places, residuals = scores.spots[:, :-1], recipe.heights(vectors) - recipe.heights(decoded)
        if recipe.channels:  # a spot's own channel is nearer than any other
            stretch = [1, 1 + 2 * np.abs(recipe.points).max()]
            points = KDTree(recipe.points * stretch).query(places * stretch)[1]
        else:
            typical = (
                recipe.shapes(decoded)[0]
                if isinstance(recipe, SurfaceRecipe)
                else recipe.points[:, None]
            )
            points = KDTree(typical).query(places)[1]
            for n in np.flatnonzero(np.isfinite(scores.spot_sizes)):
                apart = np.linalg.norm(typical - typical[points[n]], axis=1) / scores.spot_sizes[n]
                residuals[n, apart > (0.5 if scores.holes[n] else 1)] = 0
                residuals[n, (apart <= 0.5) & scores.holes[n]] = np.nan
        sigmas = np.abs(vectors - decoded) / np.sqrt(scoring.standardisation.noise.variances)
        noise = np.nanmedian(sigmas, axis=1) / _MEDIAN_OF_NORMAL
        real = (noise < _NOISIER) | (np.nanmax(sigmas, axis=1) > _PLAIN * noise) | scores.holes
        own = points, places, scores.spots[:, -1], scores.spot_sizes, scores.holes, residuals
        return cls(rows, *own).only(real)

    def __len__(self) -> int:
        return len(self.rows)

    def only(self, chosen: Array) -> Self:
        return type(self)(*(values[chosen] for values in vars(self).values()))

    def at_one_place(self) -> Self | None:
        """The largest cluster, if it holds at least half of them."""
        apart = np.linalg.norm(self.places[:, None] - self.places, axis=2)
        depths = np.abs(self.residuals[:, self.points]).T  # [n, m]: of part m, at n's place
        shows = depths > _SHOWS * depths.diagonal()[:, None]
        shares = np.where(
            np.isnan(self.sizes), shows, apart < np.maximum.outer(self.sizes, self.sizes)
        )
        shares = (shares & (self.holes == self.holes[:, None])) | np.eye(len(self), dtype=bool)
        cluster = shares[shares.sum(axis=1).argmax()]
        return self.only(cluster) if cluster.sum() >= max(len(self) / 2, 2) else None

    def overlaid(self) -> Array:
        """(points,): each mark at its own place, as if all were on one part. Holes are NaN."""
        left = np.nan_to_num(self.residuals)
        peaks = left[np.arange(len(self)), self.points][:, None]
        left = np.where(left * np.sign(peaks) > _SHOWS * np.abs(peaks), left, 0)
        deepest = np.take_along_axis(left, np.abs(left).argmax(axis=0)[None], 0)[0]
        return np.where(np.isnan(self.residuals[self.holes]).any(axis=0), np.nan, deepest)

    def at_varying_places(self, units: Units) -> str:
        """The kinds, the commonest first, and the size of that."""
        homes = [units.channel_at(place) for place in self.places.tolist()]
        home = max(homes, key=homes.count)
        units = units.of(home)
        low, high = ("dips", "peaks") if units.of_signal else ("dents", "bumps")
        kinds = np.where(self.holes, "holes", np.where(self.depths < 0, low, high))
        names = [name for name, _ in Counter(kinds[np.array(homes) == home].tolist()).most_common()]
        usual = (kinds == names[0]) & (np.array(homes) == home)
        if names[0] == "holes":
            size = f"{quantity(np.median(self.sizes[usual]), units.x)} wide"
        else:
            size = quantity(abs(np.median(self.depths[usual])), units.z)
            size += " deep" if names[0] == low else " high"
        what = names[0] if len(names) == 1 else f"{', '.join(names[:-1])} and {names[-1]}"
        where = (", most" if len(set(homes)) > 1 else "") + in_channel(home)
        subject = f"the {names[0]} " if len(names) > 1 else ""
        return f"{what} at varying places{where}, {subject}typically {size}"
