"""A surface against a tolerance on its deviation from the nominal mesh, whole or in a zone.

An error of registration shows as deviation on flanks. The back of a solid mesh is ignored, but if
both sides of a wall are scanned, a deviation past half its thickness reads too small.
"""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.spatial import KDTree

from varisource.prepare.surfaces.geometry import dot, some
from varisource.prepare.surfaces.nominal import Nominal
from varisource.prepare.surfaces.recipe import SurfaceRecipe
from varisource.scans import Array
from varisource.units import percent, quantity
from varisource_schemas.capability import Specification

_NEIGHBOURS, _REACH = 9, 1.8  # the readings of so many samples count, within so many steps
_FEWEST_READINGS = 5  # for a median that two wild ones can't set
_MOST_PER_SAMPLE = 4  # a denser scan is thinned
_SAME_FACE = 0.3  # the cosine between two normals
_LEAST_SEEN = 0.5  # of a zone


@dataclass(frozen=True, eq=False)
class Deviations:
    """One part's, outward positive. As a float, it is the value that capability is of."""

    tolerance: Specification
    values: Array  # (points,), NaN outside the zone and where there is no reading
    seen: float  # the share of the zone that has values

    @cached_property
    def judged(self) -> Array:
        """(points,): what `tolerance.limits` are about."""
        middle = self.tolerance.middle
        return self.values if middle is None else np.abs(self.values - middle)

    @cached_property
    def out(self) -> Array:
        low, high = self.tolerance.limits
        return np.asarray(self.judged < low if high is None else self.judged > high)

    @property
    def worst(self) -> int | None:
        side = -1 if self.tolerance.high is None else 1
        return int(np.nanargmax(side * self.judged)) if self.seen else None

    def __float__(self) -> float:
        """A part that is mostly unseen can fail, but it can't pass."""
        if self.worst is None or (self.seen < _LEAST_SEEN and not self.out.any()):
            return np.nan
        return float(self.judged[self.worst])


class Tally:
    """For each tolerance, how often each place has been out."""

    def __init__(self) -> None:
        self._counts: dict[Specification, Array] = defaultdict(lambda: np.zeros((2, 1)))

    def add(self, found: Deviations) -> None:
        more = np.stack([found.out, np.isfinite(found.values)])
        self._counts[found.tolerance] = self._counts[found.tolerance] + more

    def shares_out(self, tolerance: Specification) -> Array | None:
        """(points,), of the scans that have a reading there."""
        out, seen = self._counts[tolerance]
        return np.asarray(out / np.where(seen, seen, np.nan)) if seen.any() else None


@dataclass(frozen=True, eq=False)
class NominalGauge:
    recipe: SurfaceRecipe

    def fault(self, tolerance: Specification) -> str | None:
        recipe = self.recipe
        if not recipe.from_nominal:
            return "the model has no nominal mesh; give it one, and fit or train it again"
        if not recipe.nominal:
            return "the model is of 0.1.0, which didn't keep the mesh; fit or train it again"
        if self._zone(tolerance).any():
            return None
        spans = ", ".join(
            f"{axis} = {quantity(own.min(), '', 4)} to {quantity(own.max(), '', 4)}"
            for axis, own in zip("xyz", self.places.round(3).T, strict=True)
        )
        return (
            f"the zone holds none of the model's samples, which lie "
            f"{quantity(recipe.step, recipe.unit, 2)} apart within {spans} on the nominal mesh"
        )

    @cached_property
    def places(self) -> Array:
        """(points, 3): the samples on the nominal mesh, in its own frame."""
        return self._mesh.in_own_frame(self._sites[0])

    def measure(self, registered: Array | None) -> Array:
        """(points,): the median distance from the mesh of the readings (n, 3) around each sample,
        so that one wild reading fails no part. A vector won't do: it is taken to a plane at each
        sample, which is far off on a fillet or a thread."""
        sites, outward = self._sites
        if registered is None or not len(registered):
            return np.full(len(sites), np.nan)
        readings = some(registered, _MOST_PER_SAMPLE * len(sites))
        feet, normals, _ = self._mesh.nearest(readings)
        distances = np.copysign(
            np.linalg.norm(readings - feet, axis=1), dot(readings - feet, normals)
        )
        most = _NEIGHBOURS * max(round(len(readings) / len(self.recipe.used)), 1)
        apart, near = KDTree(feet).query(
            sites, most, distance_upper_bound=_REACH * self.recipe.step
        )
        facing = dot(outward[:, None], normals.take(near, 0, mode="clip"))
        around = distances.take(near, mode="clip") * np.sign(facing)
        counted = np.isfinite(apart) & (np.abs(facing) > _SAME_FACE)
        around, count = np.sort(np.where(counted, around, np.nan)), counted.sum(axis=1)
        middle = np.take_along_axis(around, np.column_stack([(count - 1) // 2, count // 2]), 1)
        return np.where(count >= _FEWEST_READINGS, middle.mean(axis=1), np.nan)

    def deviations(self, measured: Array, tolerance: Specification) -> Deviations:
        zone = self._zone(tolerance)
        seen = float(np.isfinite(measured[zone]).mean())
        return Deviations(tolerance, np.where(zone, measured, np.nan), seen)

    def in_words(self, found: Deviations) -> str:
        unit, unseen = self.recipe.unit, f"{percent(1 - found.seen)} of it has no reading."
        if found.worst is None or np.isnan(float(found)):
            return f"It can't be judged: {unseen}"
        worst, digits = found.values[found.worst], 1 - int(np.log10(self.recipe.step))
        place = ", ".join(quantity(at, "", 6) for at in self.places[found.worst].round(digits))
        side = "inside" if worst < 0 else "outside"
        words = (
            f"Its worst place is {quantity(abs(worst), unit, 3)} {side} the nominal, at ({place})."
        )
        if not found.out.any():
            return words
        share = percent(found.out.sum() / np.isfinite(found.values).sum())
        return f"{words} {share} of what was measured is out of tolerance."

    def _zone(self, tolerance: Specification) -> Array:
        if tolerance.disc:
            *middle, radius = tolerance.disc
            offsets = self.places[:, : len(middle)] - middle
            return np.asarray(dot(offsets, offsets) <= radius**2)
        low, high = np.reshape(tolerance.box or (), (-1, 2)).T
        places, slack = self.places[:, : len(low)], 1e-3 * self.recipe.step  # a face may be a side
        return np.asarray(((places >= low - slack) & (places <= high + slack)).all(axis=1))

    @property
    def _mesh(self) -> Nominal:
        assert self.recipe.nominal
        return self.recipe.nominal

    @cached_property
    def _sites(self) -> tuple[Array, Array]:
        """The places on the mesh nearest to the samples, and its outward normals there."""
        sampler, used = self.recipe.sampler, self.recipe.used
        places, normals, _ = self._mesh.nearest(sampler.sites[used])
        return places, normals * np.copysign(1, dot(normals, sampler.normals[used]))[:, None]
