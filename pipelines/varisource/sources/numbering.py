"""Giving a model's sources other numbers, signs and names."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count
from typing import TypeVar

import numpy as np

from varisource.errors import VarisourceError
from varisource.sources.matching import Match
from varisource.sources.source import Source, WithSources

_Model = TypeVar("_Model", bound=WithSources)


@dataclass(frozen=True)
class Label:
    number: int
    name: str
    sign: int = 1  # −1 turns the source round


def carry_over(model: WithSources, matches: Sequence[Match], first_unused: int) -> list[Label]:
    """A label per source: its match's, or else a new number. The largest gets the lowest."""
    by_size = sorted(range(len(model.sources_)), key=lambda column: -model.sources_[column].sigma)
    unmatched = (column for column in by_size if matches[column].source is None)
    new = dict(zip(unmatched, count(first_unused)))
    return [
        Label(match.source.number, match.source.name, match.sign)
        if match.source
        else Label(new[column], source.name)
        for column, (source, match) in enumerate(zip(model.sources_, matches, strict=True))
    ]


def relabelled(model: _Model, labels: Sequence[Label]) -> _Model:
    """A copy that judges every part as `model` does, with its sources ordered by their numbers."""
    numbers, sources = [label.number for label in labels], model.sources_
    if len(numbers) != len(sources) or len(set(numbers)) < len(numbers) or min(numbers) < 1:
        raise VarisourceError(f"Each of the {len(sources)} sources needs its own number ≥ 1.")
    pairs = list(zip(sources, labels, strict=True))
    renumbering = {source.number: label.number for source, label in pairs}
    signs = np.array([float(label.sign) for label in labels])
    return model.with_sources([_labelled(*pair, renumbering) for pair in pairs], signs)


def _labelled(source: Source, label: Label, renumbering: dict[int, int]) -> Source:
    return source.model_copy(
        update={
            "number": label.number,
            "name": label.name,
            "span": tuple(sorted(label.sign * end for end in source.span)),
            "readouts": [
                each.model_copy(update={"amount": label.sign * each.amount})
                for each in source.readouts
            ],
            "confused_with": source.confused_with and renumbering[source.confused_with],
        }
    )
