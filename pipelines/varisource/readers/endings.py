"""What a file holds, going by its name."""

import re
from pathlib import Path

from varisource.readers.input_file import VIEWS

# Each of these modules of `formats` has `read(file: InputFile, options: ReadOptions) -> Reading`.
READERS = {
    "text": (".csv", ".tsv", ".txt", ".dat", ".csv.gz", ".tsv.gz", ".txt.gz", ".dat.gz"),
    "workbook": (".xlsx", ".xlsm"),
    "parquet": (".parquet", ".pq"),
    "arrays": (".npy", ".npz"),
    "xyz": (".xyz", ".pts"),
    "miniprof": (".whl", ".ban"),
    "ply": (".ply",),
    "pcd": (".pcd",),
    "stl": (".stl",),
    "images": (".png", ".tif", ".tiff"),
    "x3p": (".x3p",),
    "rig": (VIEWS,),
}
READER_OF = {suffix: name for name, suffixes in READERS.items() for suffix in suffixes}
_HIDDEN = (".", "~$", "__MACOSX")
_PROSE = re.compile(r"(read_?me|notes?|(.*[-_ ])?licen[cs]e)\.txt", re.IGNORECASE)


def is_hidden(name: Path) -> bool:
    return any(part.startswith(_HIDDEN) for part in name.parts)


def holds_scans(name: Path) -> bool:
    return bool(suffix_of(name)) and not _PROSE.fullmatch(name.name)


def is_views(path: Path) -> bool:
    return suffix_of(path) == VIEWS and path.is_dir()


def whole_part(path: Path, root: Path) -> Path:
    """The folder of views below `root` that `path` lies in, or else `path`."""
    parts = path.relative_to(root).parts
    ends = (i + 1 for i, part in enumerate(parts) if part.lower().endswith(VIEWS))
    return root.joinpath(*parts[: next(ends, None)])


def suffix_of(path: Path) -> str:
    return next((suffix for suffix in READER_OF if path.name.lower().endswith(suffix)), "")
