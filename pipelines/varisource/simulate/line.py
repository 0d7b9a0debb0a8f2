"""A virtual line that lays gasket beads, with a nozzle that drifts sideways."""

from varisource.scans import Array, Scan
from varisource.simulate.drifting import DriftingLine
from varisource.simulate.shapes import NORMAL_SIGMA, SHAPES

_GASKET = SHAPES["gasket"]
_WIDTH_MM = 4.0
_SHIFT_MM = 0.09 * _WIDTH_MM  # how far the bead moves per unit of the shape's second source


class GasketLine(DriftingLine):
    """Profiles with x and z in mm. The nozzle drifts to the right."""

    letter, parts_per_lot, usual_drift_mm = "G", 250, 0.5

    def _scan(self, drifts_mm: Array) -> list[Scan]:
        sources = self._rng.normal(0, NORMAL_SIGMA, (len(drifts_mm), _GASKET.n_sources))
        sources[:, 1] += drifts_mm / _SHIFT_MM
        return [Scan(z, _GASKET.x * _WIDTH_MM) for z in _GASKET.measure(sources, self._rng).scans]
