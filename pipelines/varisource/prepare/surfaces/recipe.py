"""The recipe for surfaces."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, Self

import numpy as np
from pydantic import JsonValue

from varisource.errors import ScanMismatchError
from varisource.numerics.batching import Rows, SpilledTable, batches, sample_size, working_batches
from varisource.prepare.inputs import Parts
from varisource.prepare.recipe import Prepared, PreparedBaseline, Recipe, RecipeKind
from varisource.prepare.surfaces import storing
from varisource.prepare.surfaces.fusing import Fuser
from varisource.prepare.surfaces.geometry import (
    dot,
    move,
    moved,
    rotations,
    size_of,
    some,
    unit_length,
)
from varisource.prepare.surfaces.nominal import Nominal
from varisource.prepare.surfaces.pose_effects import PoseEffects
from varisource.prepare.surfaces.reference import Reference, jacobian
from varisource.prepare.surfaces.registration import FEWEST_ON_PART, register
from varisource.prepare.surfaces.sampling import Sampler
from varisource.prepare.surfaces.scene import FEWEST_POINTS, GLIMPSE_POINTS, Cut, Scene
from varisource.prepare.surfaces.strays import StraySearch
from varisource.progress import Progress
from varisource.scans import Array, Scan
from varisource.units import METRES, Units, quantity
from varisource_schemas.parts import Pose
from varisource_schemas.recipe import RecipeOptions

_LEAST_OVERLAP = 0.3
_POSE_PARTS = 600  # the most that its effects are learnt on
_POSE_VALUES = len(Pose.model_fields)


@dataclass(frozen=True, eq=False)
class Stages:
    """One scan on its way through the recipe. Points are (n, 3)."""

    raw: Array  # in the sensor's frame
    cropped: Array  # the part alone, in the table's frame
    registered: Array | None  # in the reference's frame
    vector: Array
    pose: Array  # (6,), as in `Pose`
    failure: str


@dataclass(frozen=True, eq=False)
class _Outcome:
    vector: Array | float = np.nan
    pose: Array | float = np.nan
    registered: tuple[Array, ...] = ()
    outside: float = 0.0
    bare: float = np.nan
    strays: Array | float = np.nan
    viewpoint: Array | float = np.nan
    coverage: Array | float = 0.0
    failure: str = ""


def _wrong_size(ratio: float, usual: str) -> _Outcome:
    inches = (
        ", as if it were in inches" if 0.85 < ratio * METRES["in"] / METRES["mm"] < 1.15 else ""
    )
    return _Outcome(
        failure=f"what was scanned is {quantity(ratio, '')} times the size of the {usual}"
        f"{inches}; check the part and the unit"
    )


@dataclass(frozen=True, eq=False)
class SurfaceRecipe:
    """A vector holds the signed distance from each of `samples` along its normal.

    The sampler has more sites than there are samples: those that are often missing or lie on an
    edge still take their readings, which then count neither as shape nor as out of place.
    """

    kind: ClassVar[RecipeKind] = "surface"
    share_of_fit: ClassVar[float] = 0.5
    channels: ClassVar[Mapping[str, Recipe]] = {}
    x: ClassVar[Array] = np.empty(0)
    is_wide: ClassVar[bool] = True
    lengths_vary: ClassVar[bool] = False

    options: RecipeOptions
    unit: str
    scene: Scene
    reference: Reference | None  # None for fixtured parts
    sampler: Sampler
    used: Array  # (sites,) bool
    faces: Array  # (triangles, 3), indices of samples
    home: Array  # (3,): where the middle of a part usually lies, in the table's frame
    from_nominal: bool = False
    nominal: Nominal | None = None  # format 2 didn't keep it
    pose_effects: PoseEffects | None = None

    @property
    def step(self) -> float:
        return self.sampler.step

    @cached_property
    def samples(self) -> Array:
        return np.asarray(self.sampler.sites[self.used] * [1, 1, not self.sampler.is_grid])

    @cached_property
    def normals(self) -> Array:
        return np.asarray(self.sampler.directions[self.used])

    @property
    def points(self) -> Array:
        return self.samples

    @property
    def n_readings(self) -> int:
        return len(self.samples)

    def units(self, unit: str, x_unit: str | None) -> Units:
        return Units(self.unit, self.unit, of_surface=True)

    def mismatch(self, scan: Scan) -> str | None:
        if not scan.views:
            return "is a profile, but the model was fitted on surfaces; fit a model on profiles"
        if self.unit and self.unit not in METRES and any(view.metres for view in scan.views):
            return f"states its unit, which can't be converted to the model's {self.unit!r}"
        return None

    def check_layout(self, scans: list[Scan]) -> None:
        """Any layout is registered."""

    def describe(self, x_unit: str = "") -> str:
        steps = ["the table is removed" if self.scene.has_table else "no table is removed"]
        target = "the nominal shape" if self.from_nominal else "a typical part"
        steps.append(f"parts are registered to {target}" if self.reference else "parts stay put")
        if datum := self.options.surface.datum:
            steps[-1] += f" by {len(datum)} datum region{'s' * (len(datum) > 1)}"
        crops = self.options.surface.model_dump(include={"crop_x", "crop_y", "crop_z"})
        steps += [
            f"{name[-1]} is cropped to {c[0]:g} to {c[1]:g}" for name, c in crops.items() if c
        ]
        if self.pose_effects:
            steps.append("what the way a part lies does to its readings is taken out")
        if not self.options.builtin_codes:
            steps.append("the built-in no-reading codes are real values")
        way = "as heights on a grid" if self.sampler.is_grid else "along the surface's normals"
        return (
            f"Scans are compared {way}, at {len(self.samples):,} points "
            f"{quantity(self.step, self.unit, 3)} apart; {'; '.join(steps)}."
        )

    def prepare(self, scans: Parts) -> Prepared:
        if isinstance(scans, np.ndarray):
            raise ScanMismatchError("The model is of surfaces. Give it the scans of `read(path)`.")
        vectors = np.empty((len(scans), len(self.samples)), np.float32)
        outside, poses = np.zeros(len(scans)), np.empty((len(scans), _POSE_VALUES))
        bare, strays, failures = np.empty(len(scans)), np.empty((len(scans), 5)), {}
        viewpoints, coverage = np.empty((len(scans), 3)), np.empty_like(vectors)
        for row, scan in enumerate(scans):
            if cause := self.mismatch(scan):
                raise ScanMismatchError(f"Part {scan.part_id or row + 1} {cause}.")
            done = self._judged(scan, self._cut(scan))
            vectors[row], outside[row], poses[row] = done.vector, done.outside, done.pose
            bare[row], strays[row], viewpoints[row] = done.bare, done.strays, done.viewpoint
            coverage[row] = done.coverage
            if done.failure:
                failures[row] = done.failure
        return Prepared(vectors, outside, poses, failures, bare, strays, {}, viewpoints, coverage)

    def prepare_baseline(self, parts: Parts, progress: Progress) -> PreparedBaseline:
        table, failures = SpilledTable(len(self.samples)), dict[int, str]()
        bare, strays = np.empty(len(parts)), np.empty((len(parts), 5))
        viewpoints, coverage = np.empty((len(parts), 3)), SpilledTable(len(self.samples))
        poses = np.empty((len(parts), _POSE_VALUES))
        for rows in batches(len(parts), len(self.samples), most=20):
            progress(rows.start / len(parts), "Preparing the scans")
            prepared = self.prepare(parts[rows])
            assert prepared.coverage is not None
            table.append(prepared.vectors)
            coverage.append(prepared.coverage)
            bare[rows], strays[rows] = prepared.bare, prepared.strays
            viewpoints[rows], poses[rows] = prepared.viewpoints, prepared.poses
            failures |= {rows.start + row: cause for row, cause in prepared.failures.items()}
        vectors = Rows(table, np.arange(len(parts)))
        return PreparedBaseline(
            vectors, failures, bare, strays, viewpoints, Rows(coverage, vectors.order), poses
        )

    def without_pose(self, vectors: Rows, poses: Array, viewpoints: Array) -> tuple[Self, Rows]:
        """A recipe that takes out what the pose does to these parts, which are in random order,
        and their vectors as it gives them."""
        if not self.reference:
            return self, vectors
        lay, kernel = self._lay(poses, viewpoints), self.sampler.kernel[self.used][:, self.used]
        first = vectors[: sample_size(vectors.shape[1], _POSE_PARTS)]
        found = PoseEffects.fit(lay[: len(first)], first, kernel, self._rigid(self.reference))
        if not found:
            return self, vectors
        effects, biases = found
        # The table keeps its rows, whose order is that of time.
        table, places = SpilledTable(len(self.samples)), np.zeros(vectors.table.shape[0], np.intp)
        places[vectors.order] = np.arange(len(vectors))
        for rows in working_batches(*vectors.table.shape):
            own, block = places[rows], vectors.table[np.arange(len(places))[rows]]
            bias = effects.bias(lay[own], block)
            bias[own < len(first)] = biases[own[own < len(first)]]
            table.append(block - bias)
        return replace(self, pose_effects=effects), Rows(table, vectors.order)

    def view_cosines(self, viewpoints: Array) -> Array:
        """(parts, samples), given `Prepared.viewpoints` (parts, 3): the cosine of each sample's
        angle of view. It is 1 face on, 0 edge on, and less where the surface faces away."""
        sites, normals = self._surface
        sights = viewpoints[:, None] - sites
        return np.asarray(dot(sights, normals) / np.sqrt(dot(sights, sights)), np.float32)

    def stages(self, scan: Scan) -> Stages:
        if cause := self.mismatch(scan):
            raise ScanMismatchError(f"The scan {cause}.")
        cut = self._cut(scan)
        done = self._judged(scan, replace(cut, part=cut.part.copy()))
        return Stages(
            Fuser(self.options, self.unit).raw(scan),
            cut.part,
            np.concatenate(done.registered) if done.registered else None,
            np.full(len(self.samples), done.vector, np.float32),
            np.full(_POSE_VALUES, done.pose),
            done.failure,
        )

    def shapes(self, vectors: Array) -> Array:
        """(parts, points) to (parts, points, 3)."""
        return np.asarray(self.samples + vectors[..., None] * self.normals)

    def heights(self, vectors: Array) -> Array:
        return vectors

    curves = heights

    def lengths(self, vectors: Array) -> Array:
        return np.zeros(len(vectors))

    def hidden_share(self, vectors: Array, weights: Array) -> Array:
        """All the holes count as one."""
        return np.asarray(np.isnan(vectors) @ weights)

    def place(self, vector: Array, point: int) -> list[float]:
        return list(self.shapes(vector)[point].tolist())

    def extent(self, marked: Array, point: int) -> float:
        """Of the widest disc that is mostly marked."""
        distances = np.linalg.norm(self.samples - self.samples[point], axis=1)
        inside = np.where(marked, 1, -1)[distances.argsort()].cumsum().argmax() + 1
        return float(2 * self.step * np.sqrt(inside / np.pi))

    def state(self) -> tuple[dict[str, JsonValue], dict[str, Array]]:
        return storing.flatten(self)

    @classmethod
    def from_state(cls, fields: Mapping[str, JsonValue], arrays: Mapping[str, Array]) -> Self:
        """Raises ValueError on anything unsound."""
        return cls(**storing.restore(fields, arrays))

    @cached_property
    def _surface(self) -> tuple[Array, Array]:
        """The typical part's places and normals at the samples, on a grid too."""
        return self.sampler.sites[self.used], self.sampler.normals[self.used]

    @cached_property
    def _levels(self) -> Array | float:
        return np.asarray(self.sampler.sites[self.used, 2]) if self.sampler.is_grid else 0.0

    @cached_property
    def _stray_search(self) -> StraySearch:
        return StraySearch.of(self.sampler, self.used)

    def _lay(self, poses: Array, viewpoints: Array) -> Array:
        """The inputs of `PoseEffects`. A tilt on a table comes of the shape, so it is left out."""
        centre, size = (self.reference.centre, self.reference.size) if self.reference else (0, 1)
        sights, angles = unit_length(viewpoints - centre), np.radians(poses[:, 3:])
        if self.scene.has_table:
            sights = (rotations(angles[:, [1, 2, 0]] * [1, 1, 0]) @ sights[..., None])[..., 0]
        return np.column_stack([sights[:, :2], angles[:, 0], poses[:, :2] / size])

    def _rigid(self, reference: Reference) -> Array:
        """(samples, motions): what each motion that registration may make does, for each step."""
        sites, normals = self._surface
        arms = (sites - reference.centre) / (reference.size / np.sqrt(12))
        rows = jacobian(arms.T, normals.T, np.zeros(len(sites)), reference.free)[:-1]
        return np.asarray((self.step * rows / dot(normals, self.normals)).T)

    def _cut(self, scan: Scan) -> Cut:
        return self.scene.cut(Fuser(self.options, self.unit), scan, self.reference is None)

    def _judged(self, scan: Scan, cut: Cut) -> _Outcome:
        """A wrong unit shows in many ways, so it is looked for whenever little was measured."""
        done = self._follow(cut)
        if self.scene.size and np.isnan(done.vector).mean() > 0.5:
            points = Fuser(self.options, self.unit).glimpse(scan, GLIMPSE_POINTS)
            ratio = size_of(points) / self.scene.size if len(points) >= FEWEST_POINTS else 1.0
            if not 0.15 < ratio < 5:
                return _wrong_size(ratio, "baseline's scans")
        return done

    def _follow(self, cut: Cut) -> _Outcome:
        """It moves the cut's part in place, which may be millions of points."""
        if len(cut.part) < (FEWEST_POINTS if self.reference else 1):
            where = "on the table" if self.scene.has_table else "in the scan"
            return _Outcome(failure=f"no part was found {where}")
        motion, pose, points, rest = np.eye(4), np.zeros(_POSE_VALUES), cut.part, cut.rest
        if reference := self.reference:
            ratio = size_of(some(points, 2000)) / reference.size
            if not 0.1 < ratio < 5:
                return _wrong_size(ratio, "reference part")
            fit = register(points, reference, self.scene.has_table)
            if fit.on_part < FEWEST_ON_PART:
                return _Outcome(
                    failure=f"it won't register, since only {fit.on_part:.0%} of it fits the "
                    "reference part; it may be another part, or lie another way up"
                )
            motion, pose = fit.motion, self._pose(fit.motion, reference)
            points, rest = move(points, motion), moved(rest, motion)
            near = (
                reference.distances(rest) < reference.tolerance if len(rest) else np.zeros(0, bool)
            )
        else:
            near = self.sampler.locate(rest)[2]
        readings = (points, rest[near]) if near.any() else (points,)
        sampled = self.sampler.sample(*readings)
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
        viewpoint = moved(cut.viewpoint[None], motion)[0]
        if self.pose_effects:
            lay = self._lay(pose[None], viewpoint[None])
            vector -= self.pose_effects.bias(lay, vector[None])[0]
        coverage = sampled.coverage[self.used]
        return _Outcome(vector, pose, readings, sampled.outside, bare, strays, viewpoint, coverage)

    def _pose(self, motion: Array, reference: Reference) -> Array:
        back = np.linalg.inv(motion)
        (xx, _, _), (yx, _, _), (zx, zy, zz) = back[:3, :3]
        angles = np.arctan2([yx, zy, -zx], [xx, zz, np.hypot(xx, yx)])
        return np.append(moved(reference.centre[None], back)[0] - self.home, np.degrees(angles))
