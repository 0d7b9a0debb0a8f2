"""A tilted 3D camera above a table, which reads worse the more steeply it sees a surface."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
from scipy.spatial.transform import Rotation
from scipy.special import expit

from varisource.prepare.surfaces.geometry import dot, motion, open3d, unit_length
from varisource.scans import Array
from varisource_schemas.views import Cloud, DepthFrame, Intrinsics, View

_DISTANCE = 400.0
_DEPTH_STEP = 0.01  # of a depth frame's whole numbers
_STRAY_DROPOUTS = 0.002
_HALF_LOST, _LOSS_WIDTH = np.radians([72, 4])  # the angle of view at which half drop out
_LEAST_COSINE = 0.25  # the noise grows no further


@dataclass(frozen=True, eq=False)
class Hits:
    """Where rays meet the part, in the part's frame."""

    pixels: Array  # (hits,), flat indices
    depths: Array  # (hits,)
    points: Array  # (hits, 3)
    normals: Array  # (hits, 3), toward the camera
    cosines: Array  # (hits,), of the angle of view


@dataclass(frozen=True)
class Sensor:
    """`spacing` and `noise` hold on a surface that faces the camera, at the table's middle."""

    output: Literal["depth", "cloud"]
    spacing: float
    noise: float
    pixels: tuple[int, int]  # rows and columns
    tilt: tuple[float, float]  # about x and y, in degrees

    @property
    def intrinsics(self) -> Intrinsics:
        focal, (rows, columns) = _DISTANCE / self.spacing, self.pixels
        return Intrinsics(focal, focal, (columns - 1) / 2, (rows - 1) / 2)

    @cached_property
    def camera(self) -> Array:
        """(4, 4): from the camera's frame to the table's."""
        rotation = Rotation.from_euler("xy", self.tilt, degrees=True).as_matrix() * [1, -1, -1]
        return motion(rotation, -_DISTANCE * rotation[:, 2])

    def cast(self, vertices: Array, faces: Array, placement: Array) -> Hits:
        """`placement` (4, 4) takes the part's frame to the table's."""
        to_part = np.linalg.inv(placement) @ self.camera
        origin, rays = to_part[:3, 3], self._rays @ to_part[:3, :3].T
        table = self._table[0]
        top = table * (1 - vertices[:, 2].max() / origin[2])
        upper, lower = (origin[:2] + depth[:, None] * rays[:, :2] for depth in (top, table))
        reach = np.abs(vertices[:, :2]).max()
        near = np.flatnonzero(np.minimum(dot(upper, upper), dot(lower, lower)) < 2 * reach**2)
        scene = open3d().t.geometry.RaycastingScene(nthreads=1)
        scene.add_triangles(vertices.astype(np.float32), faces.astype(np.uint32))
        starts = origin + (top[near, None] - 1) * rays[near]  # close by, for float32's sake
        cast = scene.cast_rays(np.hstack([starts, rays[near]]).astype(np.float32), nthreads=1)
        depths = top[near] - 1 + cast["t_hit"].numpy()
        hit = depths < table[near]
        pixels, normals = near[hit], cast["primitive_normals"].numpy()[hit]
        facing = -dot(normals, unit_length(rays[pixels]))
        points = origin + depths[hit, None] * rays[pixels]
        return Hits(pixels, depths[hit], points, normals * np.sign(facing)[:, None], np.abs(facing))

    def read(self, hits: Hits, outward: Array, rng: np.random.Generator) -> View:
        """`outward` (hits,) moves the surface along its normal, and NaN there gives no reading."""
        depths, cosines = (each.copy() for each in self._table)
        cosines[hits.pixels] = hits.cosines
        lost = _STRAY_DROPOUTS + expit((np.arccos(cosines.clip(0, 1)) - _HALF_LOST) / _LOSS_WIDTH)
        gain = 1 / np.maximum(cosines, _LEAST_COSINE)
        lengths = np.linalg.norm(self._rays[hits.pixels], axis=1)
        depths[hits.pixels] = hits.depths - outward * gain[hits.pixels] / lengths
        depths += self.noise * gain * rng.standard_normal(len(depths), np.float32)
        depths[rng.random(len(depths), np.float32) < lost] = np.nan
        if self.output == "cloud":
            xyz = (self._rays * depths[:, None]).astype(np.float32)
            return Cloud(xyz.reshape(*self.pixels, 3), 1e-3)
        steps = np.rint(np.nan_to_num(depths) / _DEPTH_STEP).astype(np.uint16)
        return DepthFrame(steps.reshape(self.pixels), self.intrinsics, 1e-3 * _DEPTH_STEP)

    @cached_property
    def _rays(self) -> Array:
        """(pixels, 3) in the camera's frame, per mm of depth."""
        return DepthFrame(np.ones(self.pixels), self.intrinsics, 1e-3).points().reshape(-1, 3)

    @cached_property
    def _table(self) -> tuple[Array, Array]:
        """Its depth at each pixel, and the cosine of the angle of view."""
        falls = -self._rays @ self.camera[2, :3]
        return self.camera[2, 3] / falls, falls / np.linalg.norm(self._rays, axis=1)
