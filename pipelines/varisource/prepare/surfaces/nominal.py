"""The nominal mesh, as a model keeps it to measure deviations."""

from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import Any, Self

import numpy as np
from scipy.linalg import block_diag
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from varisource.prepare.surfaces.geometry import (
    dot,
    motion,
    moved,
    open3d,
    some,
    unit_length,
)
from varisource.prepare.surfaces.reference import Reference
from varisource.scans import Array

_WOUND_ALIKE = 0.99  # of the edges, for the winding of the triangles to tell their outside
_OPEN = 0.1  # of its area: a mesh that faces one way by more than this has no back
_ROUNDS, _FITTED_POINTS = 10, 5000
_DAMPING = 1e-5
_STRIDES = np.array([[1], [4], [16]])  # facets on a round part hold each step short
_FACING_AWAY = -0.5


@dataclass(frozen=True, eq=False)
class Nominal:
    vertices: Array  # (vertices, 3), in the frame of the samples
    faces: Array  # (triangles, 3)
    frame: Array  # (4, 4): from the mesh's own frame to that one

    def seen_side(self, sites: Array, normals: Array, step: float) -> Self:
        """Without the back of a wall, to which a dent in thin sheet would lie nearer."""
        vertices, index = np.unique(self.vertices, axis=0, return_inverse=True)
        faces = index.ravel()[self.faces]
        corners = vertices[faces] - vertices.mean(axis=0)
        wound = np.cross(*(corners[:, 1:] - corners[:, :1]).swapaxes(0, 1))
        edges = faces * len(vertices) + np.roll(faces, 1, axis=1)
        is_solid = np.linalg.norm(wound.sum(axis=0)) < _OPEN * np.linalg.norm(wound, axis=1).sum()
        if is_solid and len(np.unique(edges)) > _WOUND_ALIKE * edges.size:
            outward = unit_length(wound) * np.sign(dot(wound, corners[:, 0]).sum())
            beside = normals[KDTree(sites).query(vertices[faces].mean(axis=1))[1]]
            kept = dot(outward, beside) > _FACING_AWAY
            kept[self.nearest(sites + step * normals)[2]] = True  # however large
            faces = faces[kept]
        used, index = np.unique(faces, return_inverse=True)
        return type(self)(vertices[used], index.reshape(-1, 3).astype(np.int32), self.frame)

    def fitted_to(self, points: Array, reference: Reference) -> Self:
        """Moved onto registered readings by a robust best fit of the datum. Registration goes by
        points that stand for the mesh, which can leave parts a fraction of a step off."""
        points = some(points, _FITTED_POINTS)
        datum = reference.weights[KDTree(reference.points).query(points)[1]]
        middle, back, spread = points.mean(axis=0), np.eye(4), np.cov(points.T)
        # By how far the points would move, so that a symmetric part stays as it is, while a
        # thread still finds its roll.
        damping = _DAMPING * block_diag(spread.trace() * np.eye(3) - spread, np.eye(3))
        reaches = np.geomspace(1, 1e-2, _ROUNDS) * reference.step
        # The whole part goes first, and settles what the datum leaves open.
        for weights, reach in product((1.0, datum), reaches):
            placed = moved(points, back)
            errors, normals = self._errors(placed)
            scale = max(4 * np.median(np.abs(errors)), reach)
            rows = np.hstack([np.cross(placed - middle, normals), normals])
            trust = weights / (1 + (errors / scale) ** 2)
            gram = (rows.T * trust) @ rows + trust.sum() * damping
            changes = _STRIDES * -np.linalg.solve(gram, (rows.T * trust) @ errors)
            turns = Rotation.from_rotvec(changes[:, :3]).as_matrix()
            tried = motion(turns, middle - turns @ middle + changes[:, 3:]) @ back
            losses = np.log1p((self._errors(moved(points, tried))[0] / scale) ** 2)
            back = tried[(weights * losses).sum(axis=1).argmin()]
        onto = np.linalg.inv(back)
        return type(self)(moved(self.vertices, onto), self.faces, onto @ self.frame)

    def nearest(self, points: Array) -> tuple[Array, Array, Array]:
        """The nearest places on the mesh, with its normals and triangles there."""
        middle, scene = self._scene
        found = scene.compute_closest_points((points - middle).astype(np.float32))
        normals = unit_length(found["primitive_normals"].numpy().astype(np.float64))
        return found["points"].numpy() + middle, normals, found["primitive_ids"].numpy()

    def in_own_frame(self, points: Array) -> Array:
        return moved(points, np.linalg.inv(self.frame))

    def _errors(self, points: Array) -> tuple[Array, Array]:
        feet, normals, _ = self.nearest(points)
        return dot(points - feet, normals), normals

    @cached_property
    def _scene(self) -> tuple[Array, Any]:
        """About its middle, since Open3D works in float32."""
        middle, scene = self.vertices.mean(axis=0), open3d().t.geometry.RaycastingScene()
        scene.add_triangles((self.vertices - middle).astype(np.float32), self.faces.astype("u4"))
        return middle, scene

    def __getstate__(self) -> dict[str, Any]:
        """Open3D's scene can't be copied."""
        return {name: value for name, value in vars(self).items() if name != "_scene"}
