"""Full-batch minimisation of a small network's loss."""

from collections.abc import Callable, Iterable

import torch
from torch import Tensor


def minimise(loss_of: Callable[[], Tensor], parameters: Iterable[Tensor], steps: int) -> None:
    """Up to `steps` steps of L-BFGS, in place."""
    optimizer = torch.optim.LBFGS(
        parameters,
        max_iter=steps,
        history_size=20,
        tolerance_change=1e-7,
        line_search_fn="strong_wolfe",
    )

    def closure() -> Tensor:
        optimizer.zero_grad()
        loss = loss_of()
        loss.backward()
        return loss.detach().nan_to_num(torch.inf)  # PyTorch's line search crashes on a NaN

    with torch.enable_grad():
        optimizer.step(closure)
