"""Nonlinear PCA: the five-layer network of Howard (2016), figures 4.1 and 5.1."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np
import torch
from pydantic import PositiveInt
from torch import Tensor
from torch.nn.functional import mse_loss

from varisource.models.base import Fit, Training
from varisource.models.descent import DescentOptions, Schedule, descend
from varisource.models.held_out import Split, fit_with_split
from varisource.models.network import Layer, Network, NetworkAutoencoder
from varisource.scans import Array

# Small, so that a code which is held at its starting weights carries next to nothing.
_BOTTLENECK_START = 0.03


class NlpcaOptions(DescentOptions):
    hidden: PositiveInt = 75


@dataclass(frozen=True)
class FiveLayers:
    """A network in training. Its inputs (parts, features) have a total variance of 1, and its
    outputs a variance of 1 per point, so that one learning rate suits scans of any size."""

    model: NetworkAutoencoder
    seen: Tensor
    watched: Tensor

    @classmethod
    def start(cls, split: Split, count: int, hidden: int, rng: np.random.Generator) -> Self:
        basis, n_features = split.basis, split.seen.shape[1]

        def layer(inputs: int, outputs: int, spread: float, activation: str) -> Layer:
            weights = split.seen.new_tensor(rng.normal(0, spread, (inputs, outputs)))
            bias = split.seen.new_tensor(rng.normal(0, activation != "linear", outputs))
            return Layer(weights.float(), bias.float(), activation)

        encoder = (
            layer(n_features, hidden, 2, "centred sigmoid"),
            layer(hidden, count, _BOTTLENECK_START / np.sqrt(hidden), "linear"),
        )
        decoder = (
            layer(count, hidden, _BOTTLENECK_START, "centred sigmoid"),
            layer(hidden, n_features, 1 / np.sqrt(hidden), "linear"),
        )
        scale = float(basis.scale)
        model = NetworkAutoencoder(
            basis, basis.mean, scale, scale / n_features**0.5, Network(encoder), Network(decoder)
        )
        seen, watched = (((v - basis.mean) / scale).float() for v in (split.seen, split.watched))
        return cls(model, seen, watched)

    def misfit(self, outputs: Tensor, inputs: Tensor) -> Tensor:
        """Eq. 5.1, as a share of the parts' total variance."""
        return mse_loss(outputs, inputs * inputs.shape[1] ** 0.5)

    def error(self, inputs: Tensor) -> Tensor:
        return self.misfit(self.model.decoder(self.model.encoder(inputs)), inputs)

    def train(
        self,
        objective: Callable[[Tensor], Tensor],
        options: DescentOptions,
        training: Training,
        schedule: Schedule | None = None,
    ) -> NetworkAutoencoder:
        descend(
            {1: self.model.encoder.parameters() + self.model.decoder.parameters()},
            lambda rows: objective(torch.index_select(self.seen, 0, rows)),
            lambda: self.error(self.watched),
            len(self.seen),
            options,
            training,
            schedule,
        )
        return self.model.for_scoring()


def fit_nlpca(vectors: Array, training: Training) -> Fit:
    return fit_with_split(partial(_train, NlpcaOptions.read(training.options)), vectors, training)


def _train(
    options: NlpcaOptions, split: Split, count: int, training: Training
) -> NetworkAutoencoder:
    network = FiveLayers.start(split, count, options.hidden, training.rng)
    return network.train(network.error, options, training)
