"""Finds a scanner's files, and reads one that may be in the middle of being written."""

import codecs
import errno
import glob
import hashlib
import re
import shutil
from collections import deque
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from stat import S_ISREG
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np

from varisource.errors import ReadError
from varisource.readers import Reading, ReadOptions, read
from varisource.readers.channel_files import files_named
from varisource.readers.endings import (
    holds_scans,
    is_hidden,
    is_views,
    reader_of,
    suffix_of,
    whole_part,
)
from varisource.readers.files import natural_order, part_id_of, read_file, split_glob
from varisource.readers.input_file import InputFile, NotAScanError, SideCarError
from varisource.readers.surfaces import heights
from varisource.readers.tables.delimited import encoding_of
from varisource.scans import Array, Scan
from varisource_schemas.sizes import MAX_CHANNELS

HELD_BACK = (
    "the last line has no ending, so it is held back. If the scanner leaves finished files so, "
    "pass --unended."
)

_USUAL_AFTER_SURFACES = 3
_USUAL_SHARE = 0.9
_MOST_WAITS = 30
_QUICK_TO_READ_BYTES = 32 * 2**20
_TEMPORARY = re.compile(r"^~|\.(tmp|temp|partial)\.", re.IGNORECASE)
_PADDING = " \t\0\x1a"


class Version(NamedTuple):
    """Changes whenever a file does, also when another with the same size and time replaces it."""

    modified: int
    size: int
    changed: int
    inode: int


@dataclass(frozen=True)
class Snapshot:
    """A file's scans, by fingerprint. `cut` says that an unfinished last line was left out."""

    scans: dict[bytes, Scan]
    layout: str = ""
    notes: tuple[str, ...] = ()
    cut: bool = False


class Folder:
    """DATA, as a folder, a glob or one file. Files go by their paths below `root`."""

    def __init__(self, data: str) -> None:
        self.path = path = Path(data).expanduser().absolute()
        self._sizes: deque[int] = deque(maxlen=_USUAL_AFTER_SURFACES)
        self._waits: dict[Path, tuple[Version | None, int]] = {}
        self._last_sized: Path | None = None
        if path.is_dir() and not is_views(path):
            self.root, self._pattern = path, "**/*"
        elif path.exists():
            self.root, self._pattern = path.parent, glob.escape(path.name)
        else:
            self.root, self._pattern = split_glob(path)
        if not self.root.is_dir():
            raise ReadError(f"{self.root}: there is no such file or folder.")

    def refuse_channel_files(self, options: ReadOptions) -> None:
        """Each file is followed by itself, and nothing says when a part has all its channels."""
        joined = False
        with suppress(ReadError, OSError):  # each file's own turn says what is wrong
            names = self.versions()
            size = sum(version.size for version in names.values())
            if options.channels:
                stems = (part_id_of(name, Path()) for name in names)
                joined = len(names) > 1 and bool(files_named(self.path, options.channels, stems))
            elif 1 < len(names) <= MAX_CHANNELS and size <= _QUICK_TO_READ_BYTES:
                joined = bool(read(self.path, options)[0].channels)
        if joined:
            raise ReadError(
                f"{self.path}: has a file for each channel, which --watch can't follow. Send it "
                "without --watch, or export one table with a column for each channel."
            )

    def versions(self) -> dict[Path, Version]:
        """Raises OSError while the folder is away, as a network share may be."""
        next(self.root.iterdir(), None)  # a glob would hide the error
        found = {}
        for path in {whole_part(each, self.root) for each in self.root.glob(self._pattern)}:
            name = path.relative_to(self.root)
            # A file of an unknown ending is data if DATA itself spells that ending out.
            is_named = bool(name.suffix) and self._pattern.endswith(name.suffix)
            if _is_data(name, is_named) and (version := self.version(name)):
                found[name] = version
        return found

    def version(self, name: Path) -> Version | None:
        """None for a file that is gone, or has nothing in it yet."""
        try:
            stat = (self.root / name).stat()
            if is_views(self.root / name):
                return _version_of_views(self.root / name)
        except FileNotFoundError:
            return None
        except OSError:
            return Version(0, 0, 0, 0)  # reading it will say what is wrong
        if not S_ISREG(stat.st_mode) or not stat.st_size:
            return None
        return Version(stat.st_mtime_ns, stat.st_size, stat.st_ctime_ns, stat.st_ino)

    def read(self, name: Path, options: ReadOptions, trust_last_line: bool) -> Snapshot:
        """Raises ReadError for the content, or OSError for what may pass with no change to it."""
        version = self.version(name)
        waited_for, waits = self._waits.pop(name, (None, 0))
        waits = waits if waited_for == version else 0
        if 0 < waits < _MOST_WAITS:
            raise self._wait(name, version, waits)
        try:
            reading, cut = self._read(name, options, trust_last_line)
        except SideCarError as error:
            cause = str(error).removeprefix(f"{self.root / name}: ").removesuffix(".")
            raise OSError(errno.EAGAIN, cause) from None
        except NotAScanError:  # a photo beside the scans: there is nothing to send or wait for
            return Snapshot({}, "wide")
        if reading.kind == "surface" and _is_uncounted(name) and not cut:
            size = sum(heights(view).size for view in reading[-1].views)
            usual = min(self._sizes) if len(self._sizes) == _USUAL_AFTER_SURFACES else 0
            if size < _USUAL_SHARE * usual and not waits:
                raise self._wait(name, version, 0)
            if name != self._last_sized:
                self._sizes.append(size)
            else:
                self._sizes[-1] = size
            self._last_sized = name
        return Snapshot(_fingerprinted(reading), reading.layout, tuple(reading.notes), cut)

    def _wait(self, name: Path, version: Version | None, waits: int) -> OSError:
        """A surface with no count that is much smaller than usual is likely a scanner's stall."""
        self._waits[name] = version, waits + 1
        return OSError(errno.EAGAIN, "it has fewer points than usual, so it may be half written")

    def _read(
        self, name: Path, options: ReadOptions, trust_last_line: bool
    ) -> tuple[Reading, bool]:
        """Read a copy, which holds still, and say if a last line was left out of it."""
        source = self.root / name
        if is_views(source):
            return read_file(source, self.root, options), False
        InputFile(source, "").check_size(size=source.stat().st_size)
        with TemporaryDirectory(prefix="varisource-watch-") as scratch:
            copy = Path(scratch, name)
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(source, copy)
            cut = _is_uncounted(name) and not trust_last_line and _cut_last_line(copy, options)
            if cut and not copy.stat().st_size:
                return Reading([]), True
            try:
                return read_file(copy, Path(scratch), options, source), cut
            except ReadError as error:
                cause = str(error).replace(str(copy), str(source))
                raise type(error)(f"{cause} Also, {HELD_BACK}" if cut else cause) from None


