"""A virtual line that lays gasket beads, with a nozzle that drifts sideways."""

from datetime import UTC, datetime, timedelta

import numpy as np

from varisource.scans import Scan
from varisource.simulate.shapes import NORMAL_SIGMA, SHAPES

_GASKET = SHAPES["gasket"]
_WIDTH_MM = 4.0
_SHIFT_MM = 0.09 * _WIDTH_MM  # how far the bead moves per unit of the shape's second source
_PARTS_PER_LOT = 250


class GasketLine:
    """Makes numbered parts, with x and z in mm.

    After `steady_parts`, the nozzle moves right by `drift_mm` over `drifting_parts`, and stays
    there. The clock is set so that the drift ends now.
    """

    pace = timedelta(seconds=1)

    def __init__(
        self, steady_parts: int, drifting_parts: int, drift_mm: float = 0.5, seed: int = 0
    ) -> None:
        self.steady_parts = steady_parts
        self.drifting_parts = drifting_parts
        self.drift_mm = drift_mm
        self._rng = np.random.default_rng(seed)
        self._made = 0
        now = datetime.now(UTC).replace(microsecond=0)
        self._started = now - self.pace * (steady_parts + drifting_parts)

    @staticmethod
    def part_id(number: int) -> str:
        return f"G{number:05d}"

    def make(self, count: int) -> list[Scan]:
        """The next `count` parts."""
        numbers = self._made + 1 + np.arange(count)
        self._made += count
        drifted = np.clip((numbers - self.steady_parts) / self.drifting_parts, 0, 1)
        sources = self._rng.normal(0, NORMAL_SIGMA, (count, _GASKET.n_sources))
        sources[:, 1] += drifted * self.drift_mm / _SHIFT_MM
        heights = _GASKET.measure(sources, self._rng).scans
        return [
            Scan(
                z=z,
                x=_GASKET.x * _WIDTH_MM,
                part_id=self.part_id(number),
                measured_at=self._started + self.pace * number,
                tags={"lot": f"L{(number - 1) // _PARTS_PER_LOT + 1}"},
            )
            for number, z in zip(numbers.tolist(), heights, strict=True)
        ]
