"""Features of a profile, on its own readings once the recipe has levelled, aligned and cropped it.

The model's grid is not used: it may be coarser than a scan, and end before a long curve does.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import ndimage

from varisource.prepare.channels.recipe import ChannelRecipe, channel_of, spelt_as
from varisource.prepare.profiles import steps
from varisource.prepare.profiles.recipe import ProfileRecipe
from varisource.scans import Array, Scan
from varisource.units import quantity
from varisource_schemas.capability import Specification

_BRIDGED_STEPS = 3.5  # two missing readings in a row
_BRIDGED_SHARE = 0.01


@dataclass(frozen=True, eq=False)
class ProfileGauge:
    recipe: ProfileRecipe
    typical: Array  # (points,): the typical part's heights at `recipe.x`

    def fault(self, feature: Specification) -> str | None:
        first, last = self.recipe.grid[[0, -1]]
        if feature.y is not None:
            return "a profile has no y; give x alone, with a decimal point"
        if feature.x is not None and not first - self._slack <= feature.x <= last + self._slack:
            return f"the profiles run from x = {quantity(first, '', 6)} to {quantity(last, '', 6)}"
        return None

    def read(self, scan: Scan, features: Sequence[Specification]) -> list[float]:
        x, z = self._levelled(scan)
        if (~np.isnan(z)).sum() < 2:
            return [np.nan] * len(features)
        profile = _Profile(x, z, self)
        if self.recipe.options.level != "none" and profile.lost_an_end:  # it was levelled wrongly
            return [np.nan] * len(features)
        return [profile.read(feature) for feature in features]

    @property
    def _slack(self) -> float:
        return 0.01 * self.recipe.step

    def _levelled(self, scan: Scan) -> tuple[Array, Array]:
        (x, z), options = self.recipe.placed(scan), self.recipe.options
        if options.crop:
            inside = (x >= options.crop[0] - self._slack) & (x <= options.crop[1] + self._slack)
            x, z = x[inside], z[inside]
        return x, steps.level(x, z, options.level)


@dataclass(frozen=True)
class ChannelGauge:
    recipe: ChannelRecipe
    gauges: Mapping[str, ProfileGauge]

    @classmethod
    def of(cls, recipe: ChannelRecipe, typical: Array) -> Self:
        """`typical` (1, features) is the typical part's vector."""
        return cls(
            recipe,
            {
                name: ProfileGauge(own, own.heights_at_x(recipe.only(name, typical))[0])
                for name, own in recipe.channels.items()
            },
        )

    def fault(self, feature: Specification) -> str | None:
        if gauge := self.gauges.get(self._name(feature)):
            return gauge.fault(feature)
        lack = "the model has no such channel" if feature.channel else "it names no channel"
        return f"{lack}; choose from {', '.join(self.gauges)}"

    def read(self, scan: Scan, features: Sequence[Specification]) -> list[float]:
        names, values = list(map(self._name, features)), np.full(len(features), np.nan)
        for name in dict.fromkeys(names):
            if own := channel_of(self.recipe.unfolded(scan), name):
                asked = [n for n, each in enumerate(names) if each == name]
                curve = Scan(own.z, own.x)
                values[asked] = self.gauges[name].read(curve, [features[n] for n in asked])
        return list(values.tolist())

    def _name(self, feature: Specification) -> str:
        return spelt_as(self.gauges, feature.channel or "")


