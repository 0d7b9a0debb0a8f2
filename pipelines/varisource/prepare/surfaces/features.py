"""Coarse alignment in 3D from local shape, for scans that show only some of the part."""

from dataclasses import dataclass

import numpy as np

from varisource.prepare.surfaces.geometry import (
    dot,
    motion,
    moved,
    normals_of,
    open3d,
    some,
    voxel_means,
)
from varisource.scans import Array

_MOST_LANDMARKS = 4000
_TRIES = 20_000


@dataclass(frozen=True, eq=False)
class Landmarks:
    points: Array  # (n, 3)
    histograms: Array  # (n, 33): Open3D's fast point feature histograms


def landmarks(points: Array, step: float) -> Landmarks:
    o3d, points = open3d(), some(voxel_means(points, step)[0], _MOST_LANDMARKS)
    centred, normals = points - points.mean(axis=0), normals_of(points, 16)
    normals *= np.copysign(1, dot(normals, centred))[:, None]
    cloud = o3d.geometry.PointCloud(o3d.utility.Vector3dVector(centred))
    cloud.normals = o3d.utility.Vector3dVector(normals)
    around = o3d.geometry.KDTreeSearchParamHybrid(6 * step, 120)
    found = o3d.pipelines.registration.compute_fpfh_feature(cloud, around)
    return Landmarks(points, np.array(found.data).T)


def matching_motions(scan: Landmarks, reference: Landmarks, step: float, count: int) -> Array:
    """The `count` motions that most matches agree with, by RANSAC with a fixed seed."""
    known = reference.histograms
    match = (dot(known, known) - 2 * scan.histograms @ known.T).argmin(axis=1)
    source, target = scan.points, reference.points[match]
    triples = np.random.default_rng(0).integers(len(source), size=(_TRIES, 3))
    a, b = source[triples], target[triples]
    sides = [np.linalg.norm(corners - np.roll(corners, 1, axis=1), axis=2) for corners in (a, b)]
    alike = ((np.abs(sides[0] - sides[1]) < 1.5 * step) & (sides[0] > 4 * step)).all(axis=1)
    a, b = a[alike][:500], b[alike][:500]
    from_, to = a.mean(axis=1), b.mean(axis=1)
    left, _, right = np.linalg.svd((b - to[:, None]).swapaxes(1, 2) @ (a - from_[:, None]))
    left[:, :, 2] *= np.linalg.det(left @ right)[:, None]
    rotations = left @ right
    motions = motion(rotations, to - (rotations @ from_[..., None])[..., 0])
    errors = moved(some(source, 1000), motions) - some(target, 1000)
    agreeing = (dot(errors, errors) < (2 * step) ** 2).sum(axis=1)
    return motions[np.argsort(-agreeing, kind="stable")[:count]]
