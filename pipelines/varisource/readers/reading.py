"""What a reader returns."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path
from typing import overload

from varisource.errors import ReadError
from varisource.scans import Scan
from varisource.units import in_metres
from varisource_schemas.channels import Channel
from varisource_schemas.sizes import MAX_CHANNELS

UNUSED_TIME = "time: none, since the header's"


@dataclass(frozen=True, eq=False, repr=False)
class Reading(Sequence[Scan]):
    """Scans in the order of the file, with notes on how it was understood."""

    scans: Sequence[Scan]
    notes: Sequence[str] = ()
    layout: str = ""
    kind: str = "profile"
    side_cars: frozenset[Path] = frozenset()  # other files that said how to read these
    has_ids: bool = False  # whether the file states them; otherwise they are made up
    has_columns: bool = False  # whether options may name them
    is_stack: bool = False  # a surface that was made of profiles
    unit: str = ""  # of z, and of x, where a table's headers say
    x_unit: str = ""

    def describe(self) -> list[str]:
        """Say in a few plain lines how the data was understood."""
        return list(self.notes)

    def at(self, time: datetime | None) -> "Reading":
        return replace(self, scans=[replace(scan, measured_at=time) for scan in self])

    def check_units(self, unit: str, x_unit: str | None) -> None:
        """A profile's unit is only a label, so it must be the one that the file states."""
        for own, said, flag in (self.unit, unit, "--unit"), (self.x_unit, x_unit, "--x-unit"):
            if len({in_metres(own), in_metres(said or "")} - {None}) > 1:
                raise ReadError(
                    f"{flag} is {said}, but the profiles are read in {own} and are not converted. "
                    f"Pass {flag} {own}."
                )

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


def profile_reading(scan: Scan, notes: Sequence[str], unit: str = "") -> Reading:
    """Of an instrument's file, which holds one profile."""
    notes = ["layout: xz (one part, a row per point), 1 part", *notes]
    return Reading([scan], notes, "xz", unit=unit, x_unit=unit)


def by_channel(scans: Iterable[Scan]) -> dict[str, list[Channel]]:
    """Each channel's curves, from the scans that have it."""
    curves: dict[str, list[Channel]] = {}
    for scan in scans:
        for name, channel in scan.channels.items():
            curves.setdefault(name, []).append(channel)
    return curves


def channel_notes(scans: Sequence[Scan], names: Sequence[str]) -> list[str]:
    units = {name: each.unit for scan in scans for name, each in scan.channels.items()}
    held = Counter(name for scan in scans for name in scan.channels)
    labels = [f"{name} [{units[name]}]" if units.get(name) else name for name in names]
    lacking = [
        f"{n} in {counted(len(scans) - held[n], 'scan')}" for n in names if held[n] < len(scans)
    ]
    return [f"channels: {listed(labels, MAX_CHANNELS)}"] + (
        [f"channels missing: {listed(lacking)}"] if lacking else []
    )


def listed(names: Sequence[str], most: int = 8) -> str:
    """Join names for a note or a message, keeping the line short."""
    rest = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(names[:most]) + rest


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
