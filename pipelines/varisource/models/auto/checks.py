"""What a fit's residuals and codes show: patterns above the noise, and clusters."""

import numpy as np
import torch
from scipy.sparse.csgraph import connected_components
from sklearn.neighbors import kneighbors_graph
from torch import Tensor

from varisource.models.basis import fit_basis
from varisource.models.compute import to_array

NOISE_RANK = 8  # so many patterns down, residuals are taken for noise
ABOVE_NOISE = 8.0  # texture alone makes the first pattern up to five times that one
PARTS_PER_FOUND_SOURCE = 15
_LARGEST_CLUSTER = 0.85
_PREDICTED = 0.25  # the share of a code's variance


def patterns(residuals: Tensor) -> Tensor:
    """The variances of their first principal components, down to that of the noise."""
    basis = fit_basis(residuals.nan_to_num().double(), np.random.default_rng(0), NOISE_RANK + 1)[0]
    return basis.variances[: NOISE_RANK + 1] * basis.scale**2


def neighbours(codes: Tensor) -> Tensor:
    """(parts,): each part's nearest other part."""
    return torch.cdist(codes, codes).fill_diagonal_(torch.inf).argmin(dim=1)


def are_distinct(codes: Tensor) -> bool:
    """Whether no code follows from the others, as one does that makes up for a wrong movement."""
    codes = (codes / codes.std(dim=0))[:1000]
    for index in range(codes.shape[1] if codes.shape[1] > 1 else 0):
        own, others = codes.roll(-index, 1).tensor_split([1], dim=1)
        if torch.corrcoef(torch.cat([own, own[neighbours(others)]], dim=1).T)[0, 1] > _PREDICTED:
            return False
    return True


def is_clustered(points: Tensor) -> bool:
    """Whether the parts fall into groups, such as cavities or a few repeated settings."""
    graph = kneighbors_graph(to_array(points[:1000]), 8, mode="distance")
    radii = graph.max(axis=1).toarray()[:, 0]
    crowded = radii <= np.quantile(radii, 0.9)  # stragglers would bridge the gaps
    groups = connected_components(graph[crowded][:, crowded], directed=False)[1]
    return bool(np.bincount(groups).max() < _LARGEST_CLUSTER * len(groups))
