"""Puts an uploaded file, or a zip's files, into a folder for the readers, and nowhere else."""

import gzip
import io
import shutil
import zipfile
import zlib
from contextlib import suppress
from pathlib import Path, PureWindowsPath

from varisource.readers.endings import READERS, is_hidden, is_views, suffix_of
from varisource_services.errors import ServiceError, TooLargeError

MAX_UNPACKED_BYTES = 2**30
MAX_ZIPPED_FILES = 20_000
_ENTRY_MARK = b"PK\x01\x02"
_DEEPEST = 32
_ENCRYPTED = 0x1
_WAY_OUT = "Split it, or use `varisource send`."


def unpack(name: str, content: bytes, folder: Path) -> Path:
    """Return what to read, so that parts get the ids that `send` gives the same file or folder."""
    name = PureWindowsPath(name).name  # which splits at both kinds of slash
    if not content:
        raise ServiceError(f"{name}: is empty. Send the file as the request's body.")
    if not name.lower().endswith(".zip"):
        with _create(folder, name) as file:
            file.write(content)
        _check_contents(name, [folder / name])
        return folder / name
    try:
        _check_contents(name, _extract(name, content, folder))
    except ServiceError:
        raise
    except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, ValueError) as error:
        raise ServiceError(f"{name}: is no zip, or is damaged: {error}. Zip it again.") from None
    top = [each for each in folder.iterdir() if not is_hidden(Path(each.name))]
    return top[0] if len(top) == 1 and top[0].is_dir() and not is_views(top[0]) else folder


def _extract(name: str, content: bytes, folder: Path) -> list[Path]:
    too_many = TooLargeError(f"{name}: holds over {MAX_ZIPPED_FILES:,} files. {_WAY_OUT}")
    if content.count(_ENTRY_MARK) > 20 * MAX_ZIPPED_FILES:  # even listing them would take long
        raise too_many
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        members = [each for each in archive.infolist() if not each.filename.endswith(("/", "\\"))]
        if len(members) > MAX_ZIPPED_FILES:
            raise too_many
        _check_size(name, sum(each.file_size for each in members))
        paths = []
        for member in members:
            # Only these two stop unpacking at the size that the zip states.
            plain = member.compress_type in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
            if member.flag_bits & _ENCRYPTED or not plain:
                raise ServiceError(
                    f"{name}: has a password or an unusual compression. "
                    "Zip it again, with deflate and no password."
                )
            with archive.open(member) as source, _create(folder, member.filename) as file:
                shutil.copyfileobj(source, file)
                paths.append(Path(file.name))
    return paths


def _create(folder: Path, name: str) -> io.BufferedWriter:
    """Only ever a new, plain file below `folder`."""
    inner = PureWindowsPath(name)
    if inner.anchor or ".." in inner.parts or not 0 < len(inner.parts) <= _DEEPEST:
        raise ServiceError(f"The name {name!r} is not that of a file within a folder. Rename it.")
    path = folder.joinpath(*inner.parts)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        return path.open("xb")
    except (FileExistsError, NotADirectoryError):
        raise ServiceError(f"The name {name!r} comes twice. Give each file its own.") from None
    except OSError as error:
        raise ServiceError(f"The name {name!r} can't be used: {error.strerror}.") from None


def _check_contents(name: str, paths: list[Path]) -> None:
    """The readers bound each file by itself, and many small ones could still fill the memory."""
    total = 0
    for path in paths:
        total += max(path.stat().st_size, _inflated_size(path))
        _check_size(name, total)


def _check_size(name: str, size: int) -> None:
    if size > MAX_UNPACKED_BYTES:
        raise TooLargeError(
            f"{name}: is over {MAX_UNPACKED_BYTES >> 20:,} MiB unpacked. {_WAY_OUT}"
        )


def _inflated_size(path: Path) -> int:
    """Of a type that is compressed in itself."""
    suffix, size = suffix_of(path), 0
    with suppress(Exception):  # its reader says what is wrong with a damaged file
        if suffix.endswith(".gz"):
            with gzip.open(path) as file:
                while size <= MAX_UNPACKED_BYTES and (block := file.read(2**22)):
                    size += len(block)
        elif suffix in READERS["images"]:
            size = _image_size(path)
        elif suffix in READERS["parquet"]:
            from pyarrow.parquet import read_metadata

            table = read_metadata(path)
            groups = map(table.row_group, range(table.num_row_groups))
            size = sum(8 * g.column(n).num_values for g in groups for n in range(g.num_columns))
        elif suffix and zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive:
                size = sum(member.file_size for member in archive.infolist())
    return size


def _image_size(path: Path) -> int:
    from PIL import Image, ImageSequence

    with Image.open(path) as image:
        pages = ImageSequence.Iterator(image) if image.format == "TIFF" else [image]
        return sum(4 * page.width * page.height for page in pages)
