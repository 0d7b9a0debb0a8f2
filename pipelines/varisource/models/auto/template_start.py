"""The start of a template's fit: the parts straightened, and their first codes."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from varisource.models.auto.checks import (
    PARTS_PER_FOUND_SOURCE,
    follows,
    is_clustered,
    noise_ceiling,
)
from varisource.models.auto.registration import blur, register, slope
from varisource.models.auto.template import joined, terms
from varisource.models.auto.template_fit import (
    Straightened,
    list_products,
    regress,
)
from varisource.models.base import MAX_FOUND_SOURCES
from varisource.models.principal_components import fit_basis
from varisource.scans import Array

FIRST_SHARE = 0.85  # of the parts, the best fitting first: the rest may be misplaced
_COMPONENTS = 32
_ALIASING = 3.0  # places: a sharp corner that moves between two samples is no source
_INEXACT = 1e-4  # of the variation that is movement: what straightening leaves of it
_MEDIAN_SQUARE = 0.455  # of a standard normal


def starting_point(
    scans: Sequence[Tensor], clocks: Sequence[Array], rng: np.random.Generator
) -> tuple[Straightened, Tensor]:
    """The parts registered, and how unlike the others (parts,) each one still is.

    Registration can also bend what was straight. The parts are left as they are if they are then
    far nearer to linear. Channels with the same x, their `clocks`, may share a displacement.
    """
    own, bends = [register(each[None]) for each in scans], []
    ways, keys = [[0 * each for each in own], own], [x.tobytes() for x in clocks]
    if len(set(keys)) < len(keys):
        alike = {key: [z for z, k in zip(scans, keys, strict=True) if k == key] for key in keys}
        shared = {key: register(torch.stack(each)) for key, each in alike.items()}
        ways.append([shared[key] for key in keys])
    starts: list[tuple[Straightened, Tensor]] = []
    for parts in (Straightened.of(scans, moves) for moves in ways):
        offsets = (each.curves - each.curves.mean(dim=0) for each in parts.channels)
        misfits = joined([slope(blur(each, 2)) for each in offsets]).norm(dim=1)
        best = parts[best_fitting(misfits, FIRST_SHARE)]
        if not starts:
            count = pick_codes(best, None, rng)[0].shape[1]
        basis = fit_basis(best.linearised(), rng, MAX_FOUND_SOURCES + 1)[0]
        bends.append(basis.variances[count] * basis.scale**2)
        starts.append((parts, misfits))
    bends[0] *= 2
    return starts[int(torch.stack(bends).argmin())]


def best_fitting(misfits: Tensor, share: float) -> Tensor:
    return misfits.argsort()[: round(share * len(misfits))]


def pick_codes(
    parts: Straightened, count: int | None, rng: np.random.Generator, suspect: float = 1.0
) -> tuple[Tensor, list[float]]:
    """Take the largest pattern that no smooth function of the codes so far explains, for as long
    as it stands out from the patterns of the noise. Medians keep a few misfits from counting.

    Below the share `suspect` of the variation, a pattern that follows from the codes is no source.
    """
    linear = parts.linearised()
    n_parts, n_places = linear.shape
    basis = fit_basis(linear, rng, _COMPONENTS)[0].first(_COMPONENTS)
    scores = basis.scores(linear) * basis.scale
    smoothing = basis.components @ blur(basis.components, _ALIASING).T
    beyond = (basis.scale**2 * (n_parts - 1) - scores.square().sum()).clamp(min=0)
    moved = (linear - parts.unmoved().linearised()).var(dim=0).sum()
    most = count or min(MAX_FOUND_SOURCES, round(n_parts / PARTS_PER_FOUND_SOURCE))
    picked, left = scores[:, :0], scores
    sources: list[int] = []
    errors: list[float] = []
    for index in range(most + 1):
        sizes = left.square().sum(dim=1, keepdim=True)
        tamed = left * (2 * sizes.median() / sizes).clamp(max=1).sqrt()
        scatter = tamed.T @ tamed / n_parts
        noise = max(noise_ceiling(torch.linalg.eigvalsh(scatter).flip(0)), _INEXACT * float(moved))
        direction = smoothing @ torch.linalg.eigh(smoothing @ scatter @ smoothing)[1][:, -1:]
        pattern = (left @ direction)[:, 0]
        picked = torch.linalg.qr(torch.cat([picked, scores @ direction], dim=1)).Q * n_parts**0.5
        design = terms(picked, list_products(picked))
        left = scores - design @ regress(design, scores)
        error = float(left.square().sum() + beyond) / n_places / (n_parts - design.shape[1])
        is_noise = not count and sources and pattern.square().median() / _MEDIAN_SQUARE < noise
        if index == most or is_noise:
            break
        is_echo = pattern.var() < suspect * basis.scale**2 and follows(pattern, picked[:, sources])
        if count or not is_echo or is_clustered(picked):
            sources.append(index)
            errors.append(error)
    return picked[:, sources], [*errors, error]
