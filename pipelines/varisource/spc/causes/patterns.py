"""The shape that the parts of a residual alarm have in common."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy import stats

from varisource.model import VariationModel
from varisource.scans import Array, Scan
from varisource.spc.reconstruction import reconstruct
from varisource_schemas.diagnoses import Pattern

_FEWEST_PARTS = 3
_BY_CHANCE = 0.01


def common_pattern(
    model: VariationModel, scans: Sequence[Scan], coordinates: Array, usual: float
) -> tuple[Array, Pattern] | None:
    """The mean residual at `model.x_` and its strongest place, unless the parts share none.

    `usual` is the residual of good parts.
    """
    if len(scans) < _FEWEST_PARTS:
        return None
    pairs = zip(scans, coordinates, strict=True)
    table = pd.DataFrame(np.array([reconstruct(model, *pair).residual for pair in pairs]))
    counts = table.count().to_numpy()
    shape = np.where(counts >= _FEWEST_PARTS, table.mean(), np.nan)
    variances = table.var().to_numpy()
    # A few parts say little about one point's scatter, so it is pooled with the usual.
    pooled = ((counts - 1) * variances + len(scans) * usual**2) / (counts - 1 + len(scans))
    errors = np.sqrt(pooled / counts.clip(1))
    clear = np.abs(shape) > errors * stats.t.isf(_BY_CHANCE / 2 / len(shape), 2 * len(scans))
    if not clear.any():
        return None
    peak = int(np.where(clear, np.abs(shape), 0).argmax())
    shared = np.nanmean(shape**2 - variances / counts.clip(1))
    rise = np.nanmean(table.to_numpy() ** 2) - usual**2
    (usual_part,) = model.decode(coordinates.mean(axis=0, keepdims=True))
    return shape, Pattern(
        at=model.recipe_.place(usual_part, peak),
        depth=shape[peak],
        extent=model.recipe_.extent(shape * np.sign(shape[peak]) >= abs(shape[peak]) / 2, peak),
        share=float(np.clip(shared / max(rise, shared, 1e-300), 0, 1)),
    )
