"""The weight-tied autoencoder of Homrighausen's lecture: x ≈ W σ(Wᵀx), on centred scans."""

from functools import partial
from typing import Literal

from pydantic import PositiveInt
from torch import Tensor

from varisource.models.base import Fit, Training
from varisource.models.held_out import Split, fit_with_split
from varisource.models.network import ACTIVATIONS, Layer, Network, NetworkAutoencoder
from varisource.models.optimise import minimise
from varisource.models.options import Options
from varisource.scans import Array

# Keeps a source with a millionth of the variance above the optimiser's fixed tolerance.
_LOSS_SCALE = 1e6


class TiedOptions(Options):
    activation: Literal["linear", "sigmoid", "tanh"] = "sigmoid"
    updates: PositiveInt = 500


def fit_tied(vectors: Array, training: Training) -> Fit:
    return fit_with_split(partial(_train, TiedOptions.read(training.options)), vectors, training)


def _train(
    options: TiedOptions, split: Split, count: int, training: Training
) -> NetworkAutoencoder:
    basis, n_features = split.basis, split.seen.shape[1]
    scale = float(basis.scale)
    inputs: Tensor = (split.seen - basis.mean) / scale
    weights = inputs.new_tensor(training.rng.normal(0, n_features**-0.5, (n_features, count)))
    # With no biases, the codes of centred scans must be centred too.
    activation = "centred sigmoid" if options.activation == "sigmoid" else options.activation
    encoder = Layer(weights, inputs.new_zeros(count), activation)
    evaluations = 0

    def loss() -> Tensor:
        """‖X − H Wᵀ‖² less ‖X‖², expanded so that no (parts, features) array is made."""
        nonlocal evaluations
        training.progress(min(1, evaluations / options.updates), "Training the network")
        evaluations += 1
        net = inputs @ weights
        codes = ACTIVATIONS[activation].of(net)
        rebuilt = ((codes.T @ codes) * (weights.T @ weights)).sum()
        return _LOSS_SCALE * (rebuilt - 2 * (codes * net).sum()) / len(inputs)

    minimise(loss, [weights.requires_grad_()], options.updates)
    decoder = Layer(weights.T, inputs.new_zeros(n_features), "linear")
    networks = Network((encoder,)), Network((decoder,))
    return NetworkAutoencoder(basis, basis.mean, scale, scale, *networks).for_scoring()
