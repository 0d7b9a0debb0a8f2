"""A virtual line whose four nozzles lay gasket beads in turn, until one works loose."""

from datetime import timedelta

from varisource.scans import Array, Scan
from varisource.simulate.drifting import DriftingLine
from varisource.simulate.shapes import NORMAL_SIGMA, SHAPES

LOOSE_NOZZLE = 3
_GASKET = SHAPES["gasket"]
_WIDTH_MM = 4.0
_SHIFT_MM = 0.09 * _WIDTH_MM  # how far the bead moves per unit of the shape's second source


class GasketLine(DriftingLine):
    """Profiles with x and z in mm. Warm sealant slumps, and the loose nozzle moves to the right."""

    letter, parts_per_lot, drift, pace = "G", 250, 0.45, timedelta(seconds=0.25)

    def _scan(self, numbers: Array, drifted: Array) -> list[Scan]:
        sources = self._rng.normal(0, NORMAL_SIGMA, (len(numbers), _GASKET.n_sources))
        nozzles = (numbers - 1) % 4 + 1
        sources[:, 1] += drifted * self.drift / _SHIFT_MM * (nozzles == LOOSE_NOZZLE)
        warmth = 32 + 3 * sources[:, 0] + self._rng.normal(0, 1.2, len(numbers))
        heights = _GASKET.measure(sources, self._rng).scans
        return [
            Scan(
                z, _GASKET.x * _WIDTH_MM, tags={"nozzle": nozzle, "temperature": round(celsius, 1)}
            )
            for z, nozzle, celsius in zip(heights, nozzles.tolist(), warmth.tolist(), strict=True)
        ]
