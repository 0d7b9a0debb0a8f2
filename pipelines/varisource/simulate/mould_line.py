"""A virtual mould with four unequal cavities and a tool that wears, until one insert slips."""

from datetime import timedelta

import numpy as np

from varisource.scans import Array, Scan
from varisource.simulate.drifting import DriftingLine
from varisource.simulate.shapes import SHAPES

SLIPPED_CAVITY = 2
SHOTS_PER_TOOL = 60
_LIP = SHAPES["gasket"]
_WIDTH_MM = 8.0
_SHIFT_MM = 0.09 * _WIDTH_MM  # how far the lip moves per unit of the shape's second source
_SIGMA = 0.12  # of both sources, from part to part
_CAVITIES = _SIGMA * np.array([-4.0, -1.5, 1.0, 4.5])  # where each puts the lip
_WEAR = 3 * _SIGMA  # how much flatter it gets in one tool's life


class MouldLine(DriftingLine):
    """Profiles of a sealing lip, in mm. The slipped cavity stays within the others' range."""

    letter, parts_per_lot, drift, pace = "M", 400, 0.3, timedelta(seconds=0.125)
    parts_per_cycle = len(_CAVITIES)

    def _scan(self, numbers: Array, drifted: Array) -> list[Scan]:
        shots, places = np.divmod(numbers - 1, len(_CAVITIES))
        cavities, ages = places + 1, shots % SHOTS_PER_TOOL
        sources = self._rng.normal(0, _SIGMA, (len(numbers), _LIP.n_sources))
        sources[:, 0] += _WEAR * (ages / SHOTS_PER_TOOL - 0.5)
        sources[:, 1] += _CAVITIES[places]
        sources[:, 1] += drifted * self.drift / _SHIFT_MM * (cavities == SLIPPED_CAVITY)
        heights = _LIP.measure(sources, self._rng).scans
        return [
            Scan(z, _LIP.x * _WIDTH_MM, tags={"cavity": cavity, "tool_age": age})
            for z, cavity, age in zip(heights, cavities.tolist(), ages.tolist(), strict=True)
        ]
