"""The outer edge of what is seen. It places a flat face, whose heights say nothing of a slide.

Where every feature varies, the outline is the datum. If it runs along the sensor's rows, a shift
under about a third of their spacing may be put down to the wrong feature.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.spatial import ConvexHull

from varisource.prepare.surfaces.geometry import (
    dot,
    moved,
    principal_axes,
    some,
    spacing_of,
    unit_length,
)
from varisource.scans import Array

_MOST_SEGMENTS, _SHORTEST = 32, 6  # steps
BAND = 3  # steps: how far inside the rim a part's outermost reading is looked for
_EDGE_SHARE = 0.004  # of the readings, which may be stray


@dataclass(frozen=True, eq=False)
class Outline:
    """Short segments, each to be matched by a scan's outermost reading there."""

    segment: Array  # (points of the reference,): the one that each lies by, or -1
    points: Array  # (segments, 3): where that reading usually lies
    directions: Array  # (segments, 3): outward, along the surface
    weights: Array  # (segments,), on the scale of the reference's

    @classmethod
    def around(cls, points: Array, step: float) -> Self:
        """Where the points (n, 3) reach their convex hull, seen along their thinnest direction.
        The edges further in are often those of shadows, which move with the view."""
        plane, middle = principal_axes(points)[:, :2], points.mean(axis=0)
        flat = (points - middle) @ plane
        hull = ConvexHull(flat, qhull_options="QJ")
        corners = flat[np.append(hull.vertices, hull.vertices[0])] @ [1, 1j]
        around = np.append(0, np.abs(np.diff(corners)).cumsum())
        count = int(np.clip(around[-1] / (_SHORTEST * step), 8, _MOST_SEGMENTS))
        ends = np.interp(np.linspace(0, around[-1], count + 1), around, corners)
        middles, outward = (ends[1:] + ends[:-1]) / 2, -1j * np.diff(ends)
        inside = (flat @ hull.equations[:, :2].T + hull.equations[:, 2]).max(axis=1)
        edge = np.flatnonzero(inside > -BAND * step)
        nearest = np.abs(flat[edge] @ [[1], [1j]] - middles).argmin(axis=1)
        kept, numbers = np.unique(nearest, return_inverse=True)
        segment = np.full(len(points), -1)
        segment[edge] = numbers
        places, ways = (
            np.column_stack([z.real, z.imag])[kept] @ plane.T for z in (middles, outward)
        )
        return cls(segment, middle + places, unit_length(ways), np.ones(len(kept)))

    def moved(self, by: Array) -> Self:
        directions = self.directions @ by[:3, :3].T
        return type(self)(self.segment, moved(self.points, by), directions, self.weights)

    def overhangs(self, readings: Array, nearest: Array) -> Array:
        """(segments,): how far the outermost of the readings (n, 3) lies beyond each, or -inf.
        `nearest` (n,) are their matches in the reference."""
        segment = self.segment.take(nearest)
        near = np.flatnonzero(segment >= 0)
        segment, furthest = segment.take(near), np.full(len(self.points), -np.inf)
        offsets = readings[near] - self.points.take(segment, 0)
        np.maximum.at(furthest, segment, dot(offsets, self.directions.take(segment, 0)))
        return furthest


def repeats(scans: list[Array]) -> bool:
    """Whether the points (n, 3) of each scan end in the same places, as in a fixture or where
    the part fills the view. Two random halves of one scan show how well that can be told."""
    middle, axes = scans[0].mean(axis=0), principal_axes(scans[0])[:, :2]
    rng, edges = np.random.default_rng(0), []
    for points in scans:
        flat = rng.permutation(some(points, 40_000) - middle) @ axes
        edges.append([_edges(flat[::2]), _edges(flat[1::2])])
    one, other = np.swapaxes(edges, 0, 1)
    slip = np.abs(one + other - np.median(one + other, axis=0)).mean(axis=1) / 2
    chance = np.abs(one - other).mean(axis=1) / 2
    return bool(np.median(slip) < 2 * np.median(chance) + spacing_of(scans[0]) / 20)


def _edges(flat: Array) -> Array:
    """(8,): where each half of each side lies, so that a turn shows as well as a shift."""
    ends = [
        np.quantile(half[:, axis], [_EDGE_SHARE, 1 - _EDGE_SHARE])
        for axis in (0, 1)
        for half in np.array_split(flat[flat[:, 1 - axis].argsort()], 2)
    ]
    return np.concatenate(ends)
