"""Changing the codes of either decoder until each follows one cause."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from varisource.models.auto.checks import is_clustered
from varisource.models.auto.plainness import profile_views, scattered_views
from varisource.models.auto.template import terms
from varisource.models.auto.template_fit import list_products, standardise
from varisource.models.auto.unmixing import Unmixing
from varisource.models.base import Training
from varisource.models.compute import to_tensor

FEWEST_PROFILE_POINTS = 16
_PROBES = 200
_SIGNIFICANT = 4.0  # standard errors
_AMONG_CLUSTERS = 30  # where a few cavities sit says no more than so many independent parts


@dataclass(frozen=True)
class Explained:
    """The first parts of the baseline under a decoder."""

    codes: Tensor  # (parts, sources)
    residuals: Tensor  # (parts, features)
    with_tangents: Callable[[Tensor], tuple[Tensor, Tensor]]


def separate(
    start: Explained, refit: Callable[[Tensor], Explained], training: Training
) -> tuple[Tensor, Tensor, Tensor]:
    """The standardised sources (parts, sources) of the parts that `refit` explains, with each
    one's stability and rival. `refit` is given better codes for the parts of `start`."""
    clustered = is_clustered(standardise(start.codes))
    first = _unmixing(start, clustered, training)
    codes = first.sources(first.settle(first.search(training.rng))[0], start.codes)
    again = refit(codes)
    # A bend would pass for a skewed or a heavy-tailed cause.
    again = again if clustered else replace(again, codes=_unbent(again.codes))
    last = _unmixing(again, clustered, training)
    mixing, stability, rivals = last.settle(last.as_given)
    # The scanner's noise lowers a source's agreement with its cause as well.
    tangents = mixing.double() @ last.as_given.double().inverse()
    tangents = tangents @ again.with_tangents(again.codes[:_PROBES])[1].double()
    scatter = torch.linalg.inv_ex(tangents @ tangents.mT)[0].diagonal(dim1=1, dim2=2)
    noise = again.residuals.square().nanmean(dim=1).median() * scatter.median(dim=0).values
    precision = (1 - noise).nan_to_num().clamp(0, 1).sqrt()
    return last.sources(mixing, again.codes), stability * precision, rivals


def _unbent(codes: Tensor) -> Tensor:
    """Take from each code what a product of the others clearly predicts of it: one source's
    curvature can pass for another source."""
    codes, count = codes.clone(), codes.shape[1] - 1
    for source in range(count + 1 if count else 0):
        others = torch.cat([codes[:, :source], codes[:, source + 1 :]], dim=1)
        design = terms(others, list_products([1.0] * count, codes))
        bends = torch.linalg.qr(design).Q[:, 1 + count :]
        loadings = bends.T @ codes[:, source]
        codes[:, source] -= bends @ loadings.where(loadings.abs() > _SIGNIFICANT, 0)
    return codes


def _unmixing(parts: Explained, clustered: bool, training: Training) -> Unmixing:
    codes, n_parts = parts.codes, len(parts.codes)
    middle = codes.median(dim=0, keepdim=True).values
    shapes, tangents = parts.with_tangents(torch.cat([middle, codes[:_PROBES]]))
    effects, noise = tangents[0], 2 * parts.residuals[:_PROBES].nan_to_num() / n_parts**0.5
    views, points = [], len(training.x)
    if points >= FEWEST_PROFILE_POINTS:
        views = profile_views(shapes[0, :points], effects[:, :points], noise[:, :points])
    elif training.places is not None:
        places = to_tensor(training.places, codes.device)
        views = scattered_views(effects @ places, noise @ places)
    times = np.arange(n_parts) if training.times is None else training.times[:n_parts]
    in_time = codes[to_tensor(times.argsort(), codes.device)]
    evidence = _AMONG_CLUSTERS if clustered else n_parts
    return Unmixing(in_time, evidence, (tangents @ tangents.mT).mean(dim=0), views)
