"""What the virtual lines share: numbered parts, a clock, lots and one fault."""

from abc import ABC, abstractmethod
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from typing import ClassVar

import numpy as np

from varisource.scans import Array, Scan


class DriftingLine(ABC):
    """After `steady_parts`, one cause moves by `drift` over `drifting_parts`, for good."""

    letter: ClassVar[str]
    parts_per_lot: ClassVar[int]
    drift: ClassVar[float]  # in mm, unless the line says otherwise
    pace: ClassVar[timedelta]  # of one part
    parts_per_cycle: ClassVar[int] = 1  # those that are made at once

    def __init__(
        self, steady_parts: int, drifting_parts: int, made: int = 0, seed: int = 0
    ) -> None:
        self.steady_parts = steady_parts
        self.drifting_parts = drifting_parts
        self.made = made
        self._rng = np.random.default_rng([seed, made])
        self._latest = datetime.min.replace(tzinfo=UTC)

    @classmethod
    def part_id(cls, number: int) -> str:
        return f"{cls.letter}{number:05d}"

    def make(self, count: int, still_to_come: int = 0) -> list[Scan]:
        """The next parts, dated so that they and `still_to_come` more were made just before now."""
        numbers, now = self.made + 1 + np.arange(count), datetime.now(UTC)
        self.made += count
        drifted = np.clip((numbers - self.steady_parts) / self.drifting_parts, 0, 1)
        scans = []
        for number, scan in zip(numbers.tolist(), self._scan(numbers, drifted), strict=True):
            due = now - self.pace * (self.made - number + still_to_come)
            self._latest = max(due, self._latest + timedelta(milliseconds=1))
            tags = {**scan.tags, "lot": f"L{(number - 1) // self.parts_per_lot + 1}"}
            part_id = self.part_id(number)
            scans.append(replace(scan, part_id=part_id, measured_at=self._latest, tags=tags))
        return scans

    @abstractmethod
    def _scan(self, numbers: Array, drifted: Array) -> list[Scan]:
        """`drifted` is the share of `drift` that each part has."""
