"""Mixing a fit's codes anew, so that some follow given directions and the rest are separate."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import torch
from scipy.optimize import linear_sum_assignment
from scipy.stats import chi2
from torch import Tensor

from varisource.models.auto.separation import separate
from varisource.models.base import Autoencoder, Fit, Training
from varisource.models.compute import one_thread, to_array
from varisource.models.steering.autoencoders import Remixed, products
from varisource.models.steering.choosing import dependence
from varisource.scans import Array

_BY_CHANCE = 0.01
_PARTS_PER_BEND = 20
_STEP = 0.01  # standard deviations


def clear_weights(values: Array, predictors: Array, main: int | None = None) -> Array:
    """(predictors,): a regression on the `main` one, or else the strongest, and on the rest only
    if together they clearly help. A tag is often noisier than the scans' own evidence."""
    centred = predictors - predictors.mean(axis=0)
    inverse = np.linalg.pinv(centred)
    weights = inverse @ values
    left = values - values.mean() - centred @ weights
    inverse *= np.sqrt(left.var() * dependence(left, centred))[:, None]
    chance = inverse @ inverse.T
    main = int(np.abs(weights * centred.std(axis=0)).argmax()) if main is None else main
    rest = np.arange(len(weights)) != main
    helps = weights[rest] @ np.linalg.pinv(chance[rest][:, rest]) @ weights[rest]
    kept = (weights**2 > chance.diagonal()) & (chi2.sf(helps, rest.sum()) < _BY_CHANCE)
    return np.asarray(weights * (kept | ~rest))


def without_crosstalk(readers: Array, codes: Array, goals: Array) -> Array:
    """Where tags go together, the best reading of one also responds to the others. `readers` are
    (codes, tags), and `goals` (parts, tags)."""
    sources = codes @ readers
    responses = np.array([clear_weights(own, goals, n) for n, own in enumerate(sources.T)])
    return np.asarray(readers @ np.linalg.inv(responses.T))


def unbent(remixed: Remixed, codes: Array, goals: Mapping[int, Array]) -> Remixed:
    """A faint source picks up what the decoder leaves of the larger ones' curvature. Its tag, in
    `goals` by its place, shows that for what it is."""
    sources = codes @ remixed.readers
    middle, count = sources.mean(axis=0), sources.shape[1]
    sizes = np.linalg.norm(with_tangents(remixed, middle[None], np.eye(count))[1][0], axis=1)
    bends, pairs = np.zeros((count * (count + 1) // 2, count)), np.array(np.triu_indices(count))
    for place, goal in goals.items():
        larger = (sizes[pairs] > sizes[place]).all(axis=0)
        if 0 < _PARTS_PER_BEND * larger.sum() < len(codes):
            predictors = np.column_stack([goal, products(sources - middle)[:, larger]])
            bends[larger, place] = clear_weights(sources[:, place], predictors, 0)[1:]
    return replace(remixed, middle=middle, bends=bends if bends.any() else np.empty(0))


def with_tangents(autoencoder: Autoencoder, codes: Array, steps: Array) -> tuple[Array, Array]:
    """The shapes at `codes` (parts, codes), and their slopes along `steps` (any, codes)."""
    shapes = autoencoder.decode(codes)
    moved = np.stack([autoencoder.decode(codes + _STEP * step) for step in steps], axis=1)
    return shapes, (moved - shapes[:, None]) / _STEP


def turn(
    fit: Fit, codes: Array, given: Array, goals: list[Array], training: Training
) -> tuple[Fit, list[int]]:
    """`given` (codes, some) read sources off the `codes` (parts, codes). Each takes the place of
    the code that it is most like, and these places are returned. `goals` are the tags that the
    first of the `given` follow."""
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
    at_places = dict(zip(places.tolist(), goals, strict=False))
    remixed = unbent(Remixed(fit.autoencoder, readers), codes, at_places)
    turned = replace(
        fit,
        autoencoder=remixed,
        unseen=replace(fit.unseen, codes=remixed.sources(fit.unseen.codes)),
        stability=None if fit.stability is None else stability,
        rivals=rivals,
    )
    return turned, places.tolist()
