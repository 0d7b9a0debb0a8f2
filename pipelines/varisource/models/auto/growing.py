"""Finding further sources in what a surface leaves over."""

import torch
from torch import Tensor

from varisource.models.auto.candidate import Candidate
from varisource.models.auto.smoothing import spread_out

_PATCHES = 80
_PATCH_SHARE = 0.04


def leftovers(candidate: Candidate, scores: Tensor) -> Tensor:
    """The residuals, less what a small error in the codes would explain."""
    points, tangents = candidate.surface.with_tangents(candidate.codes)
    along = torch.linalg.qr(tangents.mT).Q
    residuals = (scores - points)[:, :, None]
    return (residuals - along @ (along.mT @ residuals))[:, :, 0]  # type: ignore[no-any-return]


def grow(candidate: Candidate, scores: Tensor, count: int) -> Tensor:
    """The codes with `count` more columns, for the patterns that neighbours' residuals share.

    A small source's effect turns as a large curved source moves, so no single direction holds
    it. Each patch of the surface finds its own leading directions. Turning the patches' frames
    until overlapping ones agree then carries the same coordinates over the whole surface.
    """
    codes, residuals = candidate.codes, leftovers(candidate, scores)
    membership = _patches(candidate.surface(codes))
    scatter = torch.stack([(residuals.T * weights) @ residuals for weights in membership.T])
    frames = torch.linalg.eigh(scatter)[1][:, :, -count:]
    frames = frames @ _agreeing_turns(frames, membership.T @ membership)
    blended = (membership @ frames.flatten(1)).view(len(codes), -1, count)
    return torch.cat([codes, (residuals[:, None] @ _nearest_orthonormal(blended))[:, 0]], dim=1)


def _patches(points: Tensor) -> Tensor:
    """(parts, patches): how much each part belongs to each patch. Rows add up to 1."""
    size = max(round(_PATCH_SHARE * len(points)), 12)
    centres = spread_out(points, _PATCHES)
    squared = torch.cdist(points, centres) ** 2
    radii = squared.kthvalue(min(size, len(points)), dim=0).values.clamp(min=1e-12)
    return torch.softmax(-2 * squared / radii, dim=1)


def _agreeing_turns(frames: Tensor, overlap: Tensor) -> Tensor:
    """(patches, count, count) rotations, from the leading eigenvectors of the frames' agreement.

    Every link is orthogonal and the weights are normalised, so the eigenvectors can't gather
    in one region and leave the signs elsewhere to chance.
    """
    patches, _, count = frames.shape
    inner = frames.mT[:, None] @ frames[None]
    weights = overlap * torch.linalg.svdvals(inner)[..., -1] ** 2 + 1e-12
    degree = weights.sum(dim=1).sqrt()
    links = _nearest_orthonormal(inner) * (weights / degree / degree[:, None])[..., None, None]
    vectors = torch.linalg.eigh(links.transpose(1, 2).reshape(patches * count, -1))[1]
    return _nearest_orthonormal(vectors[:, -count:].reshape(patches, count, count))


def _nearest_orthonormal(matrices: Tensor) -> Tensor:
    left, _, right = torch.linalg.svd(matrices, full_matrices=False)
    return left @ right  # type: ignore[no-any-return]
