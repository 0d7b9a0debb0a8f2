"""Taking out of a run of parts what is normal and yet in no score: a cycle, and lots."""

from dataclasses import replace

import numpy as np
import pandas as pd

from varisource.model import VariationModel
from varisource.spc.causes.history import History
from varisource.spc.watch.state import Signal

_FEWEST_FOR_A_LEVEL = 5
_ORDINARY_LOT = 4.0  # σ between lots


def as_if_tagged(model: VariationModel, history: History) -> tuple[VariationModel, History]:
    """Each part gets its position in the repeating pattern as a tag, and is adjusted for that."""
    reference, readings = model.limits_.reference, history.readings
    if all(each.tagged for each in reference.groups):
        return model, history
    (cycle,) = reference.groups
    codes = cycle.codes(readings)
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


def without_lots(model: VariationModel, signal: Signal, history: History) -> History:
    """Each lot less its level, which its parts before the signal give where it has enough.

    The level of a later lot can't be told from the change. It stays in the source that
    signalled, and in the others only what is beyond an ordinary lot does.
    """
    reference, readings = model.limits_.reference, history.readings
    if not (lots := reference.lots):
        return history
    names, reach = lots.names(history.tags), _ORDINARY_LOT * lots.between
    offsets = pd.DataFrame(readings.coordinates - [each.mean for each in reference.sources])
    earlier = offsets.where(pd.Series(readings.numbers < signal.began), axis=0).groupby(names)
    is_known = earlier.transform("count").to_numpy() >= _FEWEST_FOR_A_LEVEL
    later = offsets.groupby(names).transform("mean").to_numpy(copy=True)
    later[:, np.equal(model.source_numbers_, signal.source or 0)] = 0
    levels = np.where(is_known, earlier.transform("mean"), later).clip(-reach, reach)
    return replace(history, readings=replace(readings, coordinates=readings.coordinates - levels))
