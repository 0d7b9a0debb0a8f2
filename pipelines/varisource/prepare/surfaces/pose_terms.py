"""The way a part lies, as a few smooth and uncorrelated terms to regress on."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from varisource.scans import Array

# A term that varies less has no effect to speak of, and may come from the shape itself through
# registration. That is 1.4° of turn, 0.5° in the line of sight, or a fortieth of the part's size.
_LEAST_SPREAD, _SCALES = 0.025, np.array([3, 3, 1, 1, 1])
_POWERS = np.array(
    [(order - up, up, 0, 0, 0) for order in (1, 2, 3) for up in range(order + 1)]
    + [(0, 0, 0, 1, 0), (0, 0, 0, 0, 1)]
)
_HARMONICS = np.arange(1, 5)
_ORDERS = np.concatenate([_POWERS.sum(axis=1), np.repeat(_HARMONICS, 2) - 0.5])
CANDIDATES, INPUTS = len(_ORDERS), len(_SCALES)
_PARTS_PER_TERM = 6


@dataclass(frozen=True, eq=False)
class PoseTerms:
    """Its `inputs` (parts, 5) are the x and y of the unit line of sight in the part's frame, the
    turn in radians, and the offsets in sizes of the part."""

    centre: Array  # (5,): the baseline's mean inputs
    whitening: Array  # (candidates + 1, terms): from the candidates and a 1
    bounds: Array  # (2, terms): the baseline's, beyond which nothing is extrapolated

    def __call__(self, inputs: Array) -> Array:
        """(parts, terms), lowest order first."""
        return np.asarray((_candidates(inputs, self.centre) @ self.whitening).clip(*self.bounds))

    @classmethod
    def fit(cls, inputs: Array) -> Self:
        """Gram-Schmidt from the lowest order up, without candidates that add nothing."""
        centre, units = inputs.mean(axis=0), np.eye(CANDIDATES + 1)
        values, columns = _candidates(inputs, centre), units[:, -1:]
        for each in np.argsort(_ORDERS, kind="stable"):
            column = units[each] - columns @ (values[:, each] @ values @ columns) / len(values)
            spread = (values @ column).std()
            if columns.shape[1] <= len(values) // _PARTS_PER_TERM and spread > _LEAST_SPREAD:
                columns = np.column_stack([columns, column / spread])
        terms = values @ columns[:, 1:]
        return cls(centre, columns[:, 1:], np.array([terms.min(axis=0), terms.max(axis=0)]))


def _candidates(inputs: Array, centre: Array) -> Array:
    """(parts, candidates + 1)."""
    powers = (((inputs - centre) * _SCALES)[:, None] ** _POWERS).prod(axis=2)
    waves = np.exp(1j * inputs[:, 2:3] * _HARMONICS).view(np.float64)
    return np.hstack([powers, waves, np.ones((len(inputs), 1))])
