"""Meshes of parts, and how their causes move the vertices."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.ndimage import binary_dilation

from varisource.scans import Array

Movement = Literal["shift", "height", "size", "bow", "twist"]

_AROUND = 56  # facets of a turned part
_THREAD_PITCH = 6  # in readings


@dataclass(frozen=True)
class Feature:
    """All within `radius` of a line that runs `reach` each way along y from `place` (x, y).

    On a turned part it is a ring, `radius` each way along x. `edge` is the width of its flank.
    """

    kind: str
    place: tuple[float, float]
    radius: float
    height: float  # negative if sunk
    edge: float
    reach: float = 0.0


@dataclass(frozen=True)
class Cause:
    """One σ moves a feature's flanks or top by `sigma`, or bows or twists the part by that much."""

    movement: Movement
    sigma: float
    feature: Feature | None = None  # None for the whole part
    direction: tuple[float, float] = (1.0, 0.0)  # of a shift


@dataclass(frozen=True, eq=False)
class Body:
    """Vertices travel with their feature, so its facets are the same wherever it has moved to."""

    kind: str
    features: tuple[Feature, ...]
    vertices: Array  # (vertices, 3)
    faces: Array  # (triangles, 3), wound so that normals point outward
    outward: Array  # (vertices, 3): the way in which a feature's height grows
    reliefs: Array  # (features, vertices): the share of each feature's height
    members: Array  # (features, vertices) bool: what moves with it

    @property
    def half_size(self) -> Array:
        return np.asarray(np.abs(self.vertices[:, :2]).max(axis=0))

    def shaped(self, causes: tuple[Cause, ...], sources: Array) -> Array:
        """The vertices of one part. Warps come last, since they go by where things then are."""
        vertices = self.vertices.copy()
        amounts = [(cause, cause.sigma * s) for cause, s in zip(causes, sources, strict=True)]
        for cause, amount in amounts:
            if cause.feature:
                self._move_feature(vertices, cause, cause.feature, amount)
        x, y = (vertices[:, :2] / self.half_size).T
        for cause, amount in amounts:
            if not cause.feature:
                vertices[:, 2] += amount * (1 / 3 - x * x if cause.movement == "bow" else x * y)
        return vertices

    def _move_feature(self, vertices: Array, cause: Cause, feature: Feature, by: float) -> None:
        index = self.features.index(feature)
        own = self.members[index]
        if cause.movement == "shift":
            vertices[own, :2] += by * np.array(cause.direction)
        elif cause.movement == "height":
            rise = by * np.sign(feature.height) * self.reliefs[index, own, None]
            vertices[own] += rise * self.outward[own]
        else:
            vertices[own, :2] += by * _from_spine(self.vertices[own], feature) / feature.radius


def flat_body(
    kind: str,
    size: tuple[float, float, float],
    features: tuple[Feature, ...],
    cell: float,
    shoulder: float = 0.0,
    walls: bool = True,
) -> Body:
    """Features on a top of `size`, whose rim is rounded by `shoulder`. Sheet has no `walls`."""
    length, width, height = size
    x, y = (np.linspace(-side / 2, side / 2, round(side / cell) + 1) for side in (length, width))
    grid = np.stack(np.broadcast_arrays(x[:, None], y, height), axis=2)
    if shoulder:
        over = np.maximum(np.abs(grid[..., :2]) - [length / 2, width / 2] + shoulder, 0)
        grid[..., 2] -= (over**2).sum(axis=2) / shoulder / 2
    reliefs = np.array([_relief(grid, feature) for feature in features])
    members = np.array([binary_dilation(each > 0, np.ones((3, 3))) for each in reliefs])
    grid[..., 2] += np.tensordot([feature.height for feature in features], reliefs, 1)
    if walls:
        grid = np.pad(grid, [(1, 1), (1, 1), (0, 0)], "edge")
        grid[[0, -1], :, 2] = grid[:, [0, -1], 2] = 0
        reliefs, members = (np.pad(each, [(0, 0), (1, 1), (1, 1)]) for each in (reliefs, members))
    return _body(kind, features, grid, np.broadcast_to([0.0, 0, 1], grid.shape), reliefs, members)


def turned_body(
    length: float, radius: float, features: tuple[Feature, ...], spacing: float
) -> Body:
    """A shaft along x that rests on its widest ring, always the same side up."""
    x = np.linspace(-length / 2, length / 2, round(length / spacing / 0.75) + 1)
    x = np.pad(x, 1, "edge")  # for the faces at its ends
    angle = np.linspace(1.5 * np.pi, -0.5 * np.pi, _AROUND + 1)
    outward = np.stack(np.broadcast_arrays(0 * x[:, None], np.cos(angle), np.sin(angle)), axis=2)
    axis = x[:, None, None] * np.array([1, 0, 0]) + 0 * outward
    reliefs = np.array([_relief(axis, feature) for feature in features])
    members = np.array([binary_dilation(each > 0) for each in reliefs])
    helix = 0.5 + 0.5 * np.cos(2 * np.pi * x[:, None] / (_THREAD_PITCH * spacing) - angle)
    reliefs[[feature.kind == "thread" for feature in features]] *= helix
    radii = radius + np.tensordot([feature.height for feature in features], reliefs, 1)
    radii[[0, -1]] = 0
    grid = axis + radii[..., None] * outward + [0, 0, radii.max()]
    kind = "threaded" if any(feature.kind == "thread" for feature in features) else "turned"
    return _body(kind, features, grid, outward, reliefs, members)


def _body(
    kind: str,
    features: tuple[Feature, ...],
    grid: Array,
    outward: Array,
    reliefs: Array,
    members: Array,
) -> Body:
    vertices = grid.reshape(-1, 3)
    at = np.arange(len(vertices)).reshape(grid.shape[:2])
    a, b, c, d = (each.ravel() for each in (at[:-1, :-1], at[1:, :-1], at[1:, 1:], at[:-1, 1:]))
    faces = np.concatenate([np.column_stack([a, b, c]), np.column_stack([a, c, d])])
    first, second, third = vertices[faces].swapaxes(0, 1)
    faces = faces[np.linalg.norm(np.cross(second - first, third - first), axis=1) > 1e-9]
    reliefs, members = (each.reshape(len(features), -1) for each in (reliefs, members))
    return Body(kind, features, vertices, faces, outward.reshape(-1, 3), reliefs, members)


def _from_spine(points: Array, feature: Feature) -> Array:
    offsets = np.asarray(points[..., :2] - feature.place)
    offsets[..., 1] -= np.clip(offsets[..., 1], -feature.reach, feature.reach)
    return offsets


def _relief(points: Array, feature: Feature) -> Array:
    inside = feature.radius - np.linalg.norm(_from_spine(points, feature), axis=-1)
    share = np.clip(inside / feature.edge + 0.5, 0, 1)
    return np.asarray(share * share * (3 - 2 * share))
