"""Where and how the tensor work runs.

PyTorch is imported at its first use: that takes a second, and a template scores without it.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import numpy as np
from threadpoolctl import threadpool_limits

from varisource.errors import FitError
from varisource.scans import Array

if TYPE_CHECKING:
    import torch


def choose_device(name: str) -> "torch.device":
    import torch

    if name == "auto":
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    kind, _, index = name.partition(":")
    if name != "cpu" and (kind != "cuda" or not (index or "0").isdecimal()):
        raise FitError(f"Unknown device {name!r}. Use auto, cpu, cuda or cuda:N.")
    if kind == "cuda" and int(index or 0) >= torch.cuda.device_count():
        raise FitError(
            f"Device {name} was asked for, but PyTorch finds {torch.cuda.device_count()} "
            "CUDA devices here. Use the device auto or cpu."
        )
    return torch.device(name)


@contextmanager
def one_thread() -> Iterator[None]:
    """Small tensors gain nothing from more threads, and crawl when another process has a core."""
    import torch

    before = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with threadpool_limits(1):
            yield
    finally:
        torch.set_num_threads(before)


def to_tensor(values: Array, device: "torch.device | str" = "cpu") -> "torch.Tensor":
    import torch

    shareable = values.flags.writeable and min(values.strides, default=0) >= 0
    return torch.as_tensor(values if shareable else values.copy(), device=device)


def to_array(values: "torch.Tensor | Array") -> Array:
    return values if isinstance(values, np.ndarray) else values.detach().cpu().numpy()
