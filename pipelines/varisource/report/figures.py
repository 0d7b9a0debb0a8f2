"""The data of figures, as JSON values. `templates/figures.js` draws them."""

from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np

from varisource.scans import Array

Figure: TypeAlias = dict[str, Any]
"""Its `kind` names the function that draws it, and the rest is that function's argument."""


def numbers(values: Array) -> list[Any]:
    """JSON-safe, and rounded to what a figure can show of their range."""
    finite = np.isfinite(values)
    spread = 0.0
    if finite.any():  # one wild value must not cost the others their digits
        low, high = np.quantile(values[finite], [0.05, 0.95])
        spread = high - low or np.ptp(values[finite])
    rounded = values.round(min(4 - int(np.floor(np.log10(spread))), 200)) if spread else values
    cells = rounded.astype(object)
    cells[~finite] = None
    return list(cells.tolist())


def profile_figure(kind: str, x_unit: str, z_unit: str, **curves: Array | None) -> Figure:
    drawn = {name: numbers(curve) for name, curve in curves.items() if curve is not None}
    return {"kind": kind, "units": {"x": x_unit, "z": z_unit}, **drawn}


def channels_figure(panels: Mapping[str, Figure]) -> Figure:
    """From a `profile_figure` of one kind for each channel."""
    (kind,) = {each["kind"] for each in panels.values()}
    named = [{"name": name, **each} for name, each in panels.items()]
    return {"kind": "channels", "each": kind, "panels": named}
