"""Giving a model's sources other numbers, scales and names."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import count
from typing import TypeVar

import numpy as np

from varisource.errors import VarisourceError
from varisource.sources.matching import Match
from varisource.sources.readouts import distinct
from varisource.sources.source import Source, WithSources

_Model = TypeVar("_Model", bound=WithSources)


@dataclass(frozen=True)
class Label:
    number: int
    name: str
    factor: float = 1  # for its coordinate; a negative one turns the source round
    movement: str | None = None  # what the coordinate then measures, if no longer its own
    channel: str | None = None  # likewise


def carry_over(model: WithSources, matches: Sequence[Match], first_unused: int) -> list[Label]:
    """A label per source: its match's, or else a new number. The largest gets the lowest.

    A number never changes its unit, so that a stream's history stays on one scale. A source that
    measures another movement than its match did is scaled to read the same parts alike.
    """
    sources, labels, unused = model.sources_, {}, count(first_unused)
    # Those that are matched come first, so that they keep their names.
    turns = sorted(range(len(sources)), key=lambda n: (not matches[n].source, -sources[n].share))
    for column in turns:
        source, match = sources[column], matches[column]
        if old := match.source:
            alike = old.movement == source.movement != "shape"  # whose size depends on its place
            alike &= old.channel == source.channel
            # A source is named after its tag for just as long as it follows one.
            name = source.name if source.steering or old.steering else old.name
            factor = match.sign * (1 if alike else match.ratio)
            labels[column] = Label(old.number, name, factor, old.movement, old.channel)
        else:
            labels[column] = Label(next(unused), source.name)
    names = dict(zip(labels, distinct([label.name for label in labels.values()]), strict=True))
    return [replace(labels[column], name=names[column]) for column in range(len(sources))]


def relabelled(model: _Model, labels: Sequence[Label]) -> _Model:
    """A copy that judges every part as `model` does, with its sources ordered by their numbers."""
    numbers, sources = [label.number for label in labels], model.sources_
    if len(numbers) != len(sources) or len(set(numbers)) < len(numbers) or min(numbers) < 1:
        raise VarisourceError(f"Each of the {len(sources)} sources needs its own number ≥ 1.")
    pairs = list(zip(sources, labels, strict=True))
    renumbering = {source.number: label.number for source, label in pairs}
    factors = np.array([float(label.factor) for label in labels])
    return model.with_sources([_labelled(*pair, renumbering) for pair in pairs], factors)


def _labelled(source: Source, label: Label, renumbering: dict[int, int]) -> Source:
    steering = source.steering
    return source.model_copy(
        update={
            "number": label.number,
            "name": label.name,
            "movement": label.movement or source.movement,
            "channel": label.channel or source.channel,
            "steering": steering.turned_round() if steering and label.factor < 0 else steering,
            "sigma": abs(label.factor) * source.sigma,
            "span": tuple(sorted(label.factor * end for end in source.span)),
            "readouts": [each.times(-1 if label.factor < 0 else 1) for each in source.readouts],
            "confused_with": source.confused_with and renumbering[source.confused_with],
        }
    )
