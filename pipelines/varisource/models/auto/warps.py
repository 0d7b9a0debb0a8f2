"""The family of smooth maps that separation may apply to the codes."""

from itertools import combinations_with_replacement

import torch
from torch import Tensor
from torch.nn.functional import avg_pool1d

_SQUASH_SIGMAS = 3.0
_MOST_SOURCES_FOR_CUBICS = 4


def polynomials(codes: Tensor) -> tuple[Tensor, Tensor]:
    """Standardised `codes` and then their products (parts, terms), with the slopes of each
    (parts, sources, terms).

    The products are of squashed codes, so that a map stays tame in the tails. They are made
    orthonormal, so that the size of a weight says how much it bends the map.
    """
    n_parts, n_sources = codes.shape
    squashed = torch.tanh(codes / _SQUASH_SIGMAS)[:, None]
    identity = torch.eye(n_sources, dtype=codes.dtype, device=codes.device)
    powers = torch.stack(
        [
            identity[list(factors)].sum(dim=0)
            for degree in ((2, 3) if n_sources <= _MOST_SOURCES_FOR_CUBICS else (2,))
            for factors in combinations_with_replacement(range(n_sources), degree)
        ]
    )
    products = (squashed**powers).prod(dim=2)
    lowered = [(squashed ** (powers - one).clamp(min=0)).prod(dim=2) for one in identity]
    slopes = torch.stack(lowered, dim=1) * powers.T * (1 - squashed.mT**2) / _SQUASH_SIGMAS

    products = products - products.mean(dim=0)
    trend = torch.linalg.pinv(codes) @ products
    products, slopes = products - codes @ trend, slopes - trend
    variances, directions = torch.linalg.eigh(products.T @ products / n_parts)
    # Among clusters some products hardly vary, yet their slopes are steep.
    steepness = ((slopes @ directions) ** 2).sum(dim=1).mean(dim=0)
    whiten = directions / (variances + 0.1 * steepness + 1e-12).sqrt()
    return (
        torch.cat([codes, products @ whiten], dim=1),
        torch.cat([identity.expand(n_parts, -1, -1), slopes @ whiten], dim=2),
    )


def even_pace(codes: Tensor, speeds: Tensor) -> Tensor:
    """Rescale each code to its typical arc length, undoing any stretch along the code itself."""
    ordered, order = codes.sort(dim=0)
    log_speeds = speeds.gather(0, order).nan_to_num(1, 1, 1).clamp(min=1e-9).log().T
    paces = avg_pool1d(log_speeds, 5, 1, 2, count_include_pad=False).T.exp()
    arcs = (ordered.diff(dim=0, prepend=ordered[:1]) * paces).cumsum(dim=0)
    return standardise(torch.empty_like(arcs).scatter_(0, order, arcs))


def standardise(codes: Tensor) -> Tensor:
    return (codes - codes.mean(dim=0)) / codes.std(dim=0).clamp(min=1e-300)
