"""Features of a profile, on its own readings once the recipe has levelled, aligned and cropped it.

The model's grid is not used: it may be coarser than a scan, and end before a long curve does.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import ndimage

from varisource.errors import VarisourceError
from varisource.prepare.channels.recipe import ChannelRecipe, channel_of, spelt_as
from varisource.prepare.profiles import steps
from varisource.prepare.profiles.recipe import ProfileRecipe
from varisource.scans import Array, Scan
from varisource.spc.bounds import Bound, Excursion, bounds_of, outlines_around
from varisource.units import quantity
from varisource_schemas.capability import MAX_ENVELOPE_POINTS, Outline, Specification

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
        places = [x for each in bounds_of(feature) for x in each.x[[0, -1]]] or [feature.x]
        if any(x is not None and not first - self.slack <= x <= last + self.slack for x in places):
            return f"the profiles run from x = {quantity(first, '', 6)} to {quantity(last, '', 6)}"
        return None

    def read(self, scan: Scan, features: Sequence[Specification]) -> list[float | Excursion]:
        profile = self._profile(scan)
        return [profile.read(feature) if profile else np.nan for feature in features]

    def outlines(self, scans: Iterable[Scan], margin: float) -> tuple[Outline, Outline]:
        """The lower and the upper one of an envelope around these."""
        curves = [(each.x, each.z) for each in map(self._profile, scans) if each]
        grid, digits = self.recipe.grid, 3 - int(np.floor(np.log10(self.recipe.step)))
        first = max((x[0] for x, _ in curves), default=np.inf)
        last = min((x[-1] for x, _ in curves), default=-np.inf)
        grid = grid[(grid >= first - self.slack / 2) & (grid <= last + self.slack / 2)]
        if len(grid) < 2:
            raise VarisourceError("An envelope needs parts that have readings over the same x.")
        chosen = np.linspace(0, len(grid) - 1, min(len(grid), MAX_ENVELOPE_POINTS)).round()
        return outlines_around(curves, grid[chosen.astype(int)].round(digits), margin)

    @property
    def slack(self) -> float:
        """Positions that were rounded on export still count as the same."""
        return 0.01 * self.recipe.step

    def _profile(self, scan: Scan) -> "_Profile | None":
        x, z = self._levelled(scan)
        if (~np.isnan(z)).sum() < 2:
            return None
        profile = _Profile(x, z, self)
        levelled_wrongly = self.recipe.options.level != "none" and profile.lost_an_end
        return None if levelled_wrongly else profile

    def _levelled(self, scan: Scan) -> tuple[Array, Array]:
        (x, z), options = self.recipe.placed(scan), self.recipe.options
        if options.crop:
            inside = (x >= options.crop[0] - self.slack) & (x <= options.crop[1] + self.slack)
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

    def read(self, scan: Scan, features: Sequence[Specification]) -> list[float | Excursion]:
        names, values = list(map(self._name, features)), dict[int, float | Excursion]()
        for name in dict.fromkeys(names):
            if own := channel_of(self.recipe.unfolded(scan), name):
                asked = [n for n, each in enumerate(names) if each == name]
                found = self.gauges[name].read(Scan(own.z, own.x), [features[n] for n in asked])
                values.update(zip(asked, found, strict=True))
        return [values.get(n, np.nan) for n in range(len(features))]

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
        self.widths = self.edges[1:] - self.edges[:-1]
        self.holes = self.widths > recipe.max_gap
        if len(valid) < len(z):
            self.holes |= np.diff(valid, prepend=-1, append=len(z)) > 1
        self.dropouts, self.wide, self.lost_an_end = self.holes, self.holes, False
        if self.holes.any():
            self._weigh_holes(recipe, first, last)

    def _weigh_holes(self, recipe: ProfileRecipe, first: float, last: float) -> None:
        # Where the baseline had no readings either, as in a shadow, a hole is part of the shape.
        starts = np.searchsorted(recipe.x, self.edges[:-1], side="right")
        stops = np.searchsorted(recipe.x, self.edges[1:], side="left")
        starts[0], stops[-1] = 0, np.searchsorted(recipe.x, last, side="right")
        self.dropouts = self.holes & (stops > starts)
        bridged = max(_BRIDGED_STEPS * recipe.step, _BRIDGED_SHARE * (last - first))
        self.wide = self.dropouts & (self.widths > bridged)
        whole_datum = self.wide & (self.widths > steps.DATUM_SHARE * (last - first))
        self.lost_an_end = bool(whole_datum[[0, -1]].any())

    def read(self, feature: Specification) -> float | Excursion:
        if bounds := list(bounds_of(feature)):
            return self._against(feature, bounds)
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

    def _against(self, feature: Specification, bounds: Sequence[Bound]) -> float | Excursion:
        """A curve with readings missing can be out, but it is in only if they can hide nothing."""
        found, stretch = [], None
        for bound in bounds:
            if stretch is None or not feature.span:  # a window's two limits have the same corners
                stretch = self._along(bound.x)
            x, z = stretch
            if len(x):
                at = (bound.side * (z - (limits := bound.at(x)))).argmax()
                found.append(Excursion(feature, x[at], z[at], limits[at], bound.side))
        furthest = max(found, key=lambda each: each.beyond, default=None)
        if furthest and furthest.beyond > 0:
            return furthest
        seen = len(found) == len(bounds) and not any(map(self._may_hide_a_crossing, bounds))
        return furthest if furthest and seen else np.nan

    def _along(self, corners: Array) -> tuple[Array, Array]:
        """x and z between the outer corners: the readings, then each corner that has one."""
        slack = self.gauge.slack
        inside = (self.x >= corners[0] - slack) & (self.x <= corners[-1] + slack)
        heights = steps.resample(self.all_x, self.all_z, corners, self.gauge.recipe.max_gap)
        x, z = np.concatenate([self.x[inside], corners]), np.concatenate([self.z[inside], heights])
        return x[known := ~np.isnan(z)], z[known]

    def _may_hide_a_crossing(self, bound: Bound) -> bool:
        first, last = bound.x[0] + self.gauge.slack, bound.x[-1] - self.gauge.slack
        if first < self.edges[0] or last > self.edges[-1]:  # a curve that ends early
            return True
        if not self.dropouts.any():
            return False
        gaps = np.flatnonzero(self.dropouts & (self.edges[1:] > first) & (self.edges[:-1] < last))
        if not len(gaps) or self.wide[gaps].any():
            return bool(len(gaps))
        ends = np.column_stack([self.edges[gaps], self.edges[gaps + 1]])
        across = np.column_stack([ends, bound.x.clip(ends[:, :1], ends[:, 1:])])
        tightest = (bound.side * bound.at(across)).min(axis=1)
        return bool((self._reach(bound.side)[gaps] > tightest).any())

    def _extreme(self, side: int) -> int | None:
        """The highest reading or the lowest, unless a hole may hide one further out."""
        top = int((side * self.z).argmax())
        if not self.holes.any():
            return top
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
