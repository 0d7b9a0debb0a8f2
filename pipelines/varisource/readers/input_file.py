"""One file to read, and how much it may hold."""

import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from varisource.errors import ReadError

MAX_BYTES = 2 * 2**30
MAX_ROWS = 50_000_000
MAX_CELLS = 250_000_000
MAX_POINTS = 1_000_000
MAX_SURFACE_POINTS = 25_000_000
VIEWS = ".views"  # ends the name of a folder that holds the views of one part

Faults = type[Exception] | tuple[type[Exception], ...]


class NotAScanError(ReadError):
    """A file of a known type that holds something else, such as a photo. A folder leaves it out."""


class SideCarError(ReadError):
    """The fault is in another file, or in the lack of one, so it may pass by itself."""


@dataclass(frozen=True)
class InputFile:
    """`part_id` is the id of the part, should the file hold just one and not name it.

    `original` is where side-car files are looked for, if `path` is a copy.
    """

    path: Path
    part_id: str
    original: Path | None = None

    def error(self, cause: str, place: str = "") -> ReadError:
        where = f"{self.path}, {place}" if place else self.path
        return ReadError(" ".join(f"{where}: {cause}".splitlines()))

    @contextmanager
    def refusing(self, faults: Faults, cause: str) -> Iterator[None]:
        """What a library raises for a damaged file becomes one line. Our own errors pass."""
        try:
            yield
        except ReadError:
            raise
        except faults as error:
            raise self.error(cause) from error

    def check_size(self, *, size: int = 0, rows: int = 0, cells: int = 0, points: int = 0) -> None:
        for count, limit, what, way_out in (
            (size, MAX_BYTES, "bytes unpacked", "Split it into several files"),
            (rows, MAX_ROWS, "rows", "Split it into several files"),
            (cells, MAX_CELLS, "cells", "Split it into several files"),
            (points, MAX_POINTS, "points in one scan", "Crop or thin the scans"),
        ):
            if count > limit:
                raise self.error(f"is over the limit of {limit:,} {what}. {way_out}.")

    def check_surface(self, points: int) -> None:
        if points > MAX_SURFACE_POINTS:
            raise self.error(
                f"is over the limit of {MAX_SURFACE_POINTS:,} points in one surface. "
                "Crop or thin the scans."
            )

    def check_archive(self, archive: zipfile.ZipFile) -> None:
        self.check_size(size=sum(member.file_size for member in archive.infolist()))
