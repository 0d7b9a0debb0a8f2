"""Finding the principal components that stand above the noise, despite dropouts."""

import numpy as np
import torch
from torch import Tensor

from varisource.models.basis import MAX_COMPONENTS, Basis
from varisource.models.compute import to_tensor

_EXACT_UP_TO = 1200
_FILL_ROUNDS = 12
_STRAY_GAPS = 1e-4  # of the readings: too few to bend the components, so one round will do


def fit_basis(vectors: Tensor, rng: np.random.Generator, at_least: int = 1) -> tuple[Basis, Tensor]:
    """The components that stand above the noise, and `vectors` with their dropouts filled."""
    gaps = vectors.isnan()
    if not gaps.any():
        return _principal_components(vectors, rng, at_least), vectors
    missing = float(gaps.sum()) / gaps.numel()
    filled = vectors.where(~gaps, vectors.nanmean(dim=0).nan_to_num())
    for done in range(_FILL_ROUNDS) if missing > _STRAY_GAPS else [_FILL_ROUNDS // 2]:
        basis = _principal_components(filled, rng, at_least, missing)
        # Many components would at first just reproduce the poor starting values.
        filled = basis.first(2 + 4 * done).fill(vectors)
    return _principal_components(filled, rng, at_least, missing), filled


def _principal_components(
    vectors: Tensor, rng: np.random.Generator, at_least: int, missing: float = 0.0
) -> Basis:
    n_parts, n_features = vectors.shape
    mean = vectors.mean(dim=0)
    centred = vectors - mean
    scale = torch.linalg.vector_norm(centred) / np.sqrt(n_parts - 1)
    variances, components = _leading_directions(centred, rng)
    variances = variances / (scale**2 * (n_parts - 1))

    # Noise alone gives eigenvalues up to the Marchenko–Pastur edge.
    edge = (1 + np.sqrt(n_features / (n_parts - 1))) ** 2
    most = min(len(variances), n_features - 1, (n_parts - 1) // 2)
    count = 0
    while True:
        freedom = (n_features - count) * (1 - count / (n_parts - 1)) * (1 - missing)
        noise = ((1 - variances[:count].sum()) / freedom).clamp(min=1e-12)
        above = min(int((variances > 1.05 * edge * noise).sum()), most)
        if above <= count:
            break
        count = above
    count = max(count + 2, at_least)
    return Basis(mean, scale, components[:count], variances[:count], noise, 1.05 * edge * noise)


def _leading_directions(centred: Tensor, rng: np.random.Generator) -> tuple[Tensor, Tensor]:
    """Sums of squares (components,) and directions (components, features), largest first."""
    count = min(MAX_COMPONENTS, len(centred) - 1)
    if centred.shape[1] <= min(_EXACT_UP_TO, len(centred)):
        squares, columns = torch.linalg.eigh(centred.T @ centred)
        squares, directions = squares.flip(0).clamp(min=0), columns.flip(1).T
    else:
        # A randomized range finder keeps the cost linear in both parts and points.
        width = len(centred) if len(centred) <= 4 * count else count + 16
        span = to_tensor(rng.normal(size=(len(centred), width)), centred.device).to(centred)
        for _ in range(3):
            span = torch.linalg.qr(centred @ torch.linalg.qr(centred.T @ span).Q).Q
        _, singular, directions = torch.linalg.svd(span.T @ centred, full_matrices=False)
        squares = singular**2
    return squares[:count], directions[:count].contiguous()
