"""How arrays are written in a message, for profiles and surfaces alike."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from varisource_schemas.views import Array


def narrowed(values: Array) -> Array:
    """Little-endian floats: float32 only where that changes no value."""
    with np.errstate(all="ignore"):
        narrow = values.astype("<f4", copy=False)
    if narrow is values or np.array_equal(narrow, values, equal_nan=True):
        return narrow
    return values.astype("<f8", copy=False)


def layouts(arrays: Mapping[str, Array]) -> list[dict[str, Any]]:
    return [
        {"name": name, "type": values.dtype.name, "shape": values.shape}
        for name, values in arrays.items()
    ]


def as_lists(arrays: Mapping[str, Array]) -> dict[str, Any]:
    """For JSON, with null for no reading."""
    return {
        name: np.where(np.isfinite(values), values, np.array(None)).tolist()
        for name, values in arrays.items()
    }
