"""Fitting a relief to parts whose sources another decoder has found."""

import math
from dataclasses import replace
from functools import partial

import numpy as np
import torch
from scipy import ndimage
from torch import Tensor

from varisource.models.arrays import batches
from varisource.models.auto.registration import blur
from varisource.models.auto.template import step_towards, terms
from varisource.models.auto.template_fit import list_products, regress, shrink, standardise
from varisource.models.base import Training
from varisource.models.compute import to_array, to_tensor
from varisource.models.relief.autoencoder import ReliefAutoencoder
from varisource.models.relief.flow import flow, within_reach
from varisource.models.relief.template import Relief, interpolate
from varisource.prepare.surfaces.geometry import nearest_known
from varisource.prepare.surfaces.recipe import SurfaceRecipe
from varisource.scans import Array

_MOST_ROUNDS = 12
_STILL_GAINING = 0.99
_MARGIN = 2  # cells
_MOST_CELLS = 5  # for each sample
_NOISE_PARTS = 30
_BANDS = (1, 2)  # blurs, in cells; wider ones would leave a halo around a feature
DOUBTFUL = 2  # times the usual misfit
_ECHO = 0.5  # of a code's variance


def has_a_grid(recipe: SurfaceRecipe) -> bool:
    return recipe.sampler.is_grid and math.prod(_grid(recipe)[0]) < _MOST_CELLS * len(
        recipe.samples
    )


def without_echoes(codes: Array) -> list[int]:
    """The codes that are not mostly a quadratic of others, which only a straight decoder needs."""
    own, kept = standardise(torch.as_tensor(codes)), list(range(codes.shape[1]))

    def explained(code: int) -> float:
        others = own[:, [each for each in kept if each != code]]
        design = terms(others, list_products(others, cubic=False))
        return float((design @ regress(design, own[:, code])).var())

    while len(kept) > 1 and explained(echo := max(kept, key=explained)) > _ECHO:
        kept.remove(echo)
    return kept


def fit_relief(vectors: Array, codes: Array, training: Training) -> ReliefAutoencoder:
    assert training.surface
    size, cells = _grid(training.surface)
    samples = np.full(size, -1)
    samples.flat[cells] = np.arange(len(cells))
    tensor = partial(to_tensor, device=training.device)
    level = np.nanmean(vectors)
    scans, own = tensor(vectors - level).float(), standardise(tensor(codes).float())

    line = terms(own, list_products(own)[:0])
    start = regress(line, scans.where(~scans.isnan(), scans.nanmean(dim=0).nan_to_num()))
    weights = tensor(training.weights).float()
    scans *= weights
    factors, moves = list_products(own, cubic=False), np.zeros((own.shape[1], 2, *size))
    heights = torch.cat([start, start.new_zeros(len(factors), len(cells))])
    heights = heights[:, tensor(nearest_known(samples))]
    # A slope counts only where both of its ends were seen.
    inner = ndimage.binary_erosion(samples >= 0)
    errors, pieces = [np.inf], batches(len(scans), scans, len(cells))
    for done in range(_MOST_ROUNDS):
        linear = slice(1, 1 + own.shape[1])
        slopes = np.array(np.gradient(to_array(heights[0])))
        before, moves = moves, flow(slopes, to_array(heights[linear]), moves, inner)
        reached = within_reach(slopes * inner, moves)
        heights[linear] += tensor(((moves - before) * slopes * reached).sum(axis=1)).float()
        moving = tensor(np.flatnonzero(reached.ravel()[cells]))
        relief = Relief(heights, tensor(moves).float(), factors, tensor(cells), moving, weights)
        if done:
            errors.append(0)
            for rows in pieces:
                step, left = step_towards(relief, scans[rows], own[rows])[:2]
                own[rows] += step / step.norm(dim=1, keepdim=True).clamp(min=1)
                errors[-1] += float(left.square().nansum())
        heights = _refit(relief, scans, own, tensor(reached), shrunk=False)
        if done and errors[-1] > _STILL_GAINING * errors[-2]:
            break
    for _ in range(2):
        heights = _refit(replace(relief, heights=heights), scans, own, tensor(reached), shrunk=True)
    relief = replace(relief, heights=heights)
    misfits = torch.cat([(scans[n] - relief(own[n])).square().nanmean(dim=1) for n in pieces])
    stored = [np.ascontiguousarray(to_array(each), np.float64) for each in (heights, relief.moves)]
    stored[0][0] += level
    products, moved = to_array(factors), to_array(moving)
    fitted = Relief(stored[0], stored[1], products, cells, moved, training.weights)
    return ReliefAutoencoder(fitted, DOUBTFUL * float(misfits.median()))


def _grid(recipe: SurfaceRecipe) -> tuple[tuple[int, int], Array]:
    """The rows and columns, and each sample's cell."""
    places = recipe.samples[:, :2] / recipe.sampler.pitch
    row, column = (np.rint(places - places.min(axis=0)).astype(int) + _MARGIN).T
    size = row.max() + 1 + _MARGIN, column.max() + 1 + _MARGIN
    return size, row * size[1] + column


def _refit(relief: Relief, scans: Tensor, codes: Tensor, reached: Tensor, shrunk: bool) -> Tensor:
    """The heights, corrected by the residuals where those came from. If `shrunk`, each field is
    kept only where, and at the scales at which, it stands above the noise."""
    left = scans.new_zeros(len(scans), reached.numel())
    places, moves = reached.nonzero().T[:, None], relief.moves[:, :, reached].swapaxes(0, 1)
    for rows in batches(len(scans), scans, relief.n_points):
        own, moved = left[rows], places + codes[rows] @ moves
        own[:, relief.cells] = (scans[rows] - relief(codes[rows])).nan_to_num() / relief.weights
        own[:, reached.ravel()] = interpolate(own, relief.size, *moved)[0]
    basis, triangle = torch.linalg.qr(terms(codes, relief.factors).double())
    triangle.diagonal().add_(1e-9 * triangle.diagonal().sign().add(0.5))
    fields = (triangle @ relief.heights.flatten(1).double()).float() + basis.T.float() @ left
    if shrunk:
        fields, noise = (each.unflatten(1, relief.size) for each in (fields, left[:_NOISE_PARTS]))
        fields = shrink(fields, noise, lambda z, by: blur(blur(z, by).mT, by).mT, _BANDS).flatten(1)
    heights = torch.linalg.solve_triangular(triangle, fields.double(), upper=True)
    return heights.float().unflatten(1, relief.size)  # type: ignore[no-any-return]
