"""Laying sites on the surface that pooled readings describe, and joining them for drawing."""

from dataclasses import replace
from itertools import combinations

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import breadth_first_order, connected_components, minimum_spanning_tree
from scipy.spatial import KDTree

from varisource.prepare.surfaces.geometry import (
    dot,
    normals_of,
    size_of,
    unit_length,
    voxel_means,
)
from varisource.prepare.surfaces.sampling import Sampler
from varisource.scans import Array


def on_surface(points: Array, step: float) -> Sampler:
    """Evenly spaced sites on the middle of the points, with normals of either sign."""
    centres, counts = voxel_means(points, 0.7 * step)
    count = min(16, len(centres))
    normals, around = normals_of(centres, 40), KDTree(centres).query(centres, count)[1]
    weights = counts[around] / counts[around].sum(axis=1, keepdims=True)
    middles = np.einsum("nk,nki->ni", weights, centres[around])
    centres += normals * dot(middles - centres, normals)[:, None]
    kept = spread(centres, counts, 0.8 * step)
    sampler = Sampler(centres[kept], normals[kept], np.empty(0), step, True, 0.0)
    sampler = _settled(sampler, points)
    return replace(sampler, normals=normals_of(sampler.sites, 14))


def on_grid(points: Array, corner: Array, pitch: Array) -> Sampler:
    """A site in each cell that has points."""
    index = np.floor((points[:, :2] - corner) / pitch + 0.5).astype(np.intp)
    first = index.min(axis=0)
    index -= first
    shape = tuple(index.max(axis=0) + 1)
    cell = np.ravel_multi_index(tuple(index.T), shape)
    counts = np.bincount(cell, minlength=np.prod(shape))
    totals = np.bincount(cell, points[:, 2], len(counts))
    heights = (totals / np.where(counts, counts, np.nan)).reshape(shape)
    known = ~np.isnan(heights)
    sites = np.column_stack([corner + (np.argwhere(known) + first) * pitch, heights[known]])
    slopes = [_slope(heights)[known] / pitch[0], _slope(heights.T).T[known] / pitch[1]]
    normals = unit_length(np.column_stack([-slopes[0], -slopes[1], np.ones(len(sites))]))
    return Sampler(sites, normals, pitch, float(np.sqrt(pitch.prod())), True, 0.0)


def outward(points: Array, normals: Array, seen_from_above: bool) -> Array:
    """Normals that agree with their neighbours, and point out of the part."""
    count = len(points)
    other = KDTree(points).query(points, min(9, count))[1][:, 1:]
    site = np.repeat(np.arange(count), other.shape[1])
    bend = 1.001 - np.abs(dot(normals[site], normals[other.ravel()]))
    tree = minimum_spanning_tree(coo_array((bend, (site, other.ravel())), (count, count)))
    labels, signs = connected_components(tree, directed=False)[1], np.ones(count)
    for root in np.unique(labels, return_index=True)[1]:
        order, parents = breadth_first_order(tree, root, directed=False)
        order = order[1:]
        flips = np.copysign(1, dot(normals[order], normals[parents[order]]))
        for child, parent, flip in zip(order, parents[order], flips, strict=True):
            signs[child] = signs[parent] * flip
    inside = points.mean(axis=0) - [0, 0, size_of(points) * (1 if seen_from_above else 0.02)]
    votes = np.bincount(labels, signs * dot(normals, points - inside))
    return np.asarray(normals * (signs * np.copysign(1, votes)[labels])[:, None])


def on_rim(sampler: Sampler, used: Array) -> Array:
    """The used sites whose used neighbours lie mostly to one side."""
    around = (sampler.kernel[used][:, used] > 0).astype(np.float64)
    around = around @ around
    points, directions = sampler.sites[used], sampler.directions[used]
    lean = around @ points / (around @ np.ones(len(points)))[:, None] - points
    rim = np.zeros(len(used), bool)
    rim[used] = dot(lean, lean) - dot(lean, directions) ** 2 > (0.55 * sampler.step) ** 2
    return rim


def triangles(sampler: Sampler, used: Array) -> Array:
    """(triangles, 3) among the used sites, anticlockwise from outside. Holes stay open."""
    if sampler.is_grid:
        table = np.append(np.where(used, np.cumsum(used) - 1, -1), -1)[sampler.cells[1]]
        a, b, c, d = table[:-1, :-1], table[1:, :-1], table[1:, 1:], table[:-1, 1:]
        faces = np.stack([a, b, c, a, c, d], axis=-1).reshape(-1, 3)
        return np.asarray(faces[(faces >= 0).all(axis=1)], np.int32)
    points, normals = sampler.sites[used], sampler.normals[used]
    tree, count = KDTree(points), min(11, len(points))
    corners = np.array([(0, *pair) for pair in combinations(range(1, count), 2)])
    faces = tree.query(points, count)[1][:, corners].reshape(-1, 3)
    faces = faces[faces[:, 0] < faces[:, 1:].min(axis=1)]
    first = points[faces[:, 0]]
    u, v = points[faces[:, 1]] - first, points[faces[:, 2]] - first
    across = np.cross(u, v)
    centre = np.cross(dot(u, u)[:, None] * v - dot(v, v)[:, None] * u, across)
    centre /= 2 * dot(across, across)[:, None] + 1e-12 * sampler.step**4
    radius = np.sqrt(dot(centre, centre))
    # As in a Delaunay triangulation, no other site may lie within a triangle's sphere.
    kept = (radius < 1.6 * sampler.step) & (radius > 0.1 * sampler.step)
    kept[kept] = tree.query((first + centre)[kept])[0] > 0.999 * radius[kept]
    backward = dot(across, normals[faces[:, 0]]) < 0
    return np.asarray(np.where(backward[:, None], faces[:, ::-1], faces)[kept], np.int32)


def _settled(sampler: Sampler, points: Array) -> Sampler:
    """Undo the shrinking that smoothing does to a curved surface."""
    site, distance = sampler.assign(points)
    count, total = (
        sampler.kernel @ np.bincount(site, term, len(sampler.sites)) for term in (None, distance)
    )
    lift = total / np.maximum(count, 1e-9)
    return replace(sampler, sites=sampler.sites + lift[:, None] * sampler.normals)


def spread(points: Array, merit: Array, apart: float) -> Array:
    """Which to keep, best first, so that no two are nearer than `apart`."""
    rank = np.argsort(np.argsort(merit + np.random.default_rng(0).random(len(points))))
    pairs = KDTree(points).query_pairs(apart, output_type="ndarray")
    worse, better = np.where(rank[pairs[:, :1]] < rank[pairs[:, 1:]], pairs, pairs[:, ::-1]).T
    kept = np.ones(len(points), bool)
    while len(worse):
        beaten = np.zeros(len(points), bool)
        beaten[worse] = True
        kept[worse[~beaten[better]]] = False
        open_ = kept[worse] & kept[better]
        worse, better = worse[open_], better[open_]
    return kept


def _slope(heights: Array) -> Array:
    """Per row, from whichever neighbours there are."""
    steps = np.diff(heights, axis=0, prepend=np.nan, append=np.nan)
    both = np.stack([steps[:-1], steps[1:]])
    return np.asarray(np.nansum(both, axis=0) / np.maximum((~np.isnan(both)).sum(axis=0), 1))
