"""The most unusual short stretch of a profile's residual. A dent is lost in the total."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, Self

import numpy as np

from varisource.models.base import Autoencoder, Unseen
from varisource.numerics.batching import Rows, working_batches
from varisource.prepare.profiles.recipe import ProfileRecipe
from varisource.scans import Array

_PRIOR_PARTS = 10
_LEAST_COVER = 0.25
_PLAIN = 3.0  # the strength of the narrowest stretch
_LARGEST = 1e15  # of a residual over `unit`, so that float32 holds its square


@dataclass(frozen=True)
class ProfileLocalResidual:
    """Averages over about 3, 7, 15… points, each width from every other one of the last.

    That pyramid costs a few additions a point. Each average is set against its own spread among
    good parts, which allows for noise that differs along the scan or is shared by neighbours.
    """

    group: ClassVar[str] = "stretches"
    learns_inflation: ClassVar[bool] = True
    fewest: ClassVar[int] = 8  # stretches of the widest kind; anything wider shows in the total

    unit: Array  # (): a usual residual
    spreads: Array  # (stretches,): of all widths in a row, the narrowest first, in `unit`

    @classmethod
    def of_baseline(
        cls,
        recipe: ProfileRecipe,
        autoencoder: Autoencoder,
        vectors: Rows,
        unseen: Unseen,
        usual: float,
        sight: object,
    ) -> tuple[Self, Array]:
        held_out, pieces = (
            vectors.only(unseen.rows),
            working_batches(len(unseen.rows), vectors.shape[1]),
        )
        return cls.fit(
            lambda: (along_x(recipe, held_out[n], unseen.residuals[n]) for n in pieces), usual
        )

    def measure(
        self, recipe: ProfileRecipe, vectors: Array, residuals: Array, least: Array, sight: object
    ) -> tuple[Array, Array]:
        heights, spots = along_x(recipe, vectors, residuals), np.full((len(vectors), 2), np.nan)
        strengths = self.strengths(heights)
        if (strong := strengths > least).any():
            at, depths = self.locate(heights[strong])
            spots[strong] = np.column_stack([recipe.x[at], depths])
        return strengths, spots

    @classmethod
    def fit(
        cls, residuals: Callable[[], Iterable[Array]], unit: float, rounding: float = 0
    ) -> tuple[Self, Array]:
        """`residuals` gives batches (parts, points) of good parts. Also returns their strengths,
        each against the spreads of the other parts. No place is quieter than the readings'
        `rounding`, though they may never have changed there."""
        blank = cls(np.array(unit), np.empty(0))
        squares, counts, widths = np.zeros(1), np.zeros(1), []
        for batch in residuals():
            sums, cover = blank._sums(batch)
            squares = squares + np.einsum("kn,kn->k", sums, sums, dtype=np.float64)
            counts = counts + (np.ones_like(sums) if cover is None else cover > 0).sum(axis=1)
            widths = cls._widths(batch.shape[1])
        for width in widths:
            # Few parts tell little about one place.
            usual = np.median(squares[width] / counts[width].clip(1))
            squares[width] += _PRIOR_PARTS * max(usual, 1e-2)
        counts += _PRIOR_PARTS
        rounded = [np.full(w.stop - w.start, _norm(2.0 ** (n + 1))) for n, w in enumerate(widths)]
        least = np.square(np.concatenate(rounded) * rounding / unit)

        def peaks_against_others(batch: Array) -> Array:
            own = np.square(blank._sums(batch)[0], dtype=np.float64)
            others = (squares[:, None] - own).clip(min=1e-6) / (counts[:, None] - 1)
            ratios = own / np.maximum(others, least[:, None])
            return np.sqrt([ratios[width].max(axis=0) for width in widths])

        peaks = np.hstack([peaks_against_others(batch) for batch in residuals()])
        # So that all widths reach about the same height on good parts.
        heights = np.quantile(peaks, 0.97, axis=1).clip(min=1)
        spreads = np.sqrt(np.maximum(squares / counts, least))
        for width, height in zip(widths, heights, strict=True):
            spreads[width] *= height
        return cls(blank.unit, spreads), (peaks / heights[:, None]).max(axis=0)

    def strengths(self, residuals: Array) -> Array:
        """(parts,): of each part's strongest stretch."""
        sums = self._sums(residuals)[0]
        sums *= self._inverse_spreads
        return np.asarray(np.maximum(sums.max(axis=0), -sums.min(axis=0)), dtype=np.float64)

    def locate(self, residuals: Array) -> tuple[Array, Array]:
        """The point of each part's strongest stretch, and the mean residual at its middle."""
        sums, cover = self._sums(residuals)
        strongest = np.abs(sums * self._inverse_spreads).argmax(axis=0)
        starts = np.array([width.start for width in self._widths(residuals.shape[1])])
        level = np.searchsorted(starts, strongest, side="right") - 1
        points = (strongest - starts[level]) << level
        # The width that finds a dent best also flattens it, so the next narrower one measures it.
        narrower, parts = (level - 1).clip(min=0), np.arange(len(points))
        at = starts[narrower] + (points >> narrower)
        means = sums[at, parts]
        if cover is not None:
            at, narrower = np.where(cover[at, parts] > 0, (at, narrower), (strongest, level))
            means = sums[at, parts] / np.sqrt(cover[at, parts].clip(min=_LEAST_COVER))
        depths = means * self.unit / 4.0 ** (narrower + 1)
        # A wide stretch may be the quietest, and so the strongest, where a point or two explain it.
        reach = 2.0 ** (level + 1)
        inside = np.abs(np.arange(residuals.shape[1])[:, None] - points) < reach
        peaks = (np.abs(sums[: len(inside)]) * inside).argmax(axis=0)
        heights, own = np.abs(sums[peaks, parts]), residuals[parts, peaks]
        is_narrow = heights / _norm(2.0) >= np.abs(sums[strongest, parts]) / _norm(reach)
        # A dent that is far above the noise needs no averaging either.
        is_plain = (is_narrow | (heights > _PLAIN * self.spreads[peaks])) & ~np.isnan(own)
        return np.where(is_plain, peaks, points), np.where(is_plain, own, depths)

    @cached_property
    def _inverse_spreads(self) -> Array:
        return (1 / self.spreads[:, None]).astype(np.float32)

    def _sums(self, residuals: Array) -> tuple[Array, Array | None]:
        """(stretches, parts) weighted sums and, if there are dropouts, the share of each one's
        weight that has readings. A sum over fewer readings is scaled up to the same noise."""
        values = np.empty(residuals.shape[::-1], np.float32)
        with np.errstate(over="ignore"):
            np.multiply(residuals.T, 1 / self.unit, out=values, casting="same_kind")
        if values.min() >= -_LARGEST and values.max() <= _LARGEST:
            return self._pyramid(values), None
        valid = ~np.isnan(values)
        cover = self._pyramid(valid.astype(np.float32)) / self._pyramid(np.ones_like(values[:, :1]))
        sums = self._pyramid(np.where(valid, values.clip(-_LARGEST, _LARGEST), 0))
        return sums / np.sqrt(cover.clip(min=_LEAST_COVER)), cover

    @classmethod
    def count_stretches(cls, n_points: int) -> int:
        return int(cls._widths(n_points)[-1].stop)

    @classmethod
    def _widths(cls, n_points: int) -> list[slice]:
        """Where the stretches of each width stand among them all."""
        widths, count = [slice(0, n_points)], n_points
        while (count := (count + 1) // 2) >= cls.fewest:
            widths.append(slice(widths[-1].stop, widths[-1].stop + count))
        return widths

    @classmethod
    def _pyramid(cls, values: Array) -> Array:
        """(points, parts) to (stretches, parts), by the weights 1, 2, 1."""
        sums = np.empty((cls.count_stretches(len(values)), values.shape[1]), np.float32)
        for width in cls._widths(len(values)):
            level = np.add(values, values, out=sums[width])
            level[1:] += values[:-1]
            level[:-1] += values[1:]
            values = level[::2]
        return sums


def along_x(recipe: ProfileRecipe, vectors: Array, residuals: Array) -> Array:
    """(parts, len(x)). What continues a short curve is no reading."""
    if recipe.options.reindex:
        heights = recipe.heights_at_x(vectors) - recipe.heights_at_x(vectors - residuals)
    else:
        heights = recipe.heights_at_x(residuals)
    if not recipe.lengths_vary:
        return heights
    past_end = recipe.x - recipe.grid[0] > recipe.lengths(vectors)[:, None] * (1 + 1e-9)
    return np.where(past_end, np.nan, heights)


def _norm(reach: Array | float) -> Array:
    """Of a stretch's weights, which rise by 1 a point to `reach` at its middle."""
    return np.asarray(np.sqrt(reach * (2 * reach**2 + 1) / 3))
