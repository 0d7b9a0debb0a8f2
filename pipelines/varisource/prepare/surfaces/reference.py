"""The surface that scans are registered to, and robust point-to-plane ICP against it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import ndimage
from scipy.spatial.transform import Rotation

from varisource.prepare.surfaces import features
from varisource.prepare.surfaces.geometry import dot, motion, moved, principal_axes, size_of
from varisource.scans import Array

_MOST_VOXELS = 600_000
ON_TABLE = [2, 3, 4]  # the turn about z, and the shifts along x and y


@dataclass(frozen=True, eq=False)
class Reference:
    points: Array  # (n, 3), about `step` apart
    normals: Array  # (n, 3)
    weights: Array  # (n,): low where parts vary, so that the steady surfaces are the datum
    step: float
    tolerance: float  # a reading further off than this is not on the part
    usual_misfit: float
    seated: bool = False  # parts rest flat on the table, which fixes their height and tilt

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

    def distances(self, points: Array) -> Array:
        across, _, overhang, _, _ = self._match(points)
        return np.asarray(np.hypot(across, overhang))

    def misfit(self, points: Array) -> Array:
        """The mean square of the distances (..., n), in tolerances and capped at one."""
        return np.asarray((np.minimum(self.distances(points) / self.tolerance, 1) ** 2).mean(-1))

    def icp(self, points: Array, starts: Array, rounds: int, *, flat: bool, fine: bool) -> Array:
        """Improve motions (k, 4, 4) side by side. `flat` keeps the part on the table.

        Readings that hang over the reference's rim are drawn back to it, which is all that
        places a part whose walls can't be seen. Damping leaves alone whatever a symmetric part
        doesn't determine.
        """
        free = ON_TABLE if flat else list(range(6))
        for _ in range(rounds):
            placed = moved(points, starts)
            across, normals, overhang, outward, nearest = self._match(placed)
            squares = across**2 + overhang**2
            trust = self.weights.take(nearest) if fine else np.ones_like(squares)
            usual = np.median((squares * trust)[:, :: 1 + len(points) // 500], 1, keepdims=True)
            floor = self.step / 20 if fine else self.tolerance
            weights = trust / (1 + squares * np.minimum(3 * trust, 1) / (30 * usual + floor**2))
            weights *= (squares < (2 * self.tolerance) ** 2) | (not fine)
            arms = (placed - self.centre) / self.size
            left, right = _normal_equations(arms, normals, across, weights)
            if (hanging := (overhang > 0).any(axis=0)).any():
                pull = (weights * (overhang > 0))[:, hanging] * (0.5 if fine else 1)
                rim = _normal_equations(
                    arms[:, hanging], outward[:, hanging], overhang[:, hanging], pull
                )
                left, right = left + rim[0], right + rim[1]
            damping = (2e-5 if fine else 2e-4) * weights.sum(axis=1)[:, None, None] + 1e-12
            left = left[:, free][:, :, free] + damping * np.eye(len(free))
            change = np.zeros((len(starts), 6))
            change[:, free] = -np.linalg.solve(left, right[:, free])[..., 0]
            turn = Rotation.from_rotvec(change[:, :3] / self.size).as_matrix()
            starts = motion(turn, self.centre + change[:, 3:] - turn @ self.centre) @ starts
            if np.abs(change).max() < self.step / (100 if fine else 10):
                break
        return starts

    def nearest(self, points: Array) -> Array:
        """The index of a nearby point of the reference, from a table of voxels."""
        corner, voxel, table = self._lookup
        index = np.zeros(points.shape[:-1], np.intp)
        for axis, count in enumerate(table.shape):
            cell = np.clip((points[..., axis] - corner[axis]) / voxel, 0, count - 1)
            index = index * count + cell.astype(np.intp)
        return np.asarray(table.take(index))

    def _match(self, points: Array) -> tuple[Array, Array, Array, Array, Array]:
        """Each point's distance along the normal, that normal, how far it hangs over the rim,
        in which direction, and the index of its match."""
        nearest = self.nearest(points)
        offsets, normals = points - self.points.take(nearest, 0), self.normals.take(nearest, 0)
        across = dot(offsets, normals)
        offsets -= across[..., None] * normals
        along = np.sqrt(dot(offsets, offsets)) + 1e-9 * self.step
        overhang = np.maximum(along - 0.7 * (self.step + self._lookup[1]), 0)
        return across, normals, overhang, offsets / along[..., None], nearest

    @cached_property
    def _lookup(self) -> tuple[Array, float, Array]:
        margin = self.size / 20
        corner, extent = self.points.min(axis=0) - margin, np.ptp(self.points, axis=0) + 2 * margin
        voxel = max(0.8 * self.step, float(np.cbrt(extent.prod() / _MOST_VOXELS)))
        owner = np.full((extent / voxel).astype(int) + 1, -1, np.int32)
        owner[tuple(((self.points - corner) / voxel).astype(int).T)] = np.arange(len(self.points))
        source = ndimage.distance_transform_edt(
            owner < 0, return_distances=False, return_indices=True
        )
        return corner, voxel, owner[tuple(source)]


def _normal_equations(
    arms: Array, directions: Array, errors: Array, weights: Array
) -> tuple[Array, Array]:
    (x, y, z), (a, b, c) = np.moveaxis(arms, -1, 0), np.moveaxis(directions, -1, 0)
    rows = np.stack([y * c - z * b, z * a - x * c, x * b - y * a, a, b, c], axis=1)
    weighted = rows * weights[:, None]
    return weighted @ rows.swapaxes(1, 2), weighted @ errors[..., None]
