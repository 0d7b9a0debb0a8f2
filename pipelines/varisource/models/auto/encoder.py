"""The encoder: a small deep network whose guess the projection then makes exact."""

from itertools import pairwise

import numpy as np
import torch
from torch import Tensor

from varisource.models.compute import to_tensor
from varisource.models.optimise import minimise

_HIDDEN = 32
_TRAINING_PARTS = 3000
_STEPS = 250


def guess_codes(layers: list[Tensor], scores: Tensor) -> Tensor:
    """`layers` are a linear skip and then three layers, each with its bias as the last row."""
    skip, *hidden, last = layers
    signal = scores
    for layer in hidden:
        signal = torch.nn.functional.silu(torch.addmm(layer[-1], signal, layer[:-1]))
    return torch.addmm(last[-1] + skip[-1], signal, last[:-1]) + scores @ skip[:-1]


def fit_encoder(scores: Tensor, codes: Tensor, rng: np.random.Generator) -> list[Tensor]:
    scores, codes = scores[:_TRAINING_PARTS], codes[:_TRAINING_PARTS]
    # Halfway to whitening: small components get a say, and pure noise doesn't get a full one.
    gain = (scores.std(dim=0) * scores.std(dim=0).max()).clamp(min=1e-6).rsqrt()
    widths = scores.shape[1], _HIDDEN, _HIDDEN, codes.shape[1]
    layers = [scores.new_zeros(widths[0] + 1, widths[-1])] + [
        to_tensor(rng.normal(0, fan_in**-0.5, (fan_in + 1, fan_out)), scores.device)
        for fan_in, fan_out in pairwise(widths)
    ]
    layers = [layer.float().requires_grad_() for layer in layers]
    inputs, targets = (scores * gain).float(), codes.float()

    def loss() -> Tensor:
        decay = torch.stack([(layer**2).sum() for layer in layers[1:]]).sum()
        error = ((guess_codes(layers, inputs) - targets) ** 2).sum()
        return (error + 0.01 * decay) * (100 / len(inputs))

    minimise(loss, layers, _STEPS)
    trained = [layer.detach().double().nan_to_num() for layer in layers]
    for reads_scores in trained[:2]:
        reads_scores[:-1] *= gain[:, None]
    return trained
