"""Measuring, signing and naming the sources of a fit."""

from collections.abc import Callable
from typing import Any

import numpy as np

from varisource.models.base import Autoencoder, Fit
from varisource.numerics.batching import Vectors, point_variances
from varisource.prepare.recipe import Recipe
from varisource.scans import Array
from varisource.sources import readouts, surface_readouts
from varisource.sources.arc_length import ArcLengthScale
from varisource.sources.effects import distinctness, effect_sizes
from varisource.sources.source import STABLE_ENOUGH, Source
from varisource.units import Units
from varisource_schemas.streams import Kind

_PATH_STEPS = 16
_READOUTS: dict[Kind, Callable[[Any, Array], list[readouts.Readout]]] = {
    "profile": lambda recipe, path: readouts.measure(
        recipe.x, recipe.heights_at_x(path), recipe.lengths(path)
    ),
    "surface": surface_readouts.measure,
}


def measure_move(
    autoencoder: Autoencoder,
    scale: ArcLengthScale,
    recipe: Recipe,
    index: int,
    start: float,
    end: float,
) -> list[readouts.Readout]:
    """What going from `start` to `end` on one source does to the typical part."""
    coordinates = np.zeros((_PATH_STEPS + 1, len(scale.order)))
    coordinates[:, index] = np.linspace(start, end, _PATH_STEPS + 1)
    return _READOUTS[recipe.kind](recipe, autoencoder.decode(scale.codes(coordinates)))


def describe_sources(
    fit: Fit, recipe: Recipe, vectors: Vectors, codes: Array, units: Units
) -> tuple[ArcLengthScale, list[Source]]:
    """Each source is signed so that its leading read-out grows: right, higher, wider, longer."""
    scale = ArcLengthScale.fit(fit.autoencoder, codes)
    sigmas = scale.coordinates(codes).std(axis=0, ddof=1)
    moves = [
        measure_move(fit.autoencoder, scale, recipe, index, -sigma / 2, sigma / 2)
        for index, sigma in enumerate(sigmas)
    ]
    signs = np.array([-1.0 if move[0].amount < 0 else 1.0 for move in moves])
    scale = scale.turned(signs)
    coordinates = scale.coordinates(codes)
    effects = effect_sizes(fit.autoencoder, codes)[scale.order]
    shares = effects / effects.sum() * (1 - share_of_variance(unexplained_by(fit), vectors))
    distinct = distinctness(fit.autoencoder, codes)
    numbers = np.argsort(scale.order) + 1

    sources = []
    for index, code in enumerate(scale.order):
        sign = float(signs[index])
        move = [each.model_copy(update={"amount": sign * each.amount}) for each in moves[index]]
        stability = None if fit.stability is None else float(fit.stability[code])
        rival = code if fit.rivals is None else fit.rivals[code]
        confused = stability is not None and stability < STABLE_ENOUGH and rival != code
        sources.append(
            Source(
                number=index + 1,
                name=readouts.name(move, units),
                share=shares[index],
                sigma=sigmas[index],
                span=(coordinates[:, index].min(), coordinates[:, index].max()),
                readouts=move,
                distinctness=distinct[code],
                stability=stability,
                confused_with=int(numbers[rival]) if confused else None,
            )
        )
    return scale, sources


def unexplained_by(fit: Fit) -> Array:
    """The mean square of the residuals of held-out parts."""
    return np.asarray(np.mean(fit.unseen.errors / fit.autoencoder.inflation(fit.unseen.codes) ** 2))


def share_of_variance(mean_square: Array, vectors: Vectors) -> Array:
    return np.asarray(np.minimum(mean_square / point_variances(vectors).mean(), 1))
