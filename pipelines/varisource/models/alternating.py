"""Alternating nonlinear PCA: Howard (2016), section 4.3.1. The codes take turns to learn."""

from collections.abc import Callable
from functools import partial

import numpy as np
import torch
from pydantic import PositiveInt

from varisource.errors import FitError
from varisource.models.base import Fit, Training
from varisource.models.descent import epoch_length
from varisource.models.held_out import Split, fit_with_split
from varisource.models.network import NetworkAutoencoder
from varisource.models.nlpca import FiveLayers, NlpcaOptions
from varisource.scans import Array

_ELBOW_SHARE = 0.02


class AlternatingOptions(NlpcaOptions):
    lead_epochs: PositiveInt | None = None  # R; None: up to the elbow of the held-out error


class Turns:
    """Eq. 4.3 for any number of codes: each has a first turn of R epochs, then one epoch in turn.

    The weights into and out of the other codes are frozen, the limit of a large λ in Eq. 4.1.
    """

    def __init__(self, network: FiveLayers, options: AlternatingOptions) -> None:
        into, out_of = network.model.encoder.layers[-1], network.model.decoder.layers[0]
        # Views with one row per code.
        self._weights = [into.weights.detach().T, into.bias.detach(), out_of.weights.detach()]
        self._count = len(into.bias)
        self._epoch = epoch_length(len(network.seen), options.batch_size)
        self._to_elbow = options.lead_epochs is None
        self._longest_turn = (
            options.lead_epochs * self._epoch
            if options.lead_epochs
            else max(1, options.updates // (2 * self._count))
        )
        if (needed := self._count * self._longest_turn) >= options.updates:
            raise FitError(
                f"The first turns of {self._count} sources take {needed} of the {options.updates} "
                "updates. Raise the method option updates, or lower lead_epochs."
            )
        self._turns_done, self._turn_began = 0, 0
        self._errors: list[float] = []

    @property
    def all_have_started(self) -> bool:
        return self._turns_done >= self._count

    def step(self, update: int, move_weights: Callable[[], object]) -> None:
        learner = self._turns_done % self._count
        before = [weights.clone() for weights in self._weights]
        move_weights()
        # Putting weights back holds them against the optimiser's momentum too.
        with torch.no_grad():
            for weights, held in zip(self._weights, before, strict=True):
                held[learner] = weights[learner]
                weights.copy_(held)
        length = self._epoch if self.all_have_started else self._longest_turn
        if update - self._turn_began >= length:
            self._next_turn(update)

    def observe(self, update: int, held_out_error: float) -> None:
        self._errors.append(held_out_error)
        if self._to_elbow and past_elbow(self._errors):
            self._next_turn(update)

    def _next_turn(self, update: int) -> None:
        self._turns_done, self._turn_began = self._turns_done + 1, update
        self._errors = self._errors[-1:]


def past_elbow(errors: list[float]) -> bool:
    """Whether the last two falls of an error curve are both slight beside its steepest."""
    falls = -np.diff(errors)
    return len(falls) > 2 and bool(falls[-2:].max() < _ELBOW_SHARE * falls.max())


def fit_alternating(vectors: Array, training: Training) -> Fit:
    options = AlternatingOptions.read(training.options)
    return fit_with_split(partial(_train, options), vectors, training)


def _train(
    options: AlternatingOptions, split: Split, count: int, training: Training
) -> NetworkAutoencoder:
    network = FiveLayers.start(split, count, options.hidden, training.rng)
    return network.train(network.error, options, training, Turns(network, options))
