"""Reading each source off a scan along a straight line, as a check on its coordinates.

Away from every baseline part a curved fit can turn back on itself, and give a grossly wrong part
ordinary coordinates and a small residual. A linear projection is coarse, but can't turn back.
"""

import numpy as np

from varisource.models.base import Autoencoder
from varisource.numerics.batching import Rows, batches
from varisource.numerics.tails import two_sided
from varisource.scans import Array

_RATE = 2e-5  # on each side, so that all together take no noticeable share of the false flags
_FEW_PARTS = 80


def fit_directions(autoencoder: Autoencoder, vectors: Rows, codes: Array) -> Array:
    """(features, sources or 0): a vector times these is the least-squares reading of each code."""
    if autoencoder.evenly_paced:
        return np.empty((vectors.shape[1], 0))
    centred = (codes - codes.mean(axis=0)) / codes.std(axis=0).clip(min=1e-30)
    products, (totals, counts) = 0, np.zeros((2, vectors.shape[1]))
    pieces = batches(*vectors.shape)
    for block in (vectors[rows] for rows in pieces):
        totals, counts = totals + np.nansum(block, axis=0), counts + np.isfinite(block).sum(axis=0)
    for rows in pieces:
        products += centred[rows].T @ np.nan_to_num(vectors[rows] - totals / counts.clip(1))
    patterns = np.linalg.pinv(centred.T @ centred) @ products
    return np.asarray(np.linalg.pinv(patterns, rcond=1e-6))


def project(vectors: Array, directions: Array) -> Array:
    """No matrix product: its threads would wake and fight PyTorch's, which doubles the time."""
    return np.asarray(np.vecdot(vectors[:, None], np.ascontiguousarray(directions.T)))


def bounds_with(readings: Array, coordinates: Array, to_come: Array) -> list[tuple[float, float]]:
    """The `bounds` of parts at `coordinates`, widened for good parts that will lie at `to_come`."""
    centre = coordinates.mean(axis=0)
    slopes = np.linalg.lstsq(coordinates - centre, readings)[0]
    rest = np.resize(readings - (coordinates - centre) @ slopes, (len(to_come), slopes.shape[1]))
    both = zip(bounds(readings), bounds(rest + (to_come - centre) @ slopes), strict=True)
    return [(min(own[0], other[0]), max(own[1], other[1])) for own, other in both]


def bounds(readings: Array) -> list[tuple[float, float]]:
    """`readings` are (parts, sources), of good parts. A curved source gives them long tails."""
    wider, middles = 1 + _FEW_PARTS / len(readings), np.median(readings, axis=0)
    ends = np.array([two_sided(column, _RATE) for column in readings.T])
    ends = ends.reshape(-1, 2) - middles[:, None]
    return [(low, high) for low, high in (middles[:, None] + wider * ends).tolist()]
