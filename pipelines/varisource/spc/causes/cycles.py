"""Diagnosing a line whose cavities have no tag as if they had one."""

from dataclasses import replace

import numpy as np

from varisource.model import VariationModel
from varisource.spc.causes.history import History


def as_if_tagged(model: VariationModel, history: History) -> tuple[VariationModel, History]:
    """Each part gets its position in the repeating pattern as a tag, and is adjusted for that."""
    reference, readings = model.limits_.reference, history.readings
    if all(each.tagged for each in reference.groups):
        return model, history
    (cycle,) = reference.groups
    codes = cycle.codes(readings, [])
    tags = [{**own, cycle.tag: cycle.values[n]} for own, n in zip(history.tags, codes, strict=True)]
    adjusted = readings.coordinates - np.subtract(cycle.means, cycle.pooled[0])[codes, :-2]
    readings = replace(readings, coordinates=adjusted, tags=np.array(tags))
    sources = [
        each.model_copy(update={"overall": sigma})
        for each, sigma in zip(reference.sources, cycle.pooled[1], strict=False)
    ]
    groups = [cycle.model_copy(update={"tagged": True})]
    reference = reference.model_copy(update={"sources": sources, "groups": groups})
    model = model.with_limits(model.limits_.model_copy(update={"reference": reference}))
    return model, replace(history, readings=readings, tags=tags)
