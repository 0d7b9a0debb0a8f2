"""How a scan of a surface becomes a vector: decided on the baseline, then frozen into the model."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from pydantic import JsonValue

from varisource.errors import ScanMismatchError
from varisource.prepare.prepared import POSE_COLUMNS, Prepared
from varisource.prepare.surfaces import storing
from varisource.prepare.surfaces.fusing import Fuser
from varisource.prepare.surfaces.geometry import moved, size_of, some
from varisource.prepare.surfaces.reference import Reference
from varisource.prepare.surfaces.registration import FEWEST_ON_PART, register
from varisource.prepare.surfaces.sampling import Sampler
from varisource.prepare.surfaces.scene import FEWEST_POINTS, Cut, Scene
from varisource.prepare.surfaces.strays import StraySearch
from varisource.progress import Progress, silent
from varisource.scans import Array, Scan
from varisource.units import METRES
from varisource_schemas.recipe import RecipeOptions

_LEAST_OVERLAP = 0.3


@dataclass(frozen=True, eq=False)
class Stages:
    """One scan on its way through the recipe. Points are (n, 3)."""

    raw: Array  # in the sensor's frame
    cropped: Array  # the part alone, in the table's frame
    registered: Array | None  # in the reference's frame
    vector: Array
    pose: Array  # (6,), as in POSE_COLUMNS
    failure: str


@dataclass(frozen=True, eq=False)
class _Outcome:
    vector: Array | float = np.nan
    pose: Array | float = np.nan
    registered: Array | None = None
    outside: float = 0.0
    bare: float = np.nan
    strays: Array | float = np.nan
    failure: str = ""


@dataclass(frozen=True, eq=False)
class SurfaceRecipe:
    """A vector holds the signed distance from each of `samples` along its normal.

    The sampler has more sites than there are samples: those that are often missing or lie on an
    edge still take their readings, which then count neither as shape nor as out of place.
    """

    options: RecipeOptions
    unit: str
    scene: Scene
    reference: Reference | None  # None for fixtured parts
    sampler: Sampler
    used: Array  # (sites,) bool
    faces: Array  # (triangles, 3), indices of samples
    home: Array  # (3,): where the middle of a part usually lies, in the table's frame
    from_nominal: bool = False

    @property
    def step(self) -> float:
        return self.sampler.step

    @cached_property
    def samples(self) -> Array:
        return np.asarray(self.sampler.sites[self.used] * [1, 1, not self.sampler.is_grid])

    @cached_property
    def normals(self) -> Array:
        return np.asarray(self.sampler.directions[self.used])

    def mismatch(self, scan: Scan) -> str | None:
        """Why this scan is of another kind than the baseline, if it is."""
        if not scan.views:
            return "is a profile, but the model was fitted on surfaces; fit a model on profiles"
        if self.unit and self.unit not in METRES and any(view.metres for view in scan.views):
            return f"states its unit, which can't be converted to the model's {self.unit!r}"
        return None

    def describe(self) -> str:
        steps = ["the table is removed" if self.scene.has_table else "no table is removed"]
        target = "the nominal shape" if self.from_nominal else "a typical part"
        steps.append(f"parts are registered to {target}" if self.reference else "parts stay put")
        crops = self.options.surface.model_dump(include={"crop_x", "crop_y", "crop_z"})
        steps += [
            f"{name[-1]} is cropped to {c[0]:g} to {c[1]:g}" for name, c in crops.items() if c
        ]
        if not self.options.builtin_codes:
            steps.append("the built-in no-reading codes are real values")
        way = "as heights on a grid" if self.sampler.is_grid else "along the surface's normals"
        return (
            f"Scans are compared {way}, at {len(self.samples):,} points "
            f"{f'{self.step:.3g} {self.unit}'.strip()} apart; {'; '.join(steps)}."
        )

    def prepare(self, scans: Sequence[Scan], progress: Progress = silent) -> Prepared:
        vectors = np.empty((len(scans), len(self.samples)), np.float32)
        outside, poses = np.zeros(len(scans)), np.empty((len(scans), len(POSE_COLUMNS)))
        bare, strays, failures = np.empty(len(scans)), np.empty((len(scans), 5)), {}
        for row, scan in enumerate(scans):
            if cause := self.mismatch(scan):
                raise ScanMismatchError(f"Part {scan.part_id or row + 1} {cause}.")
            if row % 20 == 0:
                progress(row / len(scans), "Preparing the scans")
            done = self._follow(self._cut(scan))
            vectors[row], outside[row], poses[row] = done.vector, done.outside, done.pose
            bare[row], strays[row] = done.bare, done.strays
            if done.failure:
                failures[row] = done.failure
        return Prepared(vectors, outside, poses, failures, bare, strays)

    def stages(self, scan: Scan) -> Stages:
        if cause := self.mismatch(scan):
            raise ScanMismatchError(f"The scan {cause}.")
        cut = self._cut(scan)
        done = self._follow(cut)
        return Stages(
            Fuser(self.options, self.unit).raw(scan),
            cut.part,
            done.registered,
            np.full(len(self.samples), done.vector, np.float32),
            np.full(len(POSE_COLUMNS), done.pose),
            done.failure,
        )

    def shapes(self, vectors: Array) -> Array:
        """(parts, points) to (parts, points, 3)."""
        return np.asarray(self.samples + vectors[..., None] * self.normals)

    def state(self) -> tuple[dict[str, JsonValue], dict[str, Array]]:
        return storing.flatten(self)

    @classmethod
    def from_state(cls, fields: Mapping[str, JsonValue], arrays: Mapping[str, Array]) -> Self:
        """Raises ValueError on anything unsound."""
        return cls(**storing.restore(fields, arrays))

    @cached_property
    def _levels(self) -> Array | float:
        return np.asarray(self.sampler.sites[self.used, 2]) if self.sampler.is_grid else 0.0

    @cached_property
    def _stray_search(self) -> StraySearch:
        return StraySearch.of(self.sampler, self.used)

    def _cut(self, scan: Scan) -> Cut:
        return self.scene.cut(Fuser(self.options, self.unit), scan, self.reference is None)

    def _follow(self, cut: Cut) -> _Outcome:
        if len(cut.part) < (FEWEST_POINTS if self.reference else 1):
            where = "on the table" if self.scene.has_table else "in the scan"
            return _Outcome(failure=f"no part was found {where}")
        motion, pose, points, rest = np.eye(4), np.zeros(len(POSE_COLUMNS)), cut.part, cut.rest
        if reference := self.reference:
            ratio = size_of(some(points, 2000)) / reference.size
            if not 0.1 < ratio < 5:
                return _Outcome(
                    failure=f"what was scanned is {ratio:.2g} times the size of the reference "
                    "part; check the part and the unit"
                )
            fit = register(points, reference, self.scene.has_table)
            if fit.on_part < FEWEST_ON_PART:
                return _Outcome(
                    failure=f"it won't register, since only {fit.on_part:.0%} of it fits the "
                    "reference part; it may be another part, or lie another way up"
                )
            motion, pose = fit.motion, self._pose(fit.motion, reference)
            points, rest = moved(points, motion), moved(rest, motion)
            near = reference.distances(rest) < reference.tolerance
        else:
            near = self.sampler.locate(rest)[2]
        points = np.concatenate([points, rest[near]]) if near.any() else points
        sampled = self.sampler.sample(points)
        vector = sampled.deviations[self.used] + self._levels
        seen = 1 - np.isnan(vector).mean()
        if self.reference and seen < _LEAST_OVERLAP:
            return _Outcome(
                failure=f"it won't register, since it covers only {seen:.0%} of the reference part"
            )
        if not seen:
            return _Outcome(failure="none of its readings lie where the baseline's parts do")
        set_aside = np.concatenate([moved(cut.loose, motion), rest[~near], sampled.unused])
        strays = self._stray_search.measure(set_aside, sampled.deviations)
        bare = np.isnan(sampled.deviations).mean()
        return _Outcome(vector, pose, points, sampled.outside, bare, strays)

    def _pose(self, motion: Array, reference: Reference) -> Array:
        back = np.linalg.inv(motion)
        (xx, _, _), (yx, _, _), (zx, zy, zz) = back[:3, :3]
        angles = np.arctan2([yx, zy, -zx], [xx, zz, np.hypot(xx, yx)])
        return np.append(moved(reference.centre[None], back)[0] - self.home, np.degrees(angles))
