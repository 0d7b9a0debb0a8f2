"""Training the encoder."""

from itertools import pairwise

import numpy as np
import torch
from torch import Tensor

from varisource.models.auto.encoder import hidden_units
from varisource.models.compute import to_tensor

_HIDDEN = 32
_TRAINING_PARTS = 2000
_STEPS = 40
_RATE = 0.03


def fit_encoder(scores: Tensor, codes: Tensor, rng: np.random.Generator) -> list[Tensor]:
    """The hidden layers descend by the sign of their momentum, and at each step the output layer
    and the skip are solved for. Nothing waits for the host."""
    scores, targets = scores[:_TRAINING_PARTS], codes[:_TRAINING_PARTS].double()
    # Halfway to whitening: small components get a say, and pure noise doesn't get a full one.
    gain = (scores.std(dim=0) * scores.std(dim=0).max()).clamp(min=1e-6).rsqrt()
    inputs, ones = (scores * gain).float(), scores.new_ones(len(scores), 1)
    hidden = [
        to_tensor(rng.normal(0, fan_in**-0.5, (fan_in + 1, fan_out)), scores.device).float()
        for fan_in, fan_out in pairwise([scores.shape[1], _HIDDEN, _HIDDEN])
    ]
    momenta = [torch.zeros_like(layer.requires_grad_()) for layer in hidden]
    ridge = torch.cat([scores.new_full((_HIDDEN,), 1e-3), 1e-6 / gain, ones[0] * 0]).diag()
    for step in range(_STEPS + 1):
        with torch.enable_grad():
            units = hidden_units(hidden, inputs)
        design = torch.cat([units.detach(), inputs, ones], dim=1)
        output = torch.linalg.solve_ex(design.T @ design + ridge, design.T @ targets)[0]
        errors = (design @ output - targets) @ output[:_HIDDEN].T
        gradients = torch.autograd.grad(units, hidden, errors.float())
        for layer, momentum, gradient in zip(hidden, momenta, gradients, strict=True):
            layer.data -= _RATE * (1 - step / _STEPS) * momentum.lerp_(gradient, 0.2).sign()
    last = torch.cat([output[:_HIDDEN], 0 * output[-1:]])
    trained = [each.detach().double().nan_to_num() for each in (output[_HIDDEN:], *hidden, last)]
    for reads_scores in trained[:2]:
        reads_scores[:-1] *= gain[:, None]
    return trained
