"""Reviewing any parts as a baseline, by the sources of a model."""

from typing import Any

import numpy as np

from varisource.calibration.baseline import require_parts
from varisource.calibration.review import review_assessed
from varisource.model import VariationModel
from varisource.prepare.inputs import as_parts
from varisource_schemas.reviews import BaselineReview


def review(model: VariationModel, scans: Any) -> BaselineReview:
    """`model.summary_.review` is that of its own baseline."""
    parts = as_parts(scans)
    left_out: dict[int, str] = {}
    if isinstance(parts, list):
        left_out = {row: "another layout" for row, scan in enumerate(parts) if model.mismatch(scan)}
    rows = np.setdiff1d(np.arange(len(parts)), list(left_out))
    assessed = model.assessment([parts[row] for row in rows] if left_out else parts)
    scored = assessed.scored
    left_out |= zip(rows[~scored].tolist(), assessed.reasons[~scored], strict=True)
    require_parts(int(scored.sum()), list(left_out.values()))
    reference = model.limits_.reference
    return review_assessed(parts, rows[scored], assessed.only(scored), left_out, reference)
