"""The surface that scans are registered to, and robust point-to-plane ICP against it."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from varisource.prepare.surfaces import features
from varisource.prepare.surfaces.geometry import (
    middle_of,
    motion,
    moved,
    nearest_known,
    principal_axes,
    rotations,
    size_of,
)
from varisource.prepare.surfaces.outline import Outline
from varisource.scans import Array

_MOST_VOXELS = 600_000
_FARTHEST_VOXEL = 1e6
ON_TABLE = slice(2, 5)  # the turn about z, and the shifts along x and y


class Match(NamedTuple):
    """Of readings (..., 3, n), in voxels."""

    nearest: Array  # (..., n): a point of the reference
    normals: Array  # (3, ..., n): that point's
    across: Array  # (..., n): the distance along it
    along: Array  # (3, ..., n): the rest of the way
    overhang: Array  # (..., n): how much of that is beyond the reference's rim


@dataclass(frozen=True, eq=False)
class _Voxels:
    """The reference for quick look-ups. Places are float32 with x, y and z in rows, and are
    counted in voxels from its centre."""

    side: float
    corner: Array  # (3, 1)
    last: Array  # (3, 1): the highest index along each axis
    strides: Array  # (3,)
    owners: Array  # (voxels,): a nearby point
    surface: Array  # (6, points): places, then normals
    weights: Array


@dataclass(frozen=True, eq=False)
class Reference:
    points: Array  # (n, 3), about `step` apart
    normals: Array  # (n, 3)
    weights: Array  # (n,): high on the datum
    step: float
    tolerance: float  # a reading further off than this is not on the part
    usual_misfit: float
    seated: bool = False  # parts rest flat on the table, which fixes their height and tilt
    outline: Outline | None = None  # where it adds to what the surface says of the pose
    plain_turn: bool = False  # a short search finds how a part is turned on the table

    @cached_property
    def centre(self) -> Array:
        return np.asarray(self.points.mean(axis=0))

    @cached_property
    def size(self) -> float:
        return size_of(self.points)

    @cached_property
    def axes(self) -> Array:
        return principal_axes(self.points)

    @cached_property
    def landmarks(self) -> features.Landmarks:
        return features.landmarks(self.points, self.landmark_step)

    @property
    def landmark_step(self) -> float:
        return max(self.size / 45, 1.5 * self.step)

    @property
    def free(self) -> slice:
        """Which of the three turns and three shifts a part is fitted by."""
        return ON_TABLE if self.seated else slice(0, 6)

    def moved(self, by: Array) -> Self:
        points, normals = moved(self.points, by), self.normals @ by[:3, :3].T
        outline = self.outline and self.outline.moved(by)
        return replace(self, points=points, normals=normals, outline=outline)

    def locate(self, points: Array) -> tuple[Array, Array]:
        """For each of the points (n, 3): a nearby one of the reference, and the distance along
        its normal."""
        match = self._match(_placed(*self._in_voxels(points, np.eye(4))))
        return match.nearest, match.across.astype(np.float64) * self._voxels.side

    def distances(self, points: Array, motions: Array | None = None) -> Array:
        """(..., n): of the points (n, 3), after each of the motions (..., 4, 4)."""
        by = np.eye(4) if motions is None else motions
        match = self._match(_placed(*self._in_voxels(points, by)))
        squares = match.across**2 + match.overhang**2
        return np.asarray(np.sqrt(squares, dtype=np.float64) * self._voxels.side)

    def misfit(self, points: Array, motions: Array) -> Array:
        """The mean square of the distances, in tolerances and capped at one."""
        distances = self.distances(points, motions) / self.tolerance
        return np.asarray((np.minimum(distances, 1) ** 2).mean(-1))

    def icp(self, points: Array, starts: Array, rounds: int, *, flat: bool, fine: bool) -> Array:
        """Improve motions (k, 4, 4) side by side. `flat` keeps the part on the table. Only a
        `fine` fit, which is of one motion, goes by the datum.

        Readings that hang over the reference's rim are drawn back to it, which roughly places a
        part whose walls can't be seen. Damping leaves alone whatever a symmetric part doesn't
        determine.
        """
        free, side = ON_TABLE if flat else slice(0, 6), self._voxels.side
        readings, turned, shifted = self._in_voxels(points, starts)
        step, tolerance, size = self.step / side, self.tolerance / side, self.size / side
        identity, change = np.eye(free.stop - free.start), np.zeros((len(starts), 6))
        for _ in range(rounds):
            placed = _placed(readings, turned, shifted)
            match, arms = self._match(placed), placed.swapaxes(0, 1) * np.float32(1 / size)
            squares = match.across**2 + match.overhang**2
            trust = self._voxels.weights.take(match.nearest) if fine else np.float32(1)
            usual = _medians((squares * trust)[:, :: 1 + len(points) // 500])
            scale = 30 * usual + (step / 20 if fine else tolerance) ** 2
            weights = trust / (1 + squares * np.minimum(3 * trust, 1) / scale)
            if fine:
                weights *= squares < (2 * tolerance) ** 2
            sums = _normal_equations(arms, match.normals, match.across, weights, free)
            if len(hanging := np.flatnonzero(match.overhang.any(axis=0))):
                overhang, along = match.overhang.take(hanging, -1), match.along.take(hanging, -1)
                pull = weights.take(hanging, -1) * (overhang > 0) * (0.5 if fine else 1)
                outward = along / (np.sqrt((along**2).sum(axis=0)) + 1e-9)
                sums += _normal_equations(arms.take(hanging, -1), outward, overhang, pull, free)
            if fine and self.outline:
                sums += self._outline_equations(self.outline, placed[0], match, free)
            damping = (2e-5 if fine else 2e-4) * weights.sum(axis=1)[:, None, None] + 1e-12
            left = sums[..., :-1] + damping * identity
            change[:, free] = -np.linalg.solve(left, sums[..., -1:])[..., 0]
            turn = rotations(change[:, :3] / size)
            turned, shifted = turn @ turned, turn @ shifted + change[:, 3:, None]
            if np.abs(change).max() < step / (100 if fine else 10):
                break
        return motion(turned, self.centre + side * shifted[..., 0] - turned @ middle_of(points))

    def _outline_equations(
        self, outline: Outline, placed: Array, match: Match, free: slice
    ) -> Array:
        side = self._voxels.side
        errors = outline.overhangs(placed.T * side + self.centre, match.nearest[0]) / side
        weights = outline.weights[None] / (1 + (errors * side / self.step) ** 2)
        arms = ((outline.points - self.centre) / self.size).T[:, None]
        errors = np.where(np.isfinite(errors), errors, 0)[None]
        return _normal_equations(arms, outline.directions.T[:, None], errors, weights, free)

    def _in_voxels(self, points: Array, motions: Array) -> tuple[Array, Array, Array]:
        """The points (3, n) about their middle, and the rotations and the shifts (..., 3, 1)
        that do to them what the motions do."""
        middle, side, turned = middle_of(points), self._voxels.side, motions[..., :3, :3]
        shifted = (turned @ middle + motions[..., :3, 3] - self.centre) / side
        readings = np.subtract(points.T, middle[:, None], order="C") / side
        far = _FARTHEST_VOXEL
        return (
            readings.clip(-far, far).astype(np.float32),
            turned,
            shifted.clip(-far, far)[..., None],
        )

    def _match(self, placed: Array) -> Match:
        voxels = self._voxels
        cells = np.minimum(np.maximum(np.floor(placed - voxels.corner), 0), voxels.last)
        nearest = voxels.owners.take((voxels.strides @ cells).astype(np.intp))
        surface = voxels.surface.take(nearest, 1)
        along, normals = placed.swapaxes(0, -2) - surface[:3], surface[3:]
        across = np.einsum("i...,i...->...", along, normals)
        along -= across * normals
        beside = np.sqrt(np.einsum("i...,i...->...", along, along))
        overhang = np.maximum(beside - 0.7 * (self.step / voxels.side + 1), 0)
        return Match(nearest, normals, across, along, overhang)

    @cached_property
    def _voxels(self) -> _Voxels:
        margin = self.size / 20
        corner, extent = self.points.min(axis=0) - margin, np.ptp(self.points, axis=0) + 2 * margin
        side = max(0.8 * self.step, float(np.cbrt(extent.prod() / _MOST_VOXELS)))
        owner = np.full((extent / side).astype(int) + 1, -1, np.intp)
        owner[tuple(((self.points - corner) / side).astype(int).T)] = np.arange(len(self.points))
        return _Voxels(
            side,
            ((corner - self.centre) / side).astype(np.float32)[:, None],
            np.array(owner.shape, np.float32)[:, None] - 1,
            np.array(owner.strides, np.float32) / owner.itemsize,
            nearest_known(owner).ravel(),
            np.hstack([(self.points - self.centre) / side, self.normals]).T.astype(np.float32, "C"),
            self.weights.astype(np.float32),
        )


def jacobian(arms: Array, directions: Array, errors: Array, free: slice) -> Array:
    """(free + 1, ...): how each error answers a small turn and shift, and then the error itself.
    `arms` and `directions` are (3, ...)."""
    (x, y, z), (a, b, c) = arms, directions
    if free == ON_TABLE:
        return np.array([x * b - y * a, a, b, errors])
    return np.array([y * c - z * b, z * a - x * c, x * b - y * a, a, b, c, errors])


def _normal_equations(
    arms: Array, directions: Array, errors: Array, weights: Array, free: slice
) -> Array:
    """(k, free, free + 1): the matrix, with the right-hand side beside it."""
    rows = jacobian(arms, directions, errors, free)
    return np.asarray((rows[:-1] * weights).swapaxes(0, 1) @ rows.transpose(1, 2, 0), np.float64)


def _placed(readings: Array, turned: Array, shifted: Array) -> Array:
    return np.asarray(turned.astype(np.float32) @ readings + shifted.astype(np.float32))


def _medians(rows: Array) -> Array:
    """(k, 1). Several times as quick as np.median on so few."""
    ordered, half = np.sort(rows), rows.shape[1] // 2
    return np.asarray((ordered[:, half, None] + ordered[:, -half - 1, None]) / 2)
