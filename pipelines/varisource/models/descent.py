"""Training a network in batches, until its held-out error stops falling."""

import math
from collections.abc import Callable, Iterator
from typing import Protocol

import numpy as np
import torch
from pydantic import Field, PositiveFloat, PositiveInt
from torch import Tensor

from varisource.errors import FitError
from varisource.models.base import Training
from varisource.models.compute import to_tensor
from varisource.models.options import Options

CHECK_EVERY = 25
_WARM_UP = 50


class DescentOptions(Options):
    updates: PositiveInt = 8000
    patience: PositiveInt = 1000  # updates since the lowest held-out error
    batch_size: int = Field(150, ge=2)
    learning_rate: PositiveFloat = 0.03


class Schedule(Protocol):
    """Keeps some weights from learning."""

    @property
    def all_have_started(self) -> bool:
        """Until then, training neither stops nor keeps weights as its best."""

    def step(self, update: int, move_weights: Callable[[], object]) -> None: ...

    def observe(self, update: int, held_out_error: float) -> None: ...


def batches(
    n_parts: int, size: int, rng: np.random.Generator, device: torch.device | str
) -> Iterator[Tensor]:
    """Rows without replacement, epoch after epoch. An epoch's batches are of near equal size."""
    while True:
        order = to_tensor(rng.permutation(n_parts), device)
        yield from order.tensor_split(epoch_length(n_parts, size))


def epoch_length(n_parts: int, batch_size: int) -> int:
    return max(1, round(n_parts / batch_size))


def descend(
    paced: dict[float, list[Tensor]],
    loss_of: Callable[[Tensor], Tensor],
    held_out_error: Callable[[], Tensor],
    n_parts: int,
    options: DescentOptions,
    training: Training,
    schedule: Schedule | None = None,
) -> None:
    """Adam on `loss_of(rows)`. It leaves the weights where the held-out error was lowest.

    `paced` holds the weights by their share of the learning rate.
    """
    parameters = [tensor.requires_grad_() for tensors in paced.values() for tensor in tensors]
    groups = [{"params": tensors} for tensors in paced.values()]
    optimizer = torch.optim.Adam(groups, betas=(0.9, 0.99), fused=True)
    rows = batches(n_parts, options.batch_size, training.rng, training.device)
    lowest, lowest_at, best = math.inf, 0, None
    for update in range(1, options.updates + 1):
        done = (update - 1) / options.updates
        rate = (
            options.learning_rate * min(1, update / _WARM_UP) * (1 + math.cos(math.pi * done)) / 2
        )
        for pace, group in zip(paced, optimizer.param_groups, strict=True):
            group["lr"] = pace * rate
        optimizer.zero_grad()
        with torch.enable_grad():
            loss_of(next(rows)).backward()
        if schedule:
            schedule.step(update, optimizer.step)
        else:
            optimizer.step()
        if update % CHECK_EVERY and update < options.updates:
            continue

        training.progress(done, "Training the network")
        with torch.no_grad():
            error = float(held_out_error())
        if schedule and not schedule.all_have_started:
            schedule.observe(update, error)
            lowest_at = update
        elif error < lowest:
            lowest, lowest_at = error, update
            best = [tensor.detach().clone() for tensor in parameters]
        elif update - lowest_at >= options.patience:
            break
    if best is None:
        raise FitError("The network's training diverged. Lower the method option learning_rate.")
    for tensor, values in zip(parameters, best, strict=True):
        tensor.requires_grad_(False).copy_(values)
