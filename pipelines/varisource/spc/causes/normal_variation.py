"""Taking out of a run of parts what is normal and yet in no score: a cycle, lots, settings."""

from dataclasses import replace

import numpy as np
import pandas as pd

from varisource.model import VariationModel
from varisource.scans import Array
from varisource.spc.causes.history import History
from varisource.spc.watch.state import Signal

_FEWEST_FOR_A_LEVEL = 5
_LONGEST_GAP = 3  # parts
_ORDINARY_SETTING = 2.5  # σ between runs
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


def without_guesses(model: VariationModel, signal: Signal, history: History) -> History:
    """The parts that show the source that signalled. In the others, a coordinate that was only
    guessed is that of a part just before, or else the usual one."""
    shown = history.readings.scored
    if signal.source:
        shown = np.isfinite(history.readings.coordinates[:, model.column_of(signal.source)])
    history = history.only(np.flatnonzero(shown))
    own = pd.DataFrame(history.readings.coordinates).ffill(limit=_LONGEST_GAP).to_numpy()
    return _with(history, np.where(np.isnan(own), model.limits_.centre, own))


def with_whole_steps(model: VariationModel, history: History) -> History:
    """When an accepted number is stepped out of its range, all that it did to the parts counts."""
    coordinates, tags = history.readings.coordinates, history.tags
    for each in model.limits_.accepted:
        taken_out = (each.weights(tags) - each.before_leaving(tags)) @ each.offsets
        coordinates = coordinates + np.nan_to_num(taken_out)
    return _with(history, coordinates)


def without_settings(
    model: VariationModel, signal: Signal, history: History
) -> tuple[VariationModel, History]:
    """Less the ordinary levels of the settings that are held in runs, unless one has signalled."""
    reference, coordinates = model.limits_.reference, history.readings.coordinates
    reach = _ORDINARY_SETTING * np.array([each.overall for each in reference.sources])
    levels = reference.set_levels(coordinates, history.tags).clip(-reach, reach)
    if signal.source and reference.sources[column := model.column_of(signal.source)].hold:
        levels[:, column] *= signal.kind == "scatter"
        if signal.kind == "scatter":  # which is that within a run
            sources = list(reference.sources)
            sources[column] = sources[column].model_copy(update={"overall": sources[column].within})
            reference = reference.model_copy(update={"sources": sources})
            model = model.with_limits(model.limits_.model_copy(update={"reference": reference}))
    return model, _with(history, coordinates - levels)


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
    return _with(history, readings.coordinates - levels)


def _with(history: History, coordinates: Array) -> History:
    return replace(history, readings=replace(history.readings, coordinates=coordinates))
