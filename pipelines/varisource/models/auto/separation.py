"""Mixing the codes of either decoder until each follows one cause."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from varisource.models.auto.checks import is_clustered
from varisource.models.auto.plainness import Channels, profile_views
from varisource.models.auto.template import split
from varisource.models.auto.unmixing import Unmixing
from varisource.models.auto.wide_plainness import wide_view
from varisource.models.base import Training
from varisource.models.compute import to_array, to_tensor
from varisource.scans import Array

FEWEST_PROFILE_POINTS = 16
_PROBES = 200
_AMONG_CLUSTERS = 30  # where a few cavities sit says no more than so many independent parts


@dataclass(frozen=True)
class Separation:
    readers: Tensor  # (codes, sources): the codes times these are sources with a variance of 1
    stability: Array  # (sources,)
    rivals: Array  # (sources,)


def separate(
    codes: Tensor,
    residuals: Tensor,
    with_tangents: Callable[[Tensor], tuple[Tensor, Tensor]],
    training: Training,
    nearly: bool = False,
    tangent_weight: float = 15.0,
) -> Separation:
    """For the first parts of the baseline. If their `codes` (parts, sources) are `nearly` the
    sources already, no other starts are searched."""
    middle, n_parts = codes.median(dim=0, keepdim=True).values, len(codes)
    shapes, tangents = with_tangents(torch.cat([middle, codes[:_PROBES]]))
    effects, noise = tangents[0], 2 * residuals[:_PROBES].nan_to_num() / n_parts**0.5
    views, across = [], None
    pieces = (split(each, training.widths) for each in (shapes[0], effects, noise))
    channels = list(zip(*pieces, strict=True))
    if len(channels) > 1:
        across = Channels(
            torch.stack([own @ own.T for _, own, _ in channels]),
            torch.stack([errors.square().mean(dim=0).sum() for _, _, errors in channels]),
        )
    if max(training.widths) >= FEWEST_PROFILE_POINTS:
        long = [each for each in channels if len(each[0]) >= FEWEST_PROFILE_POINTS]
        views = [profile_views(*long[n]) for n in _most_moved([each[1] for each in long])]
    elif training.condensing or training.surface:
        views = [
            [wide_view(shapes[0], effects, residuals[:_PROBES].nan_to_num(), n_parts, training)]
        ]
    times = np.arange(n_parts) if training.times is None else training.times[:n_parts]
    in_time, grams = codes[to_tensor(times.argsort(), codes.device)], tangents @ tangents.mT
    evidence = _AMONG_CLUSTERS if is_clustered(codes / codes.std(dim=0)) else n_parts
    unmixing = Unmixing(in_time, evidence, grams.mean(dim=0), tangent_weight, views, across)
    start = unmixing.as_given if nearly else unmixing.search(training.rng)
    readers, stability, rivals = unmixing.settle(start)

    # The scanner's noise lowers a source's agreement with its cause as well.
    scatter = readers.T.double() @ torch.linalg.inv_ex(grams.double())[0] @ readers.double()
    scatter = scatter.diagonal(dim1=1, dim2=2).median(dim=0).values
    blur = residuals.square().nanmean(dim=1).median() * scatter
    precision = (1 - blur).nan_to_num().clamp(0, 1).sqrt()
    return Separation(readers, to_array(stability * precision), to_array(rivals))


def _most_moved(effects: list[Tensor]) -> list[int]:
    """Of the channels, with these effects (codes, points) each, the few that tell most about the
    codes, faint ones too. The search then costs no more with many channels."""
    grams = torch.stack([each @ each.T for each in effects]).double()
    shares = torch.linalg.pinv(grams.sum(dim=0)) @ grams
    told = shares.diagonal(dim1=1, dim2=2).sum(dim=1)
    return list(map(int, told.argsort(descending=True)[: max(2, grams.shape[1] // 2)]))
