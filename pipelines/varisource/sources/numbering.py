"""Giving a model's sources other numbers, signs and names."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count

import numpy as np

from varisource.errors import VarisourceError
from varisource.model import VariationModel
from varisource.sources.matching import Match
from varisource.sources.summary import Source, write_notes
from varisource.spc.review import renumbered


@dataclass(frozen=True)
class Label:
    number: int
    name: str
    sign: int = 1  # −1 turns the source round


def carry_over(model: VariationModel, matches: Sequence[Match], first_unused: int) -> list[Label]:
    """A label per source: its match's, or else a new number. The largest gets the lowest."""
    by_size = sorted(range(model.n_sources_), key=lambda column: -model.sources_[column].sigma)
    unmatched = (column for column in by_size if matches[column].source is None)
    new = dict(zip(unmatched, count(first_unused)))
    return [
        Label(match.source.number, match.source.name, match.sign)
        if match.source
        else Label(new[column], source.name)
        for column, (source, match) in enumerate(zip(model.sources_, matches, strict=True))
    ]


def relabelled(model: VariationModel, labels: Sequence[Label]) -> VariationModel:
    """A copy that judges every part as `model` does, with its sources ordered by their numbers."""
    numbers = [label.number for label in labels]
    if len(numbers) != model.n_sources_ or len(set(numbers)) < len(numbers) or min(numbers) < 1:
        raise VarisourceError(f"Each of the {model.n_sources_} sources needs its own number ≥ 1.")
    order, signs = np.argsort(numbers), np.array([float(label.sign) for label in labels])
    renumbering = dict(zip(model.source_numbers_, numbers, strict=True))

    result, summary = copy.copy(model), model.summary_
    result.scale_ = model.scale_.turned(signs).reordered(order)
    result.limits_ = model.limits_.rearranged(order, signs)
    result.sources_ = [_labelled(model.sources_[at], labels[at], renumbering) for at in order]
    turns = {old: (new.number, new.sign) for old, new in zip(renumbering, labels, strict=True)}
    review = summary.review and renumbered(summary.review, turns)
    notes = write_notes(result.sources_, summary.baseline_parts, summary.left_out, review)
    result.summary_ = summary.model_copy(update={"notes": notes, "review": review})
    return result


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
