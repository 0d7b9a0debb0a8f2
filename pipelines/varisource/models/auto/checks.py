"""What a fit's residuals and codes show: patterns above the noise, and clusters."""

import numpy as np
import torch
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components
from torch import Tensor

from varisource.models.compute import to_array
from varisource.models.principal_components import fit_basis

_NOISE_RANK = 8  # so many patterns down, residuals are taken for noise
_ABOVE_NOISE = 8.0  # texture alone makes the first pattern up to five times that one
_ABOVE_THIRD = 4.0  # and twice the third
PARTS_PER_FOUND_SOURCE = 15
FAINT = 1e-3  # of all the variation: a decoder's own error may be so large, with little noise
_LARGEST_CLUSTER = 0.85
_NARROWEST_GAP = 0.25
_SAMPLE = 1000
_PREDICTED = 0.3  # the share of a code's variance


def patterns(residuals: Tensor) -> Tensor:
    """The variances of their first principal components, down to that of the noise."""
    basis = fit_basis(residuals.nan_to_num().double(), np.random.default_rng(0), _NOISE_RANK + 1)[0]
    variances: Tensor = basis.variances * basis.scale**2
    return variances[: _NOISE_RANK + 1]


def noise_ceiling(variances: Tensor) -> float:
    """What a source must exceed, from the `variances` of the residuals' patterns, largest first."""
    third, last = variances[:3][-1], variances[: _NOISE_RANK + 1][-1]
    return float(torch.minimum(_ABOVE_THIRD * third, _ABOVE_NOISE * last))


def neighbours(codes: Tensor) -> Tensor:
    """(parts,): each part's nearest other part."""
    return torch.cdist(codes, codes).fill_diagonal_(torch.inf).argmin(dim=1)


def follows(code: Tensor, others: Tensor) -> bool:
    """Whether the parts that are alike in the `others` (parts, any) are so in `code` (parts,) too,
    or in its size. Such a code only makes up for a bend that the decoder can't follow."""
    if not others.shape[1]:
        return False
    own = torch.stack([code[:_SAMPLE], (code - code.median())[:_SAMPLE].abs()])
    theirs = own[:, neighbours((others / others.std(dim=0))[:_SAMPLE])]
    return bool(torch.cat([own, theirs]).corrcoef().diagonal(2).max() > _PREDICTED)


def are_distinct(codes: Tensor) -> bool:
    """Among clusters, one code tells much about another even where their causes are separate."""
    turns = (codes.roll(-index, 1) for index in range(codes.shape[1]))
    return not any(follows(each[:, 0], each[:, 1:]) for each in turns) or is_clustered(codes)


def is_clustered(points: Tensor) -> bool:
    """Whether the parts fall into groups, such as cavities or a few repeated settings.
    `points` (parts, any) have a variance of about 1."""
    distances = torch.cdist(points[:_SAMPLE], points[:_SAMPLE])
    radii = distances.kthvalue(9).values
    crowded = radii <= radii.quantile(0.9)  # stragglers would bridge the gaps
    linked = (distances <= radii.clamp(min=_NARROWEST_GAP))[crowded][:, crowded]
    groups = connected_components(csr_array(to_array(linked)), directed=False)[1]
    return bool(np.bincount(groups).max() < _LARGEST_CLUSTER * len(groups))
