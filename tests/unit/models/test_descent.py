import pytest
import torch

from tests.unit.models.fitted import training
from varisource.errors import FitError
from varisource.models.descent import CHECK_EVERY, DescentOptions, descend


def test_training_stops_after_its_patience_and_keeps_the_best_weights():
    weight, visited = torch.zeros(1), []

    def held_out_error():
        visited.append(float(weight))
        return (weight - 1) ** 2

    options = DescentOptions(updates=5000, patience=4 * CHECK_EVERY, learning_rate=0.01)
    descend({1: [weight]}, lambda _: -weight.sum(), held_out_error, 10, options, training())

    best = min(visited, key=lambda value: abs(value - 1))
    assert float(weight) == best
    assert visited[-5] == best


def test_a_run_that_diverges_is_refused():
    weight = torch.zeros(1)

    def loss(*_):
        return (weight * torch.nan).sum()

    with pytest.raises(FitError, match="learning_rate"):
        descend({1: [weight]}, loss, loss, 10, DescentOptions(updates=30), training())
