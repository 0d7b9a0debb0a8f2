"""Baselines that fall into groups, such as cavities or a few repeated settings.

No part shows how the groups are joined. A curve that visits them in turn fits as well as the
surface they lie on, and within a group of repeats a surface is free to turn and follow the noise.
"""

import numpy as np
import torch
from scipy.sparse.csgraph import connected_components
from scipy.spatial.distance import cdist
from sklearn.metrics import pairwise_distances_argmin
from sklearn.neighbors import kneighbors_graph
from torch import Tensor

from varisource.models.auto.candidate import Candidate
from varisource.models.compute import to_tensor
from varisource.scans import Array

_SAMPLE_PARTS = 3000
_LARGEST_SHARE = 0.85
_ABOVE_NOISE = 2.5  # noise that is correlated along the scan is about twice as strong one way


def find_groups(scores: Array) -> Array | None:
    """(parts,) labels, if the parts form a few large groups of any shape or many tight ones."""
    sample = scores[:_SAMPLE_PARTS]
    neighbours = int(np.clip(len(sample) // 15, 10, 30))
    radii = kneighbors_graph(sample, neighbours, mode="distance").max(axis=1).toarray()[:, 0]
    crowded = sample[radii <= np.quantile(radii, 0.97)]  # stragglers would bridge the gaps
    for members, groups, found in (
        (sample, _connected(sample, 3), _mostly_tight),
        (crowded, _connected(crowded, neighbours), _none_dominant),
        (crowded, _connected(crowded, 10), _side_by_side),
    ):
        if groups.any() and found(members, groups):
            return np.asarray(groups[pairwise_distances_argmin(scores, members)])
    return None


def without_noise(scores: Tensor, groups: Array | None) -> Tensor:
    """The scores, with each group that varies by noise alone replaced by its mean."""
    if groups is None:
        return scores
    members = [to_tensor(np.flatnonzero(groups == g), scores.device) for g in np.unique(groups)]
    cleaned = torch.empty_like(scores)
    for rows in members:
        cleaned[rows] = scores[rows].mean(dim=0)
    offsets = scores - cleaned
    noise = torch.linalg.svdvals(offsets).median() ** 2 / max(len(scores) - len(members), 1)
    for rows in members:
        edge = _ABOVE_NOISE * noise * (np.sqrt(len(rows)) + np.sqrt(scores.shape[1])) ** 2
        if torch.linalg.matrix_norm(offsets[rows], ord=2) ** 2 > edge:
            cleaned[rows] = scores[rows]
    return cleaned


def detour(candidate: Candidate) -> float:
    """How much longer the way between two parts is on the surface than straight across."""
    codes = candidate.codes[:200]
    ways = [codes.lerp(codes.roll(1, 0), share) for share in np.linspace(0, 1, 40)]
    path = torch.stack([candidate.surface(way) for way in ways])
    return float(path.diff(dim=0).norm(dim=2).sum() / (path[-1] - path[0]).norm(dim=1).sum())


def _connected(scores: Array, neighbours: int) -> Array:
    return np.asarray(connected_components(kneighbors_graph(scores, neighbours), directed=False)[1])


def _none_dominant(scores: Array, groups: Array) -> bool:
    return bool(np.bincount(groups).max() < _LARGEST_SHARE * len(groups))


def _side_by_side(scores: Array, groups: Array) -> bool:
    """Whether most parts lie close to another group, as in strips. The pieces of a thinly
    sampled curve, which meet only at their ends, do not."""
    distances = cdist(scores, scores)
    across = np.where(groups[:, None] == groups, np.inf, distances).min(axis=1)
    return _none_dominant(scores, groups) and bool(
        np.median(across) < 5 * np.median(np.partition(distances, 10)[:, 10])
    )


def _mostly_tight(scores: Array, groups: Array) -> bool:
    """Whether most parts are in a group that is smaller than the gap around it."""
    tight = 0
    for group in range(groups.max() + 1):
        inside, outside = scores[groups == group], scores[groups != group]
        tight += len(inside) * (cdist(inside, outside).min() > 1.3 * np.sqrt(inside.var(0).sum()))
    return bool(tight > len(scores) / 2)
