"""Tables with the columns x, y and z: a row per point of one cloud."""

from collections.abc import Sequence

import numpy as np

from varisource.readers.input_file import InputFile
from varisource.readers.options import ReadOptions
from varisource.readers.reading import Reading
from varisource.readers.surfaces import cloud_reading, compact
from varisource.readers.tables.dropouts import invalid_rows, take_validity
from varisource.readers.tables.names import ID_NAMES, key, named
from varisource.readers.tables.roles import Roles
from varisource.readers.tables.table import Table
from varisource.units import unit_in


def read_cloud_table(table: Table, options: ReadOptions, form: str) -> Reading | None:
    """None for a table of profiles: one with part ids or a steady y, unless the options say."""
    axes = find_axes(table.names)
    if options.layout == "cloud":
        axes = axes or [0, 1, 2]
        if len(table.names) < 3:
            raise table.error("needs the columns x, y and z for --layout cloud.")
    elif (
        not axes
        or options.layout
        or options.wants_grid
        or options.sample_columns
        or options.channels
        or options.x_column
        or options.id_column
        or named(table.names, ID_NAMES, range(len(table.names)))
        or table.codes(axes[1]).max() < 1
    ):
        return None
    table.require_cells(len(table.names))
    table.file.check_surface(len(table.rows))
    metres = unit_of_axes(table.file, [table.names[axis] for axis in axes])
    xyz, roles = table.numbers(axes)[0], Roles(samples=axes)
    take_validity(table, roles)
    if roles.valid is not None:
        xyz[invalid_rows(table, roles.valid)] = np.nan
    return cloud_reading(table.file, options, compact(xyz), form, metres=metres)


def find_axes(names: Sequence[str]) -> list[int] | None:
    keys = [key(name) for name in names]
    return [*map(keys.index, "xyz")] if set(keys) >= set("xyz") else None


def unit_of_axes(file: InputFile, headers: Sequence[str]) -> float | None:
    if len({unit_in([header]) for header in headers} - {None}) > 1:
        raise file.error("its x, y and z have different units. Export them in one.")
    return unit_in(headers)
