"""Putting every part's residual on one scale, wherever it lies and whatever is missing of it."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from typing import Self

import numpy as np

from varisource.models.base import Autoencoder, State, Unseen, mean_square
from varisource.models.condensed import split
from varisource.numerics.batching import Rows, batches, per_part, point_variances, sample_size
from varisource.prepare.kinds import AnyRecipe
from varisource.prepare.profiles.recipe import ProfileRecipe
from varisource.prepare.surfaces.recipe import SurfaceRecipe
from varisource.scans import Array
from varisource.scoring.local_on_profiles import ProfileLocalResidual
from varisource.scoring.local_on_surfaces import SurfaceLocalResidual
from varisource.scoring.variance_inflation import VarianceInflation

_PRIOR_PARTS = 10
_WORKING_COPIES = 8


@dataclass(frozen=True)
class Measured:
    residual: Array  # (parts,): root mean square over the valid points
    adjusted: Array  # (parts,): what that comes to for an ordinary, complete part
    local: Array  # (parts,): strength of the most unusual place, likewise
    spots: Array  # (parts, 2 or 4): its x, or x, y and z, and then its depth; NaN if not sought


@dataclass(frozen=True)
class Noise:
    variances: Array  # (features,), of good parts' residuals
    usual: Array  # (): their median adjusted residual

    def adjust(self, residual: Array, residuals: Array) -> Array:
        """A mean over fewer points scatters more, and is higher if the quiet ones are missing."""
        valid, shares = ~np.isnan(residuals), self.variances / self.variances.sum()
        held = valid @ shares
        level = held / valid.mean(axis=1)
        evidence = (held**2 / (valid @ shares**2) * (shares**2).sum()).clip(max=1)
        return np.asarray(self.usual + (residual / level**0.5 - self.usual) * evidence**0.5)


@dataclass(frozen=True)
class ResidualStandardisation:
    places: SurfaceLocalResidual | ProfileLocalResidual
    noise: Noise
    leeway: VarianceInflation | None
    directions: Array | None = None  # (features, sources), for the straight readings

    @classmethod
    def fit(
        cls,
        recipe: AnyRecipe,
        autoencoder: Autoencoder,
        vectors: Rows,
        unseen: Unseen,
        least: float,
    ) -> tuple[Self, Measured]:
        """With what it measures on the held-out parts. A residual below `least` is rounding."""
        residual, known = np.sqrt(unseen.errors).clip(min=least), autoencoder.leeway(unseen.codes)
        typical = float(np.median(residual / known))
        pieces = batches(len(residual), _WORKING_COPIES * vectors.shape[1])
        places: SurfaceLocalResidual | ProfileLocalResidual
        if isinstance(recipe, SurfaceRecipe):
            places = _fit_spots(recipe, autoencoder, vectors)
            find = places.find
            local = per_part(lambda some: find(some)[0], unseen.residuals)
        else:
            held_out = vectors.only(unseen.rows)

            def along_x() -> Iterator[Array]:
                for rows in pieces:
                    yield _along_x(recipe, held_out[rows], unseen.residuals[rows])

            places, local = ProfileLocalResidual.fit(along_x, typical)
        leeway, own = VarianceInflation.fit(unseen.codes, np.array([residual, local]) / known)
        adjusted, local = np.array([residual, local]) / known / own

        variances = point_variances(unseen.residuals) * len(residual) + _PRIOR_PARTS * typical**2
        noise = Noise(variances / (len(residual) + _PRIOR_PARTS), np.array(np.median(adjusted)))
        adjusted = np.concatenate([noise.adjust(adjusted[n], unseen.residuals[n]) for n in pieces])
        return cls(places, noise, leeway), Measured(residual, adjusted, local, np.empty(0))

    def measure(
        self,
        recipe: AnyRecipe,
        vectors: Array,
        codes: Array,
        residuals: Array,
        known_leeway: Array,
        gappy: Array,
        worth_locating: float,
    ) -> Measured:
        """`gappy` (parts,) marks those with dropouts. On a profile, the spot is sought only
        above the strength `worth_locating`."""
        leeway = known_leeway * (self.leeway(codes) if self.leeway else np.ones((2, 1)))
        residual = np.sqrt(mean_square(residuals))
        adjusted = residual / leeway[0]
        if gappy.any():
            adjusted[gappy] = self.noise.adjust(adjusted[gappy], residuals[gappy])
        local, spots = np.full(len(codes), np.nan), np.full((len(codes), 2), np.nan)
        if isinstance(self.places, SurfaceLocalResidual) and isinstance(recipe, SurfaceRecipe):
            local, at, depths = self.places.find(residuals)
            on_part = np.nan_to_num((vectors - residuals)[np.arange(len(at)), at][:, None])
            spots = np.column_stack([recipe.samples[at] + on_part * recipe.normals[at], depths])
        elif isinstance(self.places, ProfileLocalResidual) and isinstance(recipe, ProfileRecipe):
            heights = _along_x(recipe, vectors, residuals)
            local = self.places.strengths(heights)
            if (strong := local / leeway[1] > worth_locating).any():
                at, depths = self.places.locate(heights[strong])
                spots[strong] = np.column_stack([recipe.x[at], depths])
        return Measured(residual, adjusted, local / leeway[1], spots)

    def state(self) -> dict[str, State]:
        kind = "spots" if isinstance(self.places, SurfaceLocalResidual) else "stretches"
        members = {kind: self.places, "noise": self.noise, "leeway": self.leeway}
        state = {name: asdict(member) for name, member in members.items() if member}
        return (
            state
            if self.directions is None
            else state | {"straight": {"directions": self.directions}}
        )

    @classmethod
    def from_state(cls, groups: dict[str, State]) -> Self:
        return cls(
            SurfaceLocalResidual(**groups["spots"])
            if "spots" in groups
            else ProfileLocalResidual(**groups["stretches"]),
            Noise(**groups["noise"]),
            VarianceInflation(**groups["leeway"]) if "leeway" in groups else None,
            groups.get("straight", {}).get("directions"),
        )


def _along_x(recipe: ProfileRecipe, vectors: Array, residuals: Array) -> Array:
    """(parts, len(x)). What continues a short curve is no reading."""
    if recipe.options.reindex:
        heights = recipe.heights_at_x(vectors) - recipe.heights_at_x(vectors - residuals)
    else:
        heights = recipe.heights_at_x(residuals)
    if not recipe.lengths_vary:
        return heights
    past_end = recipe.x - recipe.grid[0] > recipe.lengths(vectors)[:, None] * (1 + 1e-9)
    return np.where(past_end, np.nan, heights)


def _fit_spots(
    recipe: SurfaceRecipe, autoencoder: Autoencoder, vectors: Rows
) -> SurfaceLocalResidual:
    sample = split(vectors)[0].only(slice(2 * sample_size(vectors.shape[1], 500)))
    residuals = per_part(lambda some: autoencoder.explain(some)[1].astype(np.float32), sample)
    return SurfaceLocalResidual.fit(recipe.samples, residuals)
