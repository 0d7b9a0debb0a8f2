import numpy as np
import pytest
import torch

from tests.unit.models.fitted import BASELINE, fit, share_of_pca_error, training
from varisource.models.deep import DeepOptions, divergence, pretrain
from varisource.models.network import Layer


def one_unit_machine(weight):
    weights = torch.tensor([[weight]])
    return Layer(weights, torch.zeros(1), "sigmoid"), Layer(weights.T, torch.zeros(1), "sigmoid")


def test_contrastive_divergence_on_one_unit_worked_by_hand():
    def sigmoid(net):
        return 1 / (1 + np.exp(-net))

    hidden = sigmoid(2 * 1)
    dreamt = sigmoid(2 * sigmoid(2 * sigmoid(2 * hidden)))
    dreamt_hidden = sigmoid(2 * dreamt)
    options = DeepOptions(divergence_steps=2, noise=0, weight_decay=0.1)
    changes = divergence(*one_unit_machine(2.0), torch.ones(3, 1), options, torch.Generator())
    expected = [hidden - dreamt * dreamt_hidden - 0.1 * 2, hidden - dreamt_hidden, 1 - dreamt]
    assert [float(change) for change in changes] == pytest.approx(expected, abs=1e-6)


def test_noisy_states_are_truncated():
    # With huge noise a state is 0 or 1 with equal chance, so ⟨x, h⟩ goes from 1/2 to 1/4.
    options = DeepOptions(noise=1000, weight_decay=0)
    changes = divergence(*one_unit_machine(0.0), torch.ones(9000, 1), options, torch.Generator())
    assert float(changes[0]) == pytest.approx(1 / 4, abs=0.02)


def test_pretraining_alone_learns_to_rebuild_its_inputs_through_the_transpose():
    inputs = torch.tensor(BASELINE.scans, dtype=torch.float32).clamp(0, 1)

    def unexplained(updates):
        up, down = pretrain(inputs, 25, DeepOptions(pretraining_updates=updates), training())
        assert torch.equal(down.weights, up.weights.T)
        return float(((down(up(inputs)) - inputs) ** 2).mean() / inputs.var(dim=0).mean())

    assert unexplained(300) < 0.2 < unexplained(0)


@pytest.mark.slow
def test_it_follows_the_curved_surface_that_pca_cuts_across():
    model = fit("deep", hidden=[25, 25, 75], updates=2000)
    decoder = model.autoencoder_.decoder
    assert [len(layer.bias) for layer in decoder.layers] == [75, 25, 25, 50]
    assert share_of_pca_error(model) < 0.2


def test_scans_far_outside_the_unit_range_come_back_in_their_own_unit():
    scans = 40 * BASELINE.scans - 300 + 500 * np.linspace(0, 1, 50)
    assert fit("deep", scans, hidden=[25], updates=500).summary_.unexplained < 0.2
