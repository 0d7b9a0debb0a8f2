"""The regularized autoencoder: Howard (2016), section 5.4, and the search of section 5.5.1."""

from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from typing import Annotated, TypeAlias

import numpy as np
from pydantic import (
    Field,
    NonNegativeFloat,
    PositiveFloat,
    PositiveInt,
    field_validator,
)
from torch import Tensor

from varisource.errors import FitError
from varisource.models.alternating import AlternatingOptions, Turns
from varisource.models.base import Fit, Training
from varisource.models.held_out import Split, fit_with_split
from varisource.models.network import NetworkAutoencoder
from varisource.models.nlpca import FiveLayers
from varisource.models.options import Options
from varisource.models.penalties import correlation_penalty, kurtosis_penalty, tangent_penalty
from varisource.progress import portion
from varisource.scans import Array

_PENALTIES = ("tangent", "correlation", "kurtosis")
_SEARCHED = (*_PENALTIES, "hidden", "batch_size")
_STRONGER = 10
_JUDGED_PARTS = 1000

Grid: TypeAlias = dict[str, list[float]]


class Search(Options):
    """The levels to try. By default a weight is tried as it is and ten times stronger."""

    tangent: tuple[NonNegativeFloat, ...] = ()
    correlation: tuple[NonNegativeFloat, ...] = ()
    kurtosis: tuple[NonNegativeFloat, ...] = ()
    hidden: tuple[PositiveInt, ...] = ()
    batch_size: tuple[Annotated[int, Field(ge=2)], ...] = ()
    thresholds: tuple[PositiveFloat, PositiveFloat, PositiveFloat] = (0.1, 0.1, 0.1)
    rounds: PositiveInt = 2


class RegularizedOptions(AlternatingOptions):
    """The weights are λ_T, λ_C and λ_K over the parts' total variance, so they have no unit."""

    tangent: NonNegativeFloat = 0.01
    correlation: NonNegativeFloat = 0.01
    kurtosis: NonNegativeFloat = 0.001
    alternate: bool = False
    search: Search | None = None

    @field_validator("search", mode="before")
    @classmethod
    def _true_is_the_default_search(cls, value: object) -> object:
        return (Search() if value else None) if isinstance(value, bool) else value


@dataclass(frozen=True)
class Trial:
    options: RegularizedOptions
    model: NetworkAutoencoder
    error: float  # held out
    penalties: tuple[float, ...]  # J_T, J_C and J_K


def fit_regularized(vectors: Array, training: Training) -> Fit:
    options = RegularizedOptions.read(training.options)
    if options.lead_epochs and not options.alternate:
        raise FitError("Method option 'lead_epochs' has no effect unless 'alternate' is true.")
    return fit_with_split(partial(_train, options), vectors, training)


def objective(network: FiveLayers, options: RegularizedOptions, inputs: Tensor) -> Tensor:
    """Eq. 5.2 on a batch (parts, features)."""
    codes = network.model.encoder(inputs)
    if options.tangent:
        outputs, tangents = network.model.decoder.with_tangents(codes)
        loss = network.misfit(outputs, inputs) + options.tangent * tangent_penalty(tangents)
    else:
        loss = network.misfit(network.model.decoder(codes), inputs)
    if options.correlation:
        loss = loss + options.correlation * correlation_penalty(codes)
    if options.kurtosis:
        loss = loss + options.kurtosis * kurtosis_penalty(codes)
    return loss


def _train(
    options: RegularizedOptions, split: Split, count: int, training: Training
) -> NetworkAutoencoder:
    if options.search:
        return _search(options, options.search, split, count, training).model
    return _try(options, split, count, training).model


def _try(options: RegularizedOptions, split: Split, count: int, training: Training) -> Trial:
    network = FiveLayers.start(split, count, options.hidden, training.rng)
    schedule = Turns(network, options) if options.alternate else None
    model = network.train(partial(objective, network, options), options, training, schedule)
    # On the training parts, since a kurtosis from a few held-out ones is mostly chance.
    codes = network.model.encoder(network.seen)
    tangents = network.model.decoder.with_tangents(codes[:_JUDGED_PARTS])[1]
    penalties = tangent_penalty(tangents), correlation_penalty(codes), kurtosis_penalty(codes)
    return Trial(options, model, float(network.error(network.watched)), (*map(float, penalties),))


def _search(
    options: RegularizedOptions, search: Search, split: Split, count: int, training: Training
) -> Trial:
    """The lowest held-out error among the settings whose penalties are under the thresholds.

    A further round makes all the weights ten times stronger if nothing passed, and otherwise
    tries one level past any end at which the best lies.
    """
    grid: Grid = {}
    for name in _SEARCHED:
        value = getattr(options, name)
        usual = (value, _STRONGER * value) if name in _PENALTIES else (value,)
        grid[name] = sorted(set(getattr(search, name) or usual))
    seed = training.rng.integers(2**63)  # all start alike, so that only the settings differ
    trials: dict[RegularizedOptions, Trial] = {}
    best = None
    waiting = _combinations(options, grid)
    for round_ in range(search.rounds):
        waiting = [each for each in waiting if each not in trials]
        stage = portion(training.progress, round_ / search.rounds, (round_ + 1) / search.rounds)
        for done, each in enumerate(waiting):
            progress = portion(stage, done / len(waiting), (done + 1) / len(waiting))
            alike = replace(training, rng=np.random.default_rng(seed), progress=progress)
            trials[each] = _try(each, split, count, alike)
        passed = [t for t in trials.values() if np.less_equal(t.penalties, search.thresholds).all()]
        if passed:
            best = min(passed, key=lambda trial: trial.error)
            waiting = _beyond_the_ends(best.options, grid)
        else:
            grid |= {name: [_STRONGER * level for level in grid[name]] for name in _PENALTIES}
            waiting = _combinations(options, grid)
    if best is None:
        nearest = min(trials.values(), key=lambda t: max(np.divide(t.penalties, search.thresholds)))
        raise FitError(
            f"None of {len(trials)} settings brought the penalties under their thresholds; the "
            f"nearest left {', '.join(f'{value:.2g}' for value in nearest.penalties)}. "
            "Raise the search's thresholds or rounds."
        )
    return best


def _combinations(options: RegularizedOptions, grid: Grid) -> list[RegularizedOptions]:
    return [
        options.model_copy(update=dict(zip(grid, levels, strict=True)))
        for levels in product(*grid.values())
    ]


def _beyond_the_ends(best: RegularizedOptions, grid: Grid) -> list[RegularizedOptions]:
    """Extend `grid` by a level wherever `best` lies at its end, and vary one setting at a time."""
    further = []
    for name, levels in grid.items():
        value = getattr(best, name)
        if len(levels) < 2 or levels[0] == 0 or levels[0] < value < levels[-1]:
            continue
        level = value**2 / levels[1 if value <= levels[0] else -2]
        level = level if name in _PENALTIES else max(2, round(level))
        grid[name] = sorted({*levels, level})
        further.append(best.model_copy(update={name: level}))
    return further
