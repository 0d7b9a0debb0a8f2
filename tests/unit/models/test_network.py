import numpy as np
import pytest
import torch

from varisource.models.network import ACTIVATIONS, Layer, Network


def network(activations, sizes=(3, 7, 6, 5)):
    rng = np.random.default_rng(0)
    return Network(
        tuple(
            Layer(torch.tensor(rng.normal(size=(m, n))), torch.tensor(rng.normal(size=n)), name)
            for m, n, name in zip(sizes, sizes[1:], activations, strict=False)
        )
    )


@pytest.mark.parametrize(
    "activations",
    [["linear"], ["centred sigmoid", "linear"], *([name] * 3 for name in ACTIVATIONS)],
)
def test_tangents_agree_with_autograd(activations):
    decoder = network(activations)
    codes = torch.tensor(np.random.default_rng(1).normal(size=(4, 3)))
    outputs, tangents = decoder.with_tangents(codes)
    expected = torch.autograd.functional.jacobian(lambda v: decoder(v).sum(dim=0), codes)
    torch.testing.assert_close(tangents, expected.permute(1, 2, 0))
    torch.testing.assert_close(outputs, decoder(codes))


def test_state_keeps_each_layers_activation():
    saved = network(["tanh", "centred sigmoid", "sigmoid"])
    values = torch.ones(2, 3, dtype=torch.float64)
    assert torch.equal(Network.from_state(saved.state("a"), "a")(values), saved(values))
