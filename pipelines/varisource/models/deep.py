"""The deep autoencoder of Howard (2016), section 3.5: pre-trained by layer, then fine-tuned."""

from dataclasses import replace
from functools import partial
from itertools import islice

import numpy as np
import torch
from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from varisource.models.base import Fit, Training
from varisource.models.compute import to_array
from varisource.models.descent import CHECK_EVERY, DescentOptions, batches, descend
from varisource.models.held_out import Split, fit_with_split
from varisource.models.network import Layer, Network, NetworkAutoencoder
from varisource.progress import portion
from varisource.scans import Array

_CLIPPED_SHARE = 0.001
_RANGE_PARTS = 3000
_PRETRAINING_SHARE = 0.05
_FULL_PACE_CONNECTIONS = 75


class DeepOptions(DescentOptions):
    hidden: tuple[PositiveInt, ...] = (25, 75, 600)
    updates: PositiveInt = 6000
    batch_size: int = Field(100, ge=2)
    learning_rate: PositiveFloat = 0.02
    pretraining_updates: NonNegativeInt | None = None  # per layer; None: a share of `updates`
    pretraining_rate: PositiveFloat = 0.5
    divergence_steps: PositiveInt = 5  # n
    noise: NonNegativeFloat = 0.05  # σ
    momentum: float = Field(0.9, ge=0, lt=1)  # α
    weight_decay: NonNegativeFloat = 2e-4  # β


def fit_deep(vectors: Array, training: Training) -> Fit:
    return fit_with_split(partial(_train, DeepOptions.read(training.options)), vectors, training)


def divergence(
    up: Layer, down: Layer, visible: Tensor, options: DeepOptions, generator: torch.Generator
) -> list[Tensor]:
    """Eq. 3.9 before its learning rate, on a batch (parts, inputs): the changes to the weights
    (inputs, outputs), to the hidden biases and to the visible ones."""

    def states(values: Tensor) -> Tensor:
        """Eq. 3.5."""
        hidden = up(values)
        noise = torch.empty_like(hidden).normal_(0, options.noise, generator=generator)
        return hidden.add_(noise).clamp_(0, 1)

    hidden = dreamt_hidden = states(visible)
    for _ in range(options.divergence_steps):
        dreamt = down(dreamt_hidden)
        dreamt_hidden = states(dreamt)
    contrast = (visible.T @ hidden - dreamt.T @ dreamt_hidden) / len(visible)
    return [
        contrast - options.weight_decay * up.weights,
        (hidden - dreamt_hidden).mean(dim=0),
        (visible - dreamt).mean(dim=0),
    ]


def pretrain(
    inputs: Tensor, size: int, options: DeepOptions, training: Training
) -> tuple[Layer, Layer]:
    """One restricted Boltzmann machine on `inputs` (parts, inputs) in [0, 1], unrolled into an
    encoding layer and its transpose."""
    rng, n_inputs = training.rng, inputs.shape[1]
    generator = torch.Generator(inputs.device).manual_seed(int(rng.integers(2**63)))
    weights = inputs.new_tensor(rng.normal(0, 4 / np.sqrt(max(n_inputs, size)), (n_inputs, size)))
    mean = inputs.mean(dim=0)
    up = Layer(weights, -mean @ weights, "sigmoid")
    down = Layer(weights.T, mean.logit(0.01) - weights.sum(dim=1) / 2, "sigmoid")
    parameters = [weights, up.bias, down.bias]
    velocities = [torch.zeros_like(tensor) for tensor in parameters]
    updates = options.pretraining_updates
    if updates is None:
        updates = round(_PRETRAINING_SHARE * options.updates)
    rate = options.pretraining_rate * _pace(max(n_inputs, size))
    every_batch = batches(len(inputs), options.batch_size, rng, inputs.device)
    for update, rows in enumerate(islice(every_batch, updates)):
        if update % CHECK_EVERY == 0:
            training.progress(update / updates, "Pre-training the layers")
        changes = divergence(up, down, inputs[rows], options, generator)
        for tensor, velocity, change in zip(parameters, velocities, changes, strict=True):
            tensor.add_(velocity.lerp_(change, 1 - options.momentum), alpha=rate)  # Eq. 3.10
    return up, replace(down, weights=weights.T.clone(memory_format=torch.contiguous_format))


def _unsaturated(layer: Layer, inputs: Tensor) -> Layer:
    """Pre-training can make a code a switch between 0 and 1, which no gradient passes."""
    net = layer.net_input(inputs)
    shrink = 1 / net.std(dim=0).clamp(min=1)
    return Layer(shrink * layer.weights, shrink * (layer.bias - net.mean(dim=0)), layer.activation)


def _pace(connections: int) -> float:
    """A step moves a unit's net input by a sum over its connections, so wide layers take less."""
    return min(1, _FULL_PACE_CONNECTIONS / connections)


def _train(
    options: DeepOptions, split: Split, count: int, training: Training
) -> NetworkAutoencoder:
    sample = to_array(split.seen[:_RANGE_PARTS])
    low, high = np.quantile(sample, [_CLIPPED_SHARE, 1 - _CLIPPED_SHARE], axis=0)
    offset, scale = split.seen.new_tensor(low), float((high - low).max() or split.basis.scale)
    seen, watched = (
        ((v - offset) / scale).clamp(0, 1).float() for v in (split.seen, split.watched)
    )

    sizes = (*options.hidden, count)
    stage = portion(training.progress, 0, 0.3)
    ups, downs, values = [], [], seen
    for index, size in enumerate(sizes):
        progress = portion(stage, index / len(sizes), (index + 1) / len(sizes))
        up, down = pretrain(values, size, options, replace(training, progress=progress))
        ups.append(up if index < len(options.hidden) else _unsaturated(up, values))
        downs.append(down)
        values = up(values)
    encoder, decoder = Network(tuple(ups)), Network(tuple(reversed(downs)))
    below_output = Network(encoder.layers + decoder.layers[:-1])

    def cross_entropy(inputs: Tensor) -> Tensor:
        """Eq. 3.11."""
        logits = decoder.layers[-1].net_input(below_output(inputs))
        return binary_cross_entropy_with_logits(logits, inputs, reduction="sum") / len(inputs)

    paced: dict[float, list[Tensor]] = {}
    for layer in encoder.layers + decoder.layers:
        paced.setdefault(_pace(len(layer.weights)), []).extend((layer.weights, layer.bias))
    descend(
        paced,
        lambda rows: cross_entropy(seen[rows]),
        lambda: cross_entropy(watched),
        len(seen),
        options,
        replace(training, progress=portion(training.progress, 0.3, 1)),
    )
    return NetworkAutoencoder(split.basis, offset, scale, scale, encoder, decoder).for_scoring()
