"""Some scans of one state of the process, and the shape that they have in common."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self, TypeAlias

import numpy as np
import pandas as pd

from varisource.model import VariationModel
from varisource.prepare.channels.layout import slots_of
from varisource.prepare.recipe import Prepared
from varisource.scans import Array, Scan
from varisource.scoring.readings import Readings

# From parts' numbers to their scans, or to nothing if they are gone.
Load: TypeAlias = Callable[[Sequence[int]], Sequence[Scan]]

_MOST_SCANS, _MOST_WIDE_SCANS = 40, 16
_UNFOLLOWED = 0.25  # of the variance among the scans


@dataclass(frozen=True)
class Sample:
    """The mean of a few scans would show their own part-to-part variation more than a change.
    So each gives only what is left once its sources are taken out."""

    vectors: Array  # (parts, features)
    decoded: Array  # (parts, features): what the sources make of them
    accepted: Array  # (sources,): what their tags add to their charted coordinates, on average
    prepared: Prepared

    @classmethod
    def of(cls, model: VariationModel, readings: Readings, load: Load) -> Self | None:
        """Spread evenly over these parts. None if there are none, or their scans are gone."""
        most = _MOST_WIDE_SCANS if model.recipe_.is_wide else _MOST_SCANS
        readings = readings[np.linspace(0, len(readings) - 1, min(most, len(readings)), dtype=int)]
        if not (len(readings) and (scans := load(readings.numbers.tolist()))):
            return None
        prepared = model.recipe_.prepare(list(scans))
        vectors = np.array(prepared.vectors, dtype=np.float64)
        coordinates = coordinates_of(model, vectors)
        for row, vector in prepared.unmasked.items():
            vectors[row] = vector
        accepted = (coordinates - readings.coordinates).mean(axis=0)
        return cls(vectors, model.decode(coordinates), accepted, prepared)

    def misfit(self, model: VariationModel, level: Array) -> Array:
        """(features,): what the scans show beyond the model's shape at the coordinates `level`.

        Each channel of it is shrunk by as much as chance explains. Where the model can't follow
        the parts from one to the next, it can't take their variation out, and their mean stands.
        """
        usual = usual_residual(model) ** 2
        scans, table = pd.DataFrame(self.vectors), pd.DataFrame(self.vectors - self.decoded)
        if (table.var() - usual).sum() > _UNFOLLOWED * scans.var().sum():
            table = scans - model.decode(level[None])
        mean = np.array(table.mean().fillna(0))
        chance = (table.var().fillna(usual) / table.count().clip(lower=1)).to_numpy()
        for own in (each.features for each in slots_of(model.recipe_)):
            mean[own] *= max(1 - chance[own].sum() / max(mean[own] @ mean[own], 1e-300), 0)
        return mean


def coordinates_of(model: VariationModel, vectors: Array) -> Array:
    return model.scale_.coordinates(model.scoring_.autoencoder.encode(vectors))


def usual_residual(model: VariationModel) -> float:
    """Of good parts, or 0 if it wasn't measured."""
    behaviour = model.limits_.reference.residual
    return behaviour.median if behaviour else 0.0
