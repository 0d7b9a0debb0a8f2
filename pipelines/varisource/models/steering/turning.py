"""Mixing a fit's codes anew, so that some follow given directions and the rest are separate."""

from dataclasses import replace

import numpy as np
import torch
from scipy.optimize import linear_sum_assignment
from scipy.stats import chi2
from torch import Tensor

from varisource.models.auto.separation import separate
from varisource.models.base import Autoencoder, Fit, Training
from varisource.models.compute import one_thread, to_array
from varisource.models.steering.autoencoders import Remixed
from varisource.models.steering.choosing import dependence
from varisource.scans import Array

_BY_CHANCE = 0.01
_STEP = 0.01  # standard deviations


def reader_of(goal: Array, codes: Array, others: Array) -> Array:
    """(codes,): the mix that reads `goal` (parts,), given the `others` (parts, tags). It is one code
    alone unless the rest clearly help, since a tag is often noisier than the scans' own evidence."""
    design, count = np.column_stack([codes, others, np.ones(len(goal))]), codes.shape[1]
    inverse = np.linalg.pinv(design)
    left = goal - design @ (inverse @ goal)
    chance = (inverse @ inverse.T)[:count, :count] * left.var() + 1e-300
    weights, slow = (inverse @ goal)[:count], dependence(left, codes) ** 0.5
    chance *= np.outer(slow, slow)
    is_main = np.arange(count) == np.abs(weights * codes.std(axis=0)).argmax()
    rest = weights[~is_main]
    helps = rest @ np.linalg.pinv(chance[~is_main][:, ~is_main]) @ rest
    kept = np.abs(weights) > np.sqrt(chance.diagonal())
    return np.asarray(weights * (is_main | kept & (chi2.sf(helps, len(rest)) < _BY_CHANCE)))


def with_tangents(autoencoder: Autoencoder, codes: Array, steps: Array) -> tuple[Array, Array]:
    """The shapes at `codes` (parts, codes), and their slopes along `steps` (any, codes)."""
    shapes = autoencoder.decode(codes)
    moved = np.stack([autoencoder.decode(codes + _STEP * step) for step in steps], axis=1)
    return shapes, (moved - shapes[:, None]) / _STEP


def turn(fit: Fit, codes: Array, given: Array, training: Training) -> tuple[Fit, list[int]]:
    """`given` (codes, some) read sources off the `codes` (parts, codes). Each takes the place of
    the code that it is most like, and these places are returned."""
    spread, count = codes.std(axis=0), codes.shape[1]
    given = given / (codes @ given).std(axis=0)
    places = linear_sum_assignment(np.abs(given.T * spread), maximize=True)[1]
    readers, free = np.diag(1 / spread), np.setdiff1d(np.arange(count), places)
    readers[:, places] = given * np.sign(given[places, np.arange(len(places))])
    stability = np.ones(count) if fit.stability is None else fit.stability.copy()
    rivals = np.arange(count) if fit.rivals is None else fit.rivals.copy()
    stability[places] = 1
    mixed = (given[:, np.count_nonzero(given, axis=0) > 1] != 0).any(axis=1)
    if mixed.any():
        # What a steered source has taken over is no longer part of another.
        centred, touched = codes - codes.mean(axis=0), free[mixed[free]]
        shared = np.linalg.lstsq(centred @ given, centred @ readers[:, touched])[0]
        readers[:, touched] -= given @ shared
    if len(free) == 1:
        stability[free] = 1
    elif (
        len(free) and fit.stability is not None and (mixed[free].any() or (stability < 0.99).any())
    ):
        sources, mixing = codes @ readers, np.linalg.inv(readers)
        middle = np.median(sources, axis=0)

        def of_the_free(some: Tensor) -> tuple[Tensor, Tensor]:
            at = np.tile(middle, (len(some), 1))
            at[:, free] = to_array(some)
            shapes, tangents = with_tangents(fit.autoencoder, at @ mixing, mixing[free])
            return torch.as_tensor(shapes), torch.as_tensor(tangents)

        own, left = torch.as_tensor(sources[:, free]), torch.as_tensor(fit.unseen.residuals[:1000])
        with one_thread():
            found = separate(own, left, of_the_free, training, nearly=not mixed[free].any())
        readers[:, free] = readers[:, free] @ to_array(found.readers)
        stability[free], rivals[free] = found.stability, free[found.rivals]
    turned = replace(
        fit,
        autoencoder=Remixed(fit.autoencoder, readers),
        unseen=replace(fit.unseen, codes=fit.unseen.codes @ readers),
        stability=None if fit.stability is None else stability,
        rivals=rivals,
    )
    return turned, places.tolist()
