"""What a reader returns."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import overload

from varisource.scans import Scan


@dataclass(frozen=True, eq=False, repr=False)
class Reading(Sequence[Scan]):
    """Scans in the order of the file, with notes on how it was understood."""

    scans: Sequence[Scan]
    notes: Sequence[str] = ()
    layout: str = ""
    kind: str = "profile"
    side_cars: frozenset[Path] = frozenset()  # other files that said how to read these

    def describe(self) -> list[str]:
        """Say in a few plain lines how the data was understood."""
        return list(self.notes)

    def __len__(self) -> int:
        return len(self.scans)

    @overload
    def __getitem__(self, index: int) -> Scan: ...
    @overload
    def __getitem__(self, index: slice) -> Sequence[Scan]: ...
    def __getitem__(self, index: int | slice) -> Scan | Sequence[Scan]:
        return self.scans[index]

    def __repr__(self) -> str:
        return f"<Reading of {len(self)} {self.kind} scans>"


def profile_reading(scan: Scan, notes: Sequence[str]) -> Reading:
    """Of an instrument's file, which holds one profile."""
    return Reading([scan], ["layout: xz (one part, a row per point), 1 part", *notes], "xz")


def listed(names: Sequence[str], most: int = 8) -> str:
    """Join names for a note or a message, keeping the line short."""
    rest = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(names[:most]) + rest


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
