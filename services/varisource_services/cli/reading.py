"""The options that say how to read DATA, for every command that reads it."""

import inspect
import sys
from typing import Annotated, Any

import typer

from varisource.readers import Reading, ReadOptions, read
from varisource.readers.options import OPTIONS, Camera, Option, OptionError
from varisource_services.cli.groups import Command, flag_of, option, with_group
from varisource_services.terminal import printable

Data = Annotated[str, typer.Argument(metavar="DATA", help="A file, a folder or a glob.")]


def _option(field: Option) -> inspect.Parameter:
    return option(
        field.name,
        str | None if field.kind == Camera | None else field.kind,
        None,
        field.wording.flags,
        help=field.wording.help,
        metavar=field.wording.metavar,
        min=0 if field.kind is int else None,
        rich_help_panel="Reading DATA",
    )


def with_read_options(command: Command) -> Command:
    """Give a command the reading options in place of its `read_options: ReadOptions` parameter."""
    tables_first = sorted(OPTIONS, key=lambda each: each.wording.for_surfaces)
    return with_group(command, "read_options", [*map(_option, tables_first)], _read_options)


def _read_options(given: dict[str, Any]) -> ReadOptions:
    try:
        return ReadOptions.as_typed(given)
    except OptionError as error:
        raise typer.BadParameter(error.cause, param_hint=flag_of(error.name)) from None


def read_data(data: str, read_options: ReadOptions) -> Reading:
    """Read DATA and say on standard error how it was understood."""
    reading = read(data, read_options)
    print(*map(printable, [f"Read {data}", *reading.describe()]), sep="\n  ", file=sys.stderr)
    return reading
