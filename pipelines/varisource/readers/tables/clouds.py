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
from varisource.scans import LARGEST_READING, mask_no_readings
from varisource.units import unit_in

_OF_CLOUDS = (".asc", ".xyz", ".xyzi", ".xyzn", ".xyzrgb")
_MOST_COLUMNS = 10  # x, y and z, an intensity, a colour and a normal
_FEWEST_POINTS = 16


def read_cloud_table(table: Table, options: ReadOptions, form: str) -> Reading | None:
    """None for a table of profiles: one with part ids or a steady y, unless the options say."""
    axes = find_axes(table.names)
    columns = options.sample_columns, options.channels, options.x_column, options.id_column
    if options.layout == "cloud":
        axes = axes or [0, 1, 2]
        if len(table.names) < 3:
            raise table.error("needs the columns x, y and z for --layout cloud.")
    elif options.layout or options.wants_grid or any(columns):
        return None
    elif not any(table.names) and not options.tag_columns and _holds_points(table):
        axes = [0, 1, 2]
    elif (
        not axes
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


def _holds_points(table: Table) -> bool:
    """Whether bare columns are x, y and z, by the file's ending or by the colours or normals that
    follow them. Stop if they only may be."""
    columns = range(len(table.names))
    is_narrow = 3 <= len(columns) <= _MOST_COLUMNS and not table.margin
    if not (is_narrow and all(map(table.is_numeric, columns))):
        return False
    if table.file.path.name.lower().removesuffix(".gz").endswith(_OF_CLOUDS):
        return True
    values = mask_no_readings(table.numbers(columns)[0][:10_000].T)
    values = values[:, (np.abs(values) < LARGEST_READING).all(axis=0)]
    if values.shape[1] < _FEWEST_POINTS:
        return False
    for triple in (values[first : first + 3] for first in range(3, len(columns) - 2)):
        colours = np.isin(triple, np.arange(256)).all() and triple.max() > 1
        normals = np.isclose(np.linalg.norm(triple, axis=0), 1, atol=0.01).mean() > 0.9
        if (colours and (values[:3] % 1).any(axis=1).all()) or (normals and np.ptp(triple) > 0.1):
            return True
    # Neighbouring readings of a profile vary together, and a cloud's x and y don't.
    spreads = values.std(axis=1)
    unrelated = abs(np.cov(values[:2], ddof=0)[0, 1]) < spreads[0] * spreads[1] / 2
    is_serial = not (values[0] % 1).any() and len(set(values[0])) == values.shape[1]
    may_be_points = unrelated and not is_serial and spreads[:2].min() > 3 * spreads[2:].min()
    if len(columns) == 3:
        return bool(may_be_points and table.is_counted and (values[0] % 1).any())
    in_bytes = np.asarray(np.isin(values, np.arange(256)).all(axis=1))
    if may_be_points or (len(columns) >= 6 and in_bytes[-3:].all() and not in_bytes[:3].any()):
        raise table.error(
            "its columns have no header, and may be a point's x, y, z and more, or the readings of "
            "each part. Pass --layout cloud or --layout wide."
        )
    return False


def find_axes(names: Sequence[str]) -> list[int] | None:
    paraview = {f"points{number}": axis for number, axis in enumerate("xyz")}
    keys = [paraview.get(each, each) for each in map(key, names)]
    return [*map(keys.index, "xyz")] if set(keys) >= set("xyz") else None


def unit_of_axes(file: InputFile, headers: Sequence[str]) -> float | None:
    if len({unit_in([header]) for header in headers} - {None}) > 1:
        raise file.error("its x, y and z have different units. Export them in one.")
    return unit_in(headers)
