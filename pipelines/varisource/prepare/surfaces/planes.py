"""Planes (4,) as a unit normal and an offset, so that plane · (p, 1) is the height of p."""

import numpy as np

from varisource.prepare.surfaces.geometry import dot, motion, unit_length, upright
from varisource.scans import Array

_TRIES = 200


def height_over(plane: Array, points: Array) -> Array:
    return np.asarray(points @ plane[:3] + plane[3])


def largest_plane(points: Array, tolerance: float) -> Array | None:
    """By RANSAC with a fixed seed, which Open3D's threads can't promise."""
    if len(points) < 10:
        return None
    a, b, c = points[np.random.default_rng(0).integers(len(points), size=(3, _TRIES))]
    normals = unit_length(np.cross(b - a, c - a))
    offsets = -dot(normals, a)
    support = (np.abs(points @ normals.T + offsets) < tolerance).sum(axis=0) * dot(normals, normals)
    best = support.argmax()
    if support[best] < 10:
        return None
    return refit(np.append(normals[best], offsets[best]), points, tolerance)


def refit(plane: Array, points: Array, tolerance: float) -> Array:
    """By least squares on the points near it. It keeps its side."""
    middle = plane[:3] * -plane[3]  # on the plane, so that no far reading costs precision
    rows = np.vstack([np.subtract(points.T, middle[:, None], order="C"), np.ones(len(points))])
    for _ in range(2):
        near = np.abs(height_over(plane, points)) <= tolerance
        sums = (rows * near) @ rows.T
        if sums[3, 3] < 10:
            break
        mean = sums[3, :3] / sums[3, 3]
        normal = np.linalg.eigh(sums[:3, :3] - np.outer(sums[3, :3], mean))[1][:, 0]
        normal *= np.copysign(1, normal @ plane[:3])
        plane = np.append(normal, -normal @ (middle + mean))
    return plane


def levelling(plane: Array) -> Array:
    """The motion that lays the plane on z = 0."""
    return motion(upright(plane[:3]), np.array([0, 0, plane[3]]))
