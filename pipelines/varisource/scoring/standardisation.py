"""Putting every part's residual on one scale, wherever it lies and whatever is missing of it."""

from dataclasses import asdict, dataclass, field
from typing import Any, ClassVar, Protocol, Self

import numpy as np

from varisource.models.base import Autoencoder, State, Unseen, mean_square
from varisource.numerics.batching import Rows, per_part, point_variances, working_batches
from varisource.numerics.dropouts import noise_weights
from varisource.prepare.recipe import Recipe, RecipeKind
from varisource.scans import Array
from varisource.scoring.channels import ChannelLocalResidual
from varisource.scoring.evidence import Sight
from varisource.scoring.local_of_format_2 import Format2LocalResidual
from varisource.scoring.local_on_profiles import ProfileLocalResidual
from varisource.scoring.local_on_surfaces import SurfaceLocalResidual
from varisource.scoring.variance_inflation import VarianceInflation

_PRIOR_PARTS = 10


class LocalResidual(Protocol):
    """The most unusual place of a residual."""

    group: ClassVar[str]  # of its arrays in a model file
    learns_inflation: ClassVar[bool]  # for parts far out on the sources, or takes a fixed one

    def measure(
        self, recipe: Any, vectors: Array, residuals: Array, least: Array, sight: Sight | None
    ) -> tuple[Array, Array]:
        """Strengths (parts,), and spots as in `Measured`: at least of those above `least`."""


class _Learnable(LocalResidual, Protocol):
    @classmethod
    def of_baseline(
        cls,
        recipe: Any,
        autoencoder: Autoencoder,
        vectors: Rows,
        unseen: Unseen,
        usual: float,
        sight: Sight | None,
    ) -> tuple[Self, Array]:
        """With the strengths of the held-out parts, whose median residual is `usual`. Those of the
        first other parts may follow, as they would be on new parts."""


_LOCAL_RESIDUALS: dict[RecipeKind, type[_Learnable]] = {
    "profile": ProfileLocalResidual,
    "channels": ChannelLocalResidual,
    "surface": SurfaceLocalResidual,
}


@dataclass(frozen=True)
class Measured:
    residual: Array  # (parts,): root mean square over the valid points, by `Noise.weights`
    standardised: Array  # (parts,): what that comes to for an ordinary, complete part
    local: Array  # (parts,): strength of the most unusual place, likewise
    spots: Array  # (parts, any): its place as in `Recipe.points`, and its depth; NaN if not sought


@dataclass(frozen=True)
class Noise:
    variances: Array  # (features,), of good parts' residuals
    usual: Array  # (): their median standardised residual
    # (features,) or (): on a surface, or a few noisy flanks would drown all that the faces show.
    weights: Array = field(default_factory=lambda: np.ones(()))

    def adjust(self, residual: Array, residuals: Array) -> Array:
        """A mean over fewer points scatters more, and is higher if the quiet ones are missing."""
        valid, shares = ~np.isnan(residuals), self.variances * self.weights**2
        shares /= shares.sum()
        held = valid @ shares
        level = held / valid.mean(axis=1)
        evidence = (held**2 / (valid @ shares**2) * (shares**2).sum()).clip(max=1)
        return np.asarray(self.usual + (residual / level**0.5 - self.usual) * evidence**0.5)


def _weights(vectors: Rows, unseen: Unseen) -> Array:
    """From the fitted parts if there are any, so that the held-out ones look like new ones."""
    others = unseen.rows_first(len(vectors))[len(unseen.rows) :]
    return noise_weights(vectors.only(others) if len(others) else vectors)


def _rms(residuals: Array, weights: Array) -> Array:
    return np.asarray(np.sqrt(mean_square(residuals * weights if weights.ndim else residuals)))


@dataclass(frozen=True)
class ResidualStandardisation:
    places: LocalResidual
    noise: Noise
    inflation: VarianceInflation

    @classmethod
    def fit(
        cls,
        recipe: Recipe,
        autoencoder: Autoencoder,
        vectors: Rows,
        unseen: Unseen,
        flag_rate: float,
        sight: Sight | None,
    ) -> tuple[Self, Measured]:
        """With what it measures on the held-out parts. `local` may go on to the other parts."""
        # Noiseless scans would otherwise get a limit of mere rounding error.
        least = 1e-6 * float(np.sqrt(point_variances(vectors).mean()))
        weights = _weights(vectors, unseen) if recipe.kind == "surface" else np.ones(())
        residual = per_part(lambda some: _rms(some, weights), unseen.residuals).clip(min=least)
        known = autoencoder.inflation(unseen.codes)
        typical = float(np.median(residual / known))
        fit = _LOCAL_RESIDUALS[recipe.kind].of_baseline
        places, local = fit(recipe, autoencoder, vectors, unseen, typical, sight)
        both = np.array([residual, local[: len(residual)]]) / known
        inflation, own = VarianceInflation.fit(unseen.codes, both, flag_rate)
        standardised = both[0] / own[0]
        if places.learns_inflation:
            local = both[1] / own[1]
        else:
            judged = vectors.only(unseen.rows_first(len(vectors))[: len(local)])
            local = local / inflation.fixed(per_part(autoencoder.encode, judged))

        variances = point_variances(unseen.residuals) * len(residual) + _PRIOR_PARTS * typical**2
        variances /= len(residual) + _PRIOR_PARTS
        noise = Noise(variances, np.array(np.median(standardised)), weights)
        pieces = working_batches(len(residual), vectors.shape[1])
        standardised = np.concatenate(
            [noise.adjust(standardised[n], unseen.residuals[n]) for n in pieces]
        )
        return cls(places, noise, inflation), Measured(residual, standardised, local, np.empty(0))

    def measure(
        self,
        recipe: Recipe,
        vectors: Array,
        codes: Array,
        residuals: Array,
        known_inflation: Array,
        gappy: Array,
        worth_locating: float,
        sight: Sight | None,
    ) -> Measured:
        """`gappy` (parts,) marks those with dropouts. On a profile, the spot is sought only
        above the strength `worth_locating`."""
        inflation = known_inflation * self.inflation(codes)
        residual = _rms(residuals, self.noise.weights)
        standardised = residual / inflation[0]
        if gappy.any():
            standardised[gappy] = self.noise.adjust(standardised[gappy], residuals[gappy])
        allowed = inflation[1] if self.places.learns_inflation else self.inflation.fixed(codes)
        local, spots = self.places.measure(
            recipe, vectors, residuals, worth_locating * allowed, sight
        )
        return Measured(residual, standardised, local / allowed, spots)

    def state(self) -> dict[str, State]:
        members: dict[str, Any] = {self.places.group: self.places, "noise": self.noise}
        return {name: asdict(each) for name, each in (members | {"leeway": self.inflation}).items()}

    @classmethod
    def from_state(cls, recipe: Recipe, groups: dict[str, State]) -> Self:
        is_old = recipe.kind == "surface" and Format2LocalResidual.group in groups
        local: type[LocalResidual] = (
            Format2LocalResidual if is_old else _LOCAL_RESIDUALS[recipe.kind]
        )
        noise = Noise(**groups["noise"])
        return cls(local(**groups[local.group]), noise, VarianceInflation(**groups["leeway"]))
