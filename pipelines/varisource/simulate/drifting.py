"""What the virtual lines share: numbered parts, a clock, lots and one drift."""

from abc import ABC, abstractmethod
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from typing import ClassVar

import numpy as np

from varisource.scans import Array, Scan


class DriftingLine(ABC):
    """After `steady_parts`, one cause moves by `drift_mm` over `drifting_parts`, and stays there.

    The clock is set so that the drift ends now.
    """

    pace = timedelta(seconds=1)
    letter: ClassVar[str]
    parts_per_lot: ClassVar[int]
    usual_drift_mm: ClassVar[float]

    def __init__(
        self, steady_parts: int, drifting_parts: int, drift_mm: float | None = None, seed: int = 0
    ) -> None:
        self.steady_parts = steady_parts
        self.drifting_parts = drifting_parts
        self.drift_mm = self.usual_drift_mm if drift_mm is None else drift_mm
        self._rng = np.random.default_rng(seed)
        self._made = 0
        now = datetime.now(UTC).replace(microsecond=0)
        self._started = now - self.pace * (steady_parts + drifting_parts)

    @classmethod
    def part_id(cls, number: int) -> str:
        return f"{cls.letter}{number:05d}"

    def make(self, count: int) -> list[Scan]:
        """The next `count` parts."""
        numbers = self._made + 1 + np.arange(count)
        self._made += count
        drifted = np.clip((numbers - self.steady_parts) / self.drifting_parts, 0, 1)
        return [
            replace(
                scan,
                part_id=self.part_id(number),
                measured_at=self._started + self.pace * number,
                tags={"lot": f"L{(number - 1) // self.parts_per_lot + 1}"},
            )
            for number, scan in zip(
                numbers.tolist(), self._scan(drifted * self.drift_mm), strict=True
            )
        ]

    @abstractmethod
    def _scan(self, drifts_mm: Array) -> list[Scan]: ...
