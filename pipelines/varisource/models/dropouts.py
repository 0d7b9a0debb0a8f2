"""Completing scans for the methods that need a value at every point."""

import numpy as np
from torch import Tensor

from varisource.models.basis import Basis
from varisource.models.compute import to_tensor
from varisource.scans import Array


def fill_dropouts(basis: Basis, vectors: Array) -> Tensor:
    """`vectors` (parts, features) in float64, each dropout at the value that `basis` expects."""
    values = to_tensor(vectors).double()
    return basis.fill(values) if np.isnan(vectors).any() else values