def has_lines(name: Path) -> bool:
    """Whether the start of such a file can be read before its end is written."""
    return reader_of(name) == "text" and name.suffix.lower() != ".gz"


def _is_uncounted(name: Path) -> bool:
    """Whether nothing in such a file need say where it ends."""
    return has_lines(name) or name.suffix.lower() == ".xyz"


def oldest_first(versions: dict[Path, Version]) -> list[Path]:
    return sorted(versions, key=lambda name: (versions[name].modified, natural_order(name)))


def _version_of_views(folder: Path) -> Version | None:
    stats = [path.stat() for path in folder.iterdir()]
    if not stats:
        return None
    return Version(
        max(stat.st_mtime_ns for stat in stats),
        sum(stat.st_size for stat in stats),
        max(stat.st_ctime_ns for stat in (folder.stat(), *stats)),
        folder.stat().st_ino,
    )


def _is_data(name: Path, is_named: bool) -> bool:
    temporary = any(_TEMPORARY.search(part) for part in name.parts)
    return (holds_scans(name) or (is_named and not suffix_of(name))) and not (
        is_hidden(name) or temporary
    )


def _cut_last_line(path: Path, options: ReadOptions) -> bool:
    """Remove a last line that has no ending: 1.2 may yet become 1.25. Say if there was one."""
    encoding = encoding_of(content := path.read_bytes(), options)
    with suppress(UnicodeError, LookupError):  # the reader says what is wrong
        "".encode(encoding)  # refuses a codec that is not for text
        text = codecs.getincrementaldecoder(encoding)().decode(content)
        end = max(text.rfind("\n"), text.rfind("\r")) + 1
        if end:
            path.write_bytes(text[:end].encode(encoding))
            return bool(text[end:].strip(_PADDING))
        path.write_bytes(b"")
        return True
    return False


def _fingerprinted(reading: Reading) -> dict[bytes, Scan]:
    """Tags count as text, since a later row may change the type of their column."""
    scans = {}
    for scan in reading:
        content = hashlib.sha256(f"{scan.measured_at}".encode())
        for name, curve in sorted(scan.curves.items()):
            if name:
                content.update(ascii((name, curve.unit, curve.x_unit)).encode())
            content.update(_as_bytes(curve.z) + (b"" if curve.x is None else _as_bytes(curve.x)))
        # Without the camera, unit and pose: a side-car that is corrected makes no new scan.
        for view in scan.views:
            values = getattr(view, view.array_names[0])
            content.update(f"{type(view).__name__} {values.shape}".encode())
            content.update(_as_bytes(values))
        content.update(ascii(scan.part_id).encode())
        for name, value in sorted(scan.tags.items()):
            content.update(ascii((name, str(value).removesuffix(".0"))).encode())
        scans[content.digest()[:16]] = scan
    return scans


def _as_bytes(values: Array) -> bytes:
    return np.where(np.isnan(values), np.nan, values).astype("<f8").tobytes()
