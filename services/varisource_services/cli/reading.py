"""The options that say how to read DATA, for every command that reads it."""

import inspect
import sys
from enum import StrEnum
from typing import Annotated, Any

import typer

from varisource.readers import Reading, ReadOptions, read
from varisource_services.cli.groups import Command, keyword_option, with_group
from varisource_services.terminal import printable

Data = Annotated[str, typer.Argument(metavar="DATA", help="A file, a folder or a glob.")]


class Layout(StrEnum):
    wide = "wide"
    long = "long"
    xz = "xz"
    grid = "grid"
    cloud = "cloud"


class DecimalMark(StrEnum):
    point = "point"
    comma = "comma"


def _option(name: str, kind: Any, flag: str, text: str, **more: Any) -> inspect.Parameter:
    return keyword_option(name, kind, None, flag, help=text, rich_help_panel="Reading DATA", **more)


_OPTIONS = (
    _option(
        "layout",
        Layout | None,
        "--layout",
        "wide: a row per part; long: a row per point (part, x, z); xz: one part per file; "
        "grid: one height map; cloud: a row per point (x, y, z).",
    ),
    _option(
        "id_column",
        str | None,
        "--id-column",
        "Part ids. A column is given by its header or by its number from 1.",
        metavar="COLUMN",
    ),
    _option("time_column", str | None, "--time-column", "Times of the scans.", metavar="COLUMN"),
    _option(
        "tag_columns",
        list[str] | None,
        "--tag-columns",
        "Columns that are tags, as A,B or FIRST:LAST.",
        metavar="COLUMNS",
    ),
    _option(
        "sample_columns",
        list[str] | None,
        "--sample-columns",
        "Columns of readings, as A,B or FIRST:LAST; the z column if a row is a point.",
        metavar="COLUMNS",
    ),
    _option(
        "x_column", str | None, "--x-column", "Positions, if a row is a point.", metavar="COLUMN"
    ),
    _option("header", bool | None, "--header/--no-header", "Whether the first row is a header."),
    _option("skip_rows", int | None, "--skip-rows", "Rows to pass over at the top.", min=0),
    _option("sheet", str | None, "--sheet", "Sheet of a workbook, or array of an npz file."),
    _option("decimal", DecimalMark | None, "--decimal", "The decimal mark."),
    _option(
        "day_first",
        bool | None,
        "--day-first/--month-first",
        "Whether 01/02/2024 is 1 February or January 2.",
    ),
    _option("encoding", str | None, "--encoding", "Encoding of text files, if not UTF-8."),
    _option(
        "builtin_codes",
        bool | None,
        " /--no-builtin-codes",
        "Sensors' usual codes for no reading, such as -32768 and -99.9999, are real values here. "
        "A model or stream remembers this.",
    ),
    _option(
        "intrinsics",
        str | None,
        "--intrinsics",
        "The camera of depth frames, in pixels.",
        metavar="FX,FY,CX,CY",
    ),
    _option(
        "depth_unit",
        str | None,
        "--depth-unit",
        "What 1 means in a depth image, such as mm or '1/5000 m'.",
        metavar="LENGTH",
    ),
    _option(
        "length_unit",
        str | None,
        "--length-unit",
        "The unit of a cloud, mesh or height map whose file names none.",
        metavar="LENGTH",
    ),
    _option("x_step", float | None, "--x-step", "Spacing of a height map's columns."),
    _option(
        "y_step",
        float | None,
        "--y-step",
        "Spacing of a height map's rows. It makes a table's profiles the lines of one surface.",
    ),
)


def with_read_options(command: Command) -> Command:
    """Give a command the reading options in place of its `read_options: ReadOptions` parameter."""
    return with_group(command, "read_options", _OPTIONS, _read_options)


def _read_options(values: dict[str, Any]) -> ReadOptions:
    said: dict[str, Any] = {
        name: tuple(value) if isinstance(value, list) else value
        for name, value in values.items()
        if value is not None
    }
    if "intrinsics" in said:
        said["intrinsics"] = _four_numbers(said["intrinsics"])
    return ReadOptions(**said)


def _four_numbers(text: str) -> tuple[float, ...]:
    try:
        fx, fy, cx, cy = map(float, text.replace(",", " ").split())
    except ValueError:
        raise typer.BadParameter(
            "give four numbers, such as 525,525,319.5,239.5.", param_hint="--intrinsics"
        ) from None
    return fx, fy, cx, cy


def read_data(data: str, read_options: ReadOptions) -> Reading:
    """Read DATA and say on standard error how it was understood."""
    reading = read(data, read_options)
    print(*map(printable, [f"Read {data}", *reading.describe()]), sep="\n  ", file=sys.stderr)
    return reading
