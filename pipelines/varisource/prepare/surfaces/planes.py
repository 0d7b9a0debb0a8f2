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
    for _ in range(2):
        near = points[np.abs(height_over(plane, points)) <= tolerance]
        if len(near) < 10:
            break
        normal = np.linalg.eigh(np.cov(near.T))[1][:, 0]
        normal *= np.copysign(1, normal @ plane[:3])
        plane = np.append(normal, -normal @ near.mean(axis=0))
    return plane


def levelling(plane: Array) -> Array:
    """The motion that lays the plane on z = 0."""
    return motion(upright(plane[:3]), np.array([0, 0, plane[3]]))
