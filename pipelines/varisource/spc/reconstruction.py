"""A scan beside what a model's sources make of it."""

from dataclasses import dataclass

import numpy as np

from varisource.model import VariationModel
from varisource.scans import Array, Scan


@dataclass(frozen=True)
class Reconstruction:
    """Curves (points,) at the model's `x_`, with NaN for no reading and past a curve's end.

    For a surface they are distances along the normals of the recipe's samples.
    """

    prepared: Array
    reconstruction: Array
    residual: Array  # here a short curve is continued at its last height, as it is for its score
    vector_residual: Array  # (features,): its root mean square is the scan's `residual`


def reconstruct(model: VariationModel, scan: Scan, coordinates: Array) -> Reconstruction:
    """`coordinates` (sources,) are in the order of `sources_`, and NaN if the scan has none."""
    recipe = model.recipe_
    prepared = recipe.prepare([scan])
    vector = prepared.unmasked.get(0, prepared.vectors[0])[None]
    scored = np.isfinite(coordinates).all()
    decoded = model.decode(coordinates[None]) if scored else vector * np.nan
    return Reconstruction(
        recipe.curves(vector)[0],
        recipe.curves(decoded)[0],
        (recipe.heights(vector) - recipe.heights(decoded))[0],
        (vector - decoded)[0],
    )
