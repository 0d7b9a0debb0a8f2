import pytest
import torch

from varisource.models.optimise import minimise


@pytest.mark.parametrize("start", [3.0, 30.0, 300.0])
def test_the_search_does_not_go_on_where_the_loss_is_not_a_number(start):
    x = torch.tensor([start], dtype=torch.float64, requires_grad=True)

    def loss():
        return (x - x.log()).sum()

    before = loss().item()
    minimise(loss, [x], 100)
    assert loss().item() < before
