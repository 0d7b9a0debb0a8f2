"""Measuring, signing and naming the sources of a fit."""

from collections.abc import Callable
from typing import Any

import numpy as np

from varisource.models.base import Autoencoder, Fit
from varisource.numerics.batching import Vectors, point_variances
from varisource.prepare.recipe import Recipe, RecipeKind
from varisource.scans import Array
from varisource.sources import channel_readouts, profile_readouts, readouts, surface_readouts
from varisource.sources.arc_length import ArcLengthScale
from varisource.sources.effects import distinctness, effect_sizes
from varisource.sources.readouts import Readout
from varisource.sources.source import ARC_LENGTH, STABLE_ENOUGH, Source
from varisource.units import Units

_PATH_STEPS = 16
_READOUTS: dict[RecipeKind, Callable[[Any, Array], list[Readout]]] = {
    "profile": lambda recipe, path: profile_readouts.measure(
        recipe.x, recipe.heights_at_x(path), recipe.lengths(path)
    ),
    "channels": channel_readouts.measure,
    "surface": surface_readouts.measure,
}
# For a path that is known only at its ends: how many steps it needs, and its read-outs.
_CHANGES: dict[RecipeKind, tuple[int, Callable[[Any, Array, list[Readout]], list[Readout]]]] = {
    "profile": (
        4 * _PATH_STEPS,
        lambda recipe, path, expected: profile_readouts.measure_between(
            recipe.x, recipe.heights_at_x(path), recipe.lengths(path), expected
        ),
    ),
    "channels": (4 * _PATH_STEPS, channel_readouts.measure_between),
    "surface": (
        _PATH_STEPS // 2,
        lambda recipe, path, _: surface_readouts.measure_between(recipe, path),
    ),
}
# From the recipe, a path along a source, and that source's read-outs in proportion to the path.
_MOVES: dict[RecipeKind, Callable[[Any, Array, list[Readout]], list[Readout]]] = {
    "profile": lambda recipe, path, scaled: [
        profile_readouts.largest_change(recipe.x, recipe.heights_at_x(path))
        if each.kind == "shape"
        else each
        for each in scaled
    ],
    "channels": lambda recipe, path, scaled: [
        channel_readouts.largest_change(recipe, path, each.channel)
        if each.kind == "shape"
        else each
        for each in scaled
    ],
    "surface": lambda recipe, path, scaled: surface_readouts.measure(recipe, path),
}


def path_along(
    autoencoder: Autoencoder, scale: ArcLengthScale, column: int, start: float, end: float
) -> Array:
    """(steps, features): the typical part as it goes from `start` to `end` on one source."""
    coordinates = np.zeros((_PATH_STEPS + 1, len(scale.order)))
    coordinates[:, column] = np.linspace(start, end, _PATH_STEPS + 1)
    return autoencoder.decode(scale.codes(coordinates))


def measure_move(recipe: Recipe, source: Source, path: Array, distance: float) -> list[Readout]:
    """What a `path` of this `distance` along a source does. A profile's plain movements grow with
    the coordinate, so its words agree with the source's name and with its chart."""
    scaled = [each.times(distance / source.sigma) for each in source.readouts]
    return _MOVES[recipe.kind](recipe, path, scaled)


def measure_change(
    recipe: Recipe, way: Callable[[Array], Array], expected: list[Readout]
) -> list[Readout]:
    """What leads from one vector to another. `way` turns shares (steps, 1) from 0 to 1 into the
    vectors between them, as well as they can be guessed."""
    steps, measure = _CHANGES[recipe.kind]
    return measure(recipe, way(np.linspace(0, 1, steps + 1)[:, None]), expected)


def describe_sources(
    fit: Fit, recipe: Recipe, vectors: Vectors, codes: Array, units: Units
) -> tuple[ArcLengthScale, list[Source]]:
    """Each coordinate is the amount of its source's leading read-out, in that read-out's unit."""
    scale = ArcLengthScale.fit(fit.autoencoder, codes, list(fit.steering))
    arcs = scale.coordinates(codes).std(axis=0, ddof=1)
    moves = [
        _READOUTS[recipe.kind](recipe, path_along(fit.autoencoder, scale, index, -arc / 2, arc / 2))
        for index, arc in enumerate(arcs)
    ]
    amounts = np.array([move[0].amount or arc for move, arc in zip(moves, arcs, strict=True)])
    scale = scale.scaled(amounts / arcs)
    moves = [
        [each.times(float(sign)) for each in move]
        for move, sign in zip(moves, np.sign(amounts), strict=True)
    ]
    steerings = [fit.steering.get(code) for code in scale.order]
    names = readouts.distinct(
        [
            steering.tag if steering else readouts.name(move, units)
            for steering, move in zip(steerings, moves, strict=True)
        ]
    )
    coordinates = scale.coordinates(codes)
    effects = effect_sizes(fit.autoencoder, codes)[scale.order]
    shares = effects / effects.sum() * (1 - share_of_variance(unexplained_by(fit), vectors))
    distinct = distinctness(fit.autoencoder, codes)
    numbers = np.argsort(scale.order) + 1

    sources = []
    for index, (code, move) in enumerate(zip(scale.order, moves, strict=True)):
        stability = None if fit.stability is None else float(fit.stability[code])
        rival = code if fit.rivals is None else fit.rivals[code]
        confused = stability is not None and stability < STABLE_ENOUGH and rival != code
        if (steering := steerings[index]) and amounts[index] < 0:
            steering = steering.turned_round()
        sources.append(
            Source(
                number=index + 1,
                name=names[index],
                share=shares[index],
                sigma=abs(amounts[index]),
                span=(coordinates[:, index].min(), coordinates[:, index].max()),
                readouts=move,
                distinctness=distinct[code],
                stability=stability,
                confused_with=int(numbers[rival]) if confused else None,
                movement=move[0].kind if move[0].amount else ARC_LENGTH,
                channel=move[0].channel,
                steering=steering,
                pinned_to=fit.pinned.get(code),
            )
        )
    return scale, sources


def unexplained_by(fit: Fit) -> Array:
    """The mean square of the residuals of held-out parts."""
    return np.asarray(np.mean(fit.unseen.errors / fit.autoencoder.inflation(fit.unseen.codes) ** 2))


def share_of_variance(mean_square: Array, vectors: Vectors) -> Array:
    return np.asarray(np.minimum(mean_square / point_variances(vectors).mean(), 1))