class _Profile:
    """Its valid readings, with a stretch before, between and after them. Some are holes."""

    def __init__(self, x: Array, z: Array, gauge: ProfileGauge) -> None:
        recipe, valid = gauge.recipe, np.flatnonzero(~np.isnan(z))
        self.gauge, self.all_x, self.all_z, self.x, self.z = gauge, x, z, x[valid], z[valid]
        # A scan that stops early has lost its end, unless parts differ in length or place.
        first, last = x[0], x[-1]
        if not recipe.reference.size:
            first = min(first, recipe.x[0])
            last = last if recipe.lengths_vary else max(last, recipe.x[-1])
        self.edges = np.concatenate([[first], self.x, [last]])
        self.widths = np.diff(self.edges)
        self.holes = (np.diff(valid, prepend=-1, append=len(z)) > 1) | (
            self.widths > recipe.max_gap
        )
        # Where the baseline had no readings either, as in a shadow, a hole is part of the shape.
        starts = np.searchsorted(recipe.x, self.edges[:-1], side="right")
        stops = np.searchsorted(recipe.x, self.edges[1:], side="left")
        starts[0], stops[-1] = 0, np.searchsorted(recipe.x, last, side="right")
        self.dropouts = self.holes & (stops > starts)
        bridged = max(_BRIDGED_STEPS * recipe.step, _BRIDGED_SHARE * (last - first))
        self.wide = self.dropouts & (self.widths > bridged)
        whole_datum = self.wide & (self.widths > steps.DATUM_SHARE * (last - first))
        self.lost_an_end = whole_datum[[0, -1]].any()

    def read(self, feature: Specification) -> float:
        if feature.x is not None:
            place, most_gap = np.array([feature.x]), self.gauge.recipe.max_gap
            return float(steps.resample(self.all_x, self.all_z, place, most_gap)[0])
        if feature.level is not None:
            return self._width(feature.level)
        if feature.quantity == "length":
            return np.nan if np.isnan(self.all_z[[0, -1]]).any() else float(np.ptp(self.x))
        if feature.quantity in ("area", "mean_height"):
            return self._area(per_length=feature.quantity == "mean_height")
        top = self._extreme(-1 if feature.quantity == "lowest_height" else 1)
        if top is None:
            return np.nan
        return self._vertex(top) if feature.quantity == "peak_position" else float(self.z[top])

    def _extreme(self, side: int) -> int | None:
        """The highest reading or the lowest, unless a hole may hide one further out."""
        top = int((side * self.z).argmax())
        usual = self.gauge.recipe.x[(side * self.gauge.typical).argmax()]
        there = (self.edges[:-1] <= usual) & (usual <= self.edges[1:]) & (usual not in self.x)
        hiding = self.wide & there | self.dropouts & (self._reach(side) > side * self.z[top])
        return None if hiding.any() or self.holes[top : top + 2].any() else top

    def _reach(self, side: int) -> Array:
        """How far out the profile could go in each stretch: at the slopes nearby, or at its
        steepest anywhere if the hole is wide."""
        heights, inner = side * self.z, ~self.holes[1:-1] & (self.widths[1:-1] > 0)
        slopes = np.pad(np.abs(np.diff(heights)) / np.where(inner, self.widths[1:-1], np.inf), 1)
        rises = self.widths * np.where(self.wide, slopes.max(), ndimage.maximum_filter1d(slopes, 5))
        between = (heights[:-1] + heights[1:] + rises[1:-1]) / 2
        before, after = heights[[0, -1]] + rises[[0, -1]]
        return np.concatenate([[before], between, [after]])

    def _vertex(self, top: int) -> float:
        """Of the parabola through the highest reading and its neighbours, or a plateau's middle."""
        last = top + int(np.argmin(np.append(self.z[top:], -np.inf) == self.z[top])) - 1
        if last > top or top in (0, len(self.z) - 1):
            return float(self.x[top] + self.x[last]) / 2
        x, z = self.x[top - 1 : top + 2], self.z[top - 1 : top + 2]
        rise, fall = np.diff(z) / np.diff(x)
        return float((x[0] + x[1]) / 2 + rise / (rise - fall) * (x[2] - x[0]) / 2)

    def _area(self, per_length: bool) -> float:
        if self.wide.any():
            return np.nan
        inside = np.concatenate([self.dropouts[:1], np.ones(len(self.x), bool), self.dropouts[-1:]])
        x, z = self.edges[inside], np.pad(self.z, 1, mode="edge")[inside]
        return float(np.trapezoid(z, x) / (np.ptp(x) if per_length else 1))

    def _width(self, level: float) -> float:
        """From the first crossing to the last: of a bead that rises through it, or of a groove."""
        side = 1 if self.z[0] < level else -1
        beyond = np.flatnonzero(side * self.z > side * level)
        if not len(beyond):
            return np.nan if self._extreme(side) is None else 0.0
        first, last = beyond[0], beyond[-1] + 1  # the stretches with the crossings
        hiding = self.wide & (self._reach(side) > side * level)
        hiding[first:last] = False
        if last == len(self.z) or self.holes[[first, last]].any() or hiding.any():
            return np.nan
        ends = np.array([first, last])
        along = (level - self.z[ends - 1]) / (self.z[ends] - self.z[ends - 1])
        return float(np.ptp(self.x[ends - 1] + along * self.widths[ends]))
