"""An option that does not apply to what was read is an error, since it shows a misreading."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from varisource.errors import ReadError
from varisource.readers.endings import reader_of, suffix_of
from varisource.readers.input_file import InputFile
from varisource.readers.options import ReadOptions
from varisource.readers.reading import Reading

_TEXT = ("text", "xyz", "miniprof")
_READERS_THAT_TAKE = {
    "encoding": _TEXT,
    "sheet": ("workbook", "arrays"),
    "header": ("text", "workbook"),
    "decimal": (*_TEXT, "workbook"),
    "skip_rows": (*_TEXT, "workbook"),
    "day_first": (*_TEXT, "workbook", "parquet", "arrays"),
}
_OF_COLUMNS = ("id_column", "time_column", "tag_columns", "sample_columns", "x_column")
_STEPS = ("x_step", "y_step", "y_column")


def refuse_unused_formats(data: Path, paths: Sequence[Path], options: ReadOptions) -> None:
    """In a folder of text and workbooks, it is enough that one file takes the option."""
    readers = set(map(reader_of, paths))
    for name in _given(options, _READERS_THAT_TAKE):
        if not readers & {"rig", *_READERS_THAT_TAKE[name]}:
            kind = suffix_of(paths[0]) or "text"
            raise ReadError(f"{data}: {_flag(name)} does not apply to {kind} files. Leave it out.")


def refuse_unused_options(file: InputFile, reading: Reading, options: ReadOptions) -> None:
    way_out = "Leave it out."
    if reading.kind == "profile":
        what, unused = "profiles", [*_STEPS, "intrinsics", "depth_unit", "length_unit"]
        if reading.has_columns:
            way_out += " If this is a surface, pass --layout grid or --layout cloud."
    elif reading.layout == "depth":
        what, unused = "a depth frame", [*_STEPS, "length_unit"]
    elif reading.layout == "grid":
        what, unused = "a height map", ["intrinsics"]
    else:
        what, unused = "a cloud", ["intrinsics", "depth_unit", *_STEPS * (not reading.is_stack)]
    if not reading.has_columns:
        unused += _OF_COLUMNS
    is_lines = reading.has_columns or reading.is_stack
    if options.layout != reading.layout and not is_lines:
        unused.append("layout")
    for name in _given(options, unused):
        raise file.error(f"is read as {what}, to which {_flag(name)} does not apply. {way_out}")


def _given(options: ReadOptions, names: Iterable[str]) -> list[str]:
    return [name for name in names if getattr(options, name) != getattr(ReadOptions(), name)]


def _flag(name: str) -> str:
    return f"--{name.replace('_', '-')}"
