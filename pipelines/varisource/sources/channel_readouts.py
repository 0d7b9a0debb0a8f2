"""What a move does to a scan of several channels: its read-outs on those that change most."""

from collections.abc import Callable, Sequence

import numpy as np

from varisource.prepare.channels.recipe import ChannelRecipe
from varisource.scans import Array
from varisource.sources import profile_readouts
from varisource.sources.readouts import Readout

_MOST_NAMED = 2
_WORTH_SAYING = 0.3  # of the largest change, each against its channel's noise


def measure(recipe: ChannelRecipe, path: Array) -> list[Readout]:
    return _of_the_largest(recipe, path, lambda _, *own: profile_readouts.measure(*own))


def measure_between(
    recipe: ChannelRecipe, path: Array, expected: Sequence[Readout]
) -> list[Readout]:
    def between(name: str, x: Array, heights: Array, lengths: Array) -> list[Readout]:
        own = [each for each in expected if each.channel == name]
        return profile_readouts.measure_between(x, heights, lengths, own)

    return _of_the_largest(recipe, path, between)


def largest_change(recipe: ChannelRecipe, path: Array, name: str) -> Readout:
    found = profile_readouts.largest_change(*_path_of(recipe, path, name)[:2])
    return found.model_copy(update={"channel": name})


def _of_the_largest(
    recipe: ChannelRecipe, path: Array, read: Callable[[str, Array, Array, Array], list[Readout]]
) -> list[Readout]:
    change = path[-1] - path[0]
    sizes = {name: float(np.linalg.norm(change[own])) for name, own in recipe.columns.items()}
    largest = sorted(sizes, key=lambda name: -sizes[name])[:_MOST_NAMED]
    first, *others = (
        [
            each.model_copy(update={"channel": name})
            for each in read(name, *_path_of(recipe, path, name))
        ]
        for name in largest
        if sizes[name] >= _WORTH_SAYING * sizes[largest[0]]
    )
    return first + [own[0] for own in others]


def _path_of(recipe: ChannelRecipe, path: Array, name: str) -> tuple[Array, Array, Array]:
    own, vectors = recipe.channels[name], recipe.only(name, path)
    return own.x, own.heights_at_x(vectors), own.lengths(vectors)
