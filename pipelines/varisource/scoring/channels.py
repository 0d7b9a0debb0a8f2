"""Which channel of a scan is the unusual one."""

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, Self

import numpy as np

from varisource.models.base import Autoencoder, Unseen
from varisource.numerics.batching import Rows, working_batches
from varisource.prepare.channels.recipe import ChannelRecipe
from varisource.prepare.recipe import Prepared
from varisource.scans import Array
from varisource.scoring.local_on_profiles import ProfileLocalResidual, along_x

_THROUGHOUT = 0.25  # of a spot's depth, on three quarters of its channel


class _OfAChannel(ProfileLocalResidual):
    fewest = 2  # among many channels, even the whole of one is lost in the total


@dataclass(frozen=True)
class ChannelLocalResidual:
    """The most unusual stretch of any channel. A spot is x, the channel's place, and the depth.
    Its x is NaN where the whole channel is off."""

    group: ClassVar[str] = "stretches"
    learns_inflation: ClassVar[bool] = True

    unit: Array  # (): a usual residual
    spreads: Array  # (stretches,): those of each channel in turn
    ends: Array  # (channels,): where each channel's spreads end

    @classmethod
    def of_baseline(
        cls,
        recipe: ChannelRecipe,
        autoencoder: Autoencoder,
        vectors: Rows,
        unseen: Unseen,
        usual: float,
        sight: object,
    ) -> tuple[Self, Array]:
        held_out = vectors.only(unseen.rows)
        pieces = working_batches(*held_out.shape)
        heights = [_by_channel(recipe, held_out[n], unseen.residuals[n]) for n in pieces]
        each = zip(zip(*heights, strict=True), recipe.roundings / recipe.noises, strict=True)
        fits = [_OfAChannel.fit(own.__iter__, usual, least) for own, least in each]
        spreads, strengths = [fit.spreads for fit, _ in fits], [own for _, own in fits]
        ends = np.cumsum(list(map(len, spreads)))
        return cls(np.array(usual), np.concatenate(spreads), ends), np.max(strengths, axis=0)

    def measure(
        self, recipe: ChannelRecipe, vectors: Array, residuals: Array, least: Array, sight: object
    ) -> tuple[Array, Array]:
        heights, spots = _by_channel(recipe, vectors, residuals), np.full((len(vectors), 3), np.nan)
        each = np.array([own.strengths(z) for own, z in zip(self.members, heights, strict=True)])
        strengths, places = each.max(axis=0), each.argmax(axis=0)
        for place in np.unique(places[strengths > least]).tolist():
            rows = (places == place) & (strengths > least)
            at, depths = self.members[place].locate(heights[place][rows])
            x = list(recipe.channels.values())[place].x
            level, most = np.nanquantile(heights[place][rows] / depths[:, None], [0.5, 0.25], 1)
            x, depths = np.where(most > _THROUGHOUT, [np.nan * at, level * depths], [x[at], depths])
            spots[rows] = np.column_stack([x, places[rows], depths * recipe.noises[place]])
        return strengths, spots

    @cached_property
    def members(self) -> list[ProfileLocalResidual]:
        return [_OfAChannel(self.unit, own) for own in np.split(self.spreads, self.ends[:-1])]


def _by_channel(recipe: ChannelRecipe, vectors: Array, residuals: Array) -> list[Array]:
    return [
        along_x(own, recipe.only(name, vectors), residuals[:, recipe.columns[name]])
        for name, own in recipe.channels.items()
    ]


def channel_means(recipe: ChannelRecipe, values: Array) -> Array:
    """(parts, features) to (channels, parts). NaN counts as 0."""
    values = np.nan_to_num(values)
    return np.array([values[:, columns].mean(axis=1) for columns in recipe.columns.values()])


def culprits(
    recipe: ChannelRecipe, prepared: Prepared, excess: Array, weights: Array
) -> list[dict[str, str]]:
    """For each part, by statistic: the channel that adds most to it. `excess` (channels, parts) is
    how far the squared residuals exceed the usual. "lost" says which have no reading at all."""
    vectors = np.asarray(prepared.vectors, dtype=np.float64)
    missing = channel_means(recipe, np.isnan(vectors))
    by_statistic = {
        "residual": excess,
        "missing": missing,
        "gap": recipe.hidden_shares(vectors, weights),
    }
    if prepared.outside_by_channel is not None:
        by_statistic["outside"] = prepared.outside_by_channel
    names, timed = list(recipe.channels), {"length": recipe.timed}
    places = np.array([values.argmax(axis=0) for values in by_statistic.values()]).T.tolist()
    return [
        dict(zip(by_statistic, (names[n] for n in own), strict=True)) | timed | {"lost": lost}
        for own, lost in zip(places, lost_channels(recipe, vectors), strict=True)
    ]


def lost_channels(recipe: ChannelRecipe, vectors: Array) -> list[str]:
    """For each part, in words: those with no reading at all, or ""."""
    names, missing = list(recipe.channels), channel_means(recipe, np.isnan(vectors))
    return [_in_words([names[n] for n in np.flatnonzero(shares == 1)]) for shares in missing.T]


def _in_words(lost: list[str]) -> str:
    if len(lost) > 1:
        return f"channels {', '.join(lost[:-1])} and {lost[-1]} are missing"
    return "".join(f"channel {name} is missing" for name in lost)
