"""What lets one piece of code run on PyTorch's tensors, to train, and on NumPy's arrays, to score.

Both follow the array API, but for the operations here.
"""

import sys
from typing import Any, TypeAlias

import numpy as np

AnyArray: TypeAlias = Any
_CACHED_BYTES = 2**18


def namespace(values: AnyArray) -> Any:
    return np if isinstance(values, np.ndarray) else sys.modules["torch"]


def kind_of(like: AnyArray) -> dict[str, Any]:
    return {"dtype": like.dtype, "device": like.device}


def integers(values: AnyArray) -> AnyArray:
    """Rounded down, and safe as indices: 0 for NaN and for anything negative."""
    if isinstance(values, np.ndarray):
        return np.fmax(values, 0).astype(np.int64)
    return values.nan_to_num().clamp_(min=0).long()


def columns(table: AnyArray, chosen: AnyArray) -> AnyArray:
    """`table[..., chosen]`, several times as fast."""
    if isinstance(table, np.ndarray):
        return table.take(chosen, axis=-1, mode="clip")
    return table.index_select(-1, chosen.ravel()).view(*table.shape[:-1], *chosen.shape)


def batches(count: int, like: AnyArray, width: int) -> list[slice]:
    """A CPU is faster on rows that stay in its cache, and a GPU on all of them at once."""
    size = -(-_CACHED_BYTES // (width * like.itemsize)) if str(like.device) == "cpu" else count
    return [slice(start, start + size) for start in range(0, count, max(size, 1))]


def affine(bias: AnyArray, rows: AnyArray, weights: AnyArray) -> AnyArray:
    return bias + rows @ weights if isinstance(rows, np.ndarray) else bias.addmm(rows, weights)


def running_max(rows: AnyArray) -> AnyArray:
    if isinstance(rows, np.ndarray):
        return np.maximum.accumulate(rows, axis=1)
    return rows.cummax(dim=1).values


def repeat(rows: AnyArray, counts: AnyArray, width: int) -> AnyArray:
    """Each value of `rows` as often as its count. Each row's counts add up to `width`."""
    if isinstance(rows, np.ndarray):
        return rows.repeat(counts.ravel()).reshape(-1, width)
    return rows.repeat_interleave(counts.ravel(), output_size=len(rows) * width).view(-1, width)
