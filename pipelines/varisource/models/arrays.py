"""What lets one piece of code run on PyTorch's tensors, to train, and on NumPy's arrays, to score.

Both follow the array API, but for the two operations here.
"""

from typing import Any, TypeAlias

import numpy as np
import torch

AnyArray: TypeAlias = Any


def namespace(values: AnyArray) -> Any:
    return np if isinstance(values, np.ndarray) else torch


def running_max(rows: AnyArray) -> AnyArray:
    if isinstance(rows, np.ndarray):
        return np.maximum.accumulate(rows, axis=1)
    return rows.cummax(dim=1).values


def repeat(rows: AnyArray, counts: AnyArray, width: int) -> AnyArray:
    """Each value of `rows` as often as its count. Each row's counts add up to `width`."""
    if isinstance(rows, np.ndarray):
        return rows.repeat(counts.ravel()).reshape(-1, width)
    return rows.repeat_interleave(counts.ravel(), output_size=len(rows) * width).view(-1, width)
