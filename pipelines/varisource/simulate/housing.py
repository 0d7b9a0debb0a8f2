"""A moulded housing with three known sources, as heights over its own frame, in mm."""

from dataclasses import dataclass

import numpy as np

from varisource.scans import Array

SOURCES = ("rib shift", "boss growth", "bow")
HALF_LENGTH, HALF_WIDTH = 90.0, 58.0


@dataclass(frozen=True)
class Dent:
    """A bowl at (x, y) in the part's frame, `width` across at its rim."""

    x: float = 2.0
    y: float = -18.0
    width: float = 7.0
    depth: float = 3.5


def heights(x: Array, y: Array, sources: Array, dent: Dent | None = None) -> Array:
    """Above the table, and 0 beside the part. `x` and `y` broadcast.

    A unit of each source shifts the rib by 4 mm, raises the boss by 4 mm as it widens, and bows
    the middle by 3 mm against the ends. The wall at -x is steep, and one corner is cut off.
    """
    shift, growth, bow = map(float, sources)
    walls = (
        _rise((x + HALF_LENGTH) / 5)
        * _rise((HALF_LENGTH - x) / 22)
        * _rise((HALF_WIDTH - np.abs(y)) / 20)
        * _rise((118 - x + y) / 30)
    )
    rib = 11 * np.exp(-(((x + 42 - 4 * shift) / 9) ** 2)) * _rise((44 - np.abs(y)) / 18)
    radius = 15 + 1.5 * growth
    across, along = np.exp(-(((x - 40) / radius) ** 2)), np.exp(-(((y - 12) / radius) ** 2))
    boss = (13 + 4 * growth) * across * along
    top = 24 + 3 * bow * (0.5 - (x / HALF_LENGTH) ** 2) + rib + boss
    z: Array = top * walls
    if dent:
        bowl = 1 - ((x - dent.x) ** 2 + (y - dent.y) ** 2) / (dent.width / 2) ** 2
        z = np.maximum(z - dent.depth * np.maximum(bowl, 0), 0)
    return z


def _rise(share: Array) -> Array:
    share = np.clip(share, 0, 1)
    return np.asarray(share * share * (3 - 2 * share))
