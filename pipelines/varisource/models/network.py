"""Feed-forward networks, and the autoencoder that two of them make."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from varisource.models.base import Autoencoder, State
from varisource.models.basis import Basis, fill_dropouts
from varisource.models.compute import to_array, to_tensor
from varisource.scans import Array


class Activation(NamedTuple):
    of: Callable[[Tensor], Tensor]
    slope: Callable[[Tensor], Tensor]  # given the unit's output


# A model file holds each activation's place in this table, so new ones go at its end.
ACTIVATIONS = {
    "linear": Activation(lambda net: net, torch.ones_like),
    "sigmoid": Activation(torch.sigmoid, lambda out: out * (1 - out)),
    # The same units with their mean moved into the next bias, which trains faster.
    "centred sigmoid": Activation(lambda net: net.sigmoid() - 0.5, lambda out: 0.25 - out * out),
    "tanh": Activation(torch.tanh, lambda out: 1 - out * out),
}


@dataclass(frozen=True)
class Layer:
    weights: Tensor  # (inputs, outputs)
    bias: Tensor  # (outputs,)
    activation: str

    def net_input(self, values: Tensor) -> Tensor:
        return torch.addmm(self.bias, values, self.weights)

    def __call__(self, values: Tensor) -> Tensor:
        return ACTIVATIONS[self.activation].of(self.net_input(values))


@dataclass(frozen=True)
class Network:
    layers: tuple[Layer, ...]

    def __call__(self, values: Tensor) -> Tensor:
        for layer in self.layers:
            values = layer(values)
        return values

    def with_tangents(self, values: Tensor) -> tuple[Tensor, Tensor]:
        """Eq. 5.3 and 5.5, for any depth: the outputs (parts, outputs), and their exact
        derivatives by each input (parts, inputs, outputs)."""
        tangents = None
        for layer in self.layers:
            values = layer(values)
            tangents = layer.weights if tangents is None else tangents @ layer.weights
            if layer.activation != "linear":
                tangents = tangents * ACTIVATIONS[layer.activation].slope(values)[:, None]
        assert tangents is not None
        return values, tangents.expand(len(values), -1, -1)

    def parameters(self) -> list[Tensor]:
        return [tensor for layer in self.layers for tensor in (layer.weights, layer.bias)]

    def state(self, name: str) -> State:
        kinds = [list(ACTIVATIONS).index(layer.activation) for layer in self.layers]
        state = {f"{name}.activations": np.array(kinds)}
        for index, layer in enumerate(self.layers):
            state[f"{name}.{index}.weights"] = to_array(layer.weights.double())
            state[f"{name}.{index}.bias"] = to_array(layer.bias.double())
        return state

    @classmethod
    def from_state(cls, state: State, name: str) -> Self:
        names = dict(enumerate(ACTIVATIONS))
        return cls(
            tuple(
                Layer(
                    to_tensor(state[f"{name}.{index}.weights"]),
                    to_tensor(state[f"{name}.{index}.bias"]),
                    names[kind],
                )
                for index, kind in enumerate(state[f"{name}.activations"])
            )
        )


@dataclass(frozen=True)
class NetworkAutoencoder(Autoencoder):
    """vector ≈ offset + output_scale · decoder(encoder((vector − offset) / input_scale))."""

    basis: Basis  # fills dropouts
    offset: Tensor  # (features,)
    input_scale: float
    output_scale: float
    encoder: Network
    decoder: Network

    def encode(self, vectors: Array) -> Array:
        filled = fill_dropouts(self.basis, vectors)
        return to_array(self.encoder((filled - self.offset) / self.input_scale))

    def decode(self, codes: Array) -> Array:
        return to_array(self.offset + self.output_scale * self.decoder(to_tensor(codes).double()))

    def for_scoring(self) -> Self:
        """In float64 on the CPU, wherever it was trained."""
        return self.from_state(self.state())

    def state(self) -> State:
        return {
            **self.basis.state(),
            "offset": to_array(self.offset),
            "scales": np.array([self.input_scale, self.output_scale]),
            **self.encoder.state("encoder"),
            **self.decoder.state("decoder"),
        }

    @classmethod
    def from_state(cls, state: State) -> Self:
        input_scale, output_scale = state["scales"].tolist()
        return cls(
            Basis.from_state(state, to_tensor),
            to_tensor(state["offset"]),
            input_scale,
            output_scale,
            Network.from_state(state, "encoder"),
            Network.from_state(state, "decoder"),
        )
