"""The regularization terms of Howard (2016), section 5.4, each averaged over pairs of sources."""

import torch
from torch import Tensor

UNIFORM_KURTOSIS = 1.8


def cosines(gram: Tensor) -> Tensor:
    """(..., pairs): the cosine between each pair of vectors with the inner products `gram`."""
    first, second = torch.triu_indices(gram.shape[-1], gram.shape[-1], offset=1, device=gram.device)
    squares = gram.diagonal(dim1=-2, dim2=-1)
    return gram[..., first, second] / (squares[..., first] * squares[..., second] + 1e-30).sqrt()


def tangent_penalty(tangents: Tensor) -> Tensor:
    """Eq. 5.4: the mean squared cosine between tangents (parts, sources, points)."""
    return _mean_square(cosines(tangents @ tangents.mT))


def correlation_penalty(codes: Tensor) -> Tensor:
    """Eq. 5.8: the squared correlation between codes (parts, sources)."""
    centred = codes - codes.mean(dim=0)
    return _mean_square(cosines(centred.T @ centred))


def kurtosis_penalty(codes: Tensor) -> Tensor:
    """Eq. 5.9: each code's squared distance from a uniform's kurtosis, summed over the codes."""
    squares = (codes - codes.mean(dim=0)) ** 2
    kurtosis = (squares**2).mean(dim=0) / (squares.mean(dim=0) ** 2 + 1e-30)
    return ((kurtosis - UNIFORM_KURTOSIS) ** 2).sum()


def _mean_square(values: Tensor) -> Tensor:
    """Zero for a single source, which has no pairs."""
    return (values**2).sum() / max(values.numel(), 1)
