"""What a file holds, going by its name."""

import re
from pathlib import Path

from varisource.readers.input_file import VIEWS

_TEXT = (".csv", ".tsv", ".txt", ".dat", ".asc", ".sdf", ".tx1", ".tx2")
# Each of these modules of `formats` has `read(file: InputFile, options: ReadOptions) -> Reading`.
READERS = {
    "text": (*_TEXT, *(f"{suffix}.gz" for suffix in _TEXT)),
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
_PROSE = re.compile(r"(read_?me|notes?|(.*[-_ ])?licen[cs]e)(\.txt)?", re.IGNORECASE)
_NEVER_SCANS = re.compile(
    r"(?i).*\.(json|xml|ya?ml|toml|ini|md|html?|log|bak|te?mp|part(ial)?|pdf)"
)


def is_hidden(name: Path) -> bool:
    return any(part.startswith(_HIDDEN) for part in name.parts)


def holds_scans(name: Path) -> bool:
    return bool(suffix_of(name)) and not _PROSE.fullmatch(name.name)


def may_hold_scans(name: Path) -> bool:
    """With an unknown ending, it may be a table in text, unless it is a side-car or unfinished."""
    return not _NEVER_SCANS.fullmatch(name.name) and not _PROSE.fullmatch(name.name)


def reader_of(name: Path) -> str:
    return READER_OF.get(suffix_of(name), "text")


def stem_of(name: Path) -> str:
    """Without its ending. In scan.017 the number tells parts apart, so it stays."""
    unknown = re.search(r"(?<=.)(\.[a-z]\w{0,7})?(\.gz)?$", name.name, re.IGNORECASE)
    ending = suffix_of(name) or (unknown[0] if unknown else "")
    return name.as_posix()[: -len(ending) or None]


def is_views(path: Path) -> bool:
    return suffix_of(path) == VIEWS and path.is_dir()


def whole_part(path: Path, root: Path) -> Path:
    """The folder of views below `root` that `path` lies in, or else `path`."""
    parts = path.relative_to(root).parts
    ends = (i + 1 for i, part in enumerate(parts) if part.lower().endswith(VIEWS))
    return root.joinpath(*parts[: next(ends, None)])


def suffix_of(path: Path) -> str:
    return next((suffix for suffix in READER_OF if path.name.lower().endswith(suffix)), "")
