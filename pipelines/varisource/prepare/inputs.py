"""The forms in which a caller may hand over parts."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from varisource.errors import VarisourceError
from varisource.numerics.batching import WIDE_FEATURES
from varisource.prepare.frames import samples_of
from varisource.scans import Array, Scan
from varisource_schemas.channels import Channel

Parts: TypeAlias = Array | list[Scan]
"""A (parts, points) table with NaN for no reading, or one scan per part."""


def as_parts(data: Any) -> Parts:
    """Accept an array, a DataFrame, scans, or lists of heights of any length."""
    if isinstance(data, Scan):
        return [data]
    try:
        if isinstance(data, Sequence) and not isinstance(data, str):
            return [_as_scan(item) for item in data]
        if isinstance(data, pd.DataFrame):
            table, x = samples_of(data)
            return table if x is None else as_scans(table, x)
        table = data if _is_wide_and_single(data) else _readings(data)
    except VarisourceError:
        raise
    except (TypeError, ValueError) as error:
        raise VarisourceError(
            f"The parts can't be used: {error}. Give numbers only, one row per part, "
            "or the scans that varisource.read(path) returns."
        ) from error
    if table.ndim != 2:
        raise VarisourceError(
            f"Expected a table of parts × points, got the shape {table.shape}. "
            "For a single part use X.reshape(1, -1)."
        )
    return table


def as_scans(parts: Parts, x: Array | None = None) -> list[Scan]:
    """In a table, NaN after a row's last reading is padding, as empty cells are in a file."""
    if isinstance(parts, list):
        return parts
    ends = (~np.isnan(parts) * np.arange(1, parts.shape[1] + 1)).max(axis=1, initial=0)
    return [
        Scan(row[:end], None if x is None else x[:end])
        for row, end in zip(parts, ends, strict=True)
    ]


def _is_wide_and_single(data: Any) -> bool:
    """Such a table would double in size as float64, so it is converted a batch at a time."""
    is_table = type(data) in (np.ndarray, np.memmap) and data.ndim == 2
    return bool(is_table and data.dtype == np.float32 and data.shape[1] > WIDE_FEATURES)


def _readings(values: Any) -> Array:
    if np.ma.isMaskedArray(values):
        values = np.ma.filled(values.astype(np.float64), np.nan)
    return np.asarray(values, dtype=np.float64)


def _as_scan(item: Any) -> Scan:
    scan = item if isinstance(item, Scan) else Scan(_readings(item))
    curves: list[Scan | Channel] = [scan, *scan.channels.values()]
    for curve in curves:
        if np.ndim(curve.z) != 1:
            raise ValueError("each part must be one list of heights")
        if curve.x is not None and np.shape(curve.x) != np.shape(curve.z):
            raise ValueError(f"a scan has {len(curve.x)} positions for {len(curve.z)} heights")
    return scan
