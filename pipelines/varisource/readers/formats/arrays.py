"""NumPy arrays, alone (npy) or named (npz). Nothing is ever unpickled.

Three columns may be a cloud, so they need a layout. Trailing NaN are dropouts, not a shorter curve.
"""

import re
from dataclasses import replace

import numpy as np
import pyarrow as pa

from varisource.errors import ReadError
from varisource.paths import is_path, point_order
from varisource.readers.depth import frame_reading, heights_reading, is_depth_frame
from varisource.readers.input_file import InputFile
from varisource.readers.options import ReadOptions
from varisource.readers.reading import Reading, counted, listed
from varisource.readers.sensor import sensor_of
from varisource.readers.surfaces import cloud_reading, coordinates, grid_reading, masked
from varisource.readers.tables.by_name import take_time
from varisource.readers.tables.clouds import read_cloud_table
from varisource.readers.tables.layouts import described
from varisource.readers.tables.names import ID_NAMES, key, named
from varisource.readers.tables.numbers import is_ordered
from varisource.readers.tables.roles import first_of, roles_as_told
from varisource.readers.tables.table import Table, as_column
from varisource.readers.tables.wide import parts_of
from varisource.scans import Array, Scan, mask_no_readings


def read(file: InputFile, options: ReadOptions) -> Reading:
    arrays = _load(file)
    name = _pick(file, arrays, options.sheet)
    z, x = arrays.pop(name), arrays.pop("x", None)
    z = z[..., 0] if z.shape[2:] == (1,) else z  # an image of one channel
    form = f"NumPy array {name!r}" if name else "NumPy array"
    if z.dtype.kind == "f" and z.shape[2:] == (3,):
        file.check_surface(z.size // 3)
        xyz = coordinates(list(z.reshape(-1, 3).T))
        return cloud_reading(file, options, xyz.reshape(z.shape), form)
    if z.dtype.kind not in "fiu" or z.ndim not in (1, 2) or not z.size:
        raise file.error(
            f"holds {z.dtype} of shape {z.shape}, but must hold real numbers of shape "
            "(parts, points), (points,), (rows, columns) or (rows, columns, 3)."
        )
    file.check_size(cells=z.size, points=z.shape[-1])
    if z.ndim == 2 and is_depth_frame(file, options):
        return frame_reading(file, options, np.array(z), f"{form} of {z.dtype.name}")
    if options.layout == "cloud" or options.wants_grid:
        return _surface(file, options, z, x, form)
    if not (options.layout or arrays) and x is None and z.ndim == 2 and len(z) > z.shape[1] > 2:
        if z.shape[1] == 3:
            raise file.error(
                "three columns may be x, y and z, or three readings of each part. "
                "Pass --layout cloud or --layout wide."
            )
        columns = [pa.array(np.array(each, float)) for each in z.T] if z.shape[1] <= 10 else []
        bare = Table(file, [""] * len(columns), columns, np.arange(len(z)) + 1)
        if cloud := read_cloud_table(bare, options, form):
            return cloud
    if options.layout == "long" or (options.layout == "xz" and z.shape[1:] not in ((), (2,))):
        raise file.error(f"an array of shape {z.shape} can't have --layout {options.layout}.")
    if x is None and z.shape[1:] == (2,) and options.layout != "wide":
        x, z = z[:, 0].astype(float), z[:, 1]
        file.check_size(points=len(z))
        if not options.layout and not (len(x) > 2 and (is_ordered(x) or is_path(x, z))):
            raise file.error(
                "two columns may be x and z, or two readings of each part. "
                "Pass --layout xz or --layout wide."
            )
    one_part, may_be_depths = z.ndim == 1, z.ndim == 2 and z.dtype == np.uint16 and not arrays
    z = mask_no_readings(np.array(z, dtype=float, ndmin=2), options.builtin_codes)
    if x is not None:
        x, z = _in_order(file, x, z)

    table = _per_part_table(file, arrays, len(z))
    roles = roles_as_told(table, replace(options, layout="wide"))
    if roles.samples:
        raise file.error("has no columns for --sample-columns. Choose an array with --sheet.")
    if roles.id is None:
        roles.id = first_of(named(table.names, ID_NAMES, roles.free(table)))
    take_time(table, roles)
    roles.tags += roles.free(table)
    roles.layout = "xz" if one_part else "wide"

    parts = parts_of(table, roles, options, z, file.part_id if one_part else "")
    scans = [Scan(z[i], x, *part) for i, part in enumerate(zip(*parts, strict=True))]
    notes = [f"samples: {z.shape[1]:,}; {'no positions' if x is None else 'positions from x'}"]
    if left_out := [name for name in arrays if name not in table.names]:
        notes.append(f"arrays left out: {listed(left_out)}")
    if may_be_depths and not options.layout:
        notes.append("if it is one depth frame, pass --intrinsics and --depth-unit")
    return described(scans, table, roles, form, notes)


def _surface(
    file: InputFile, options: ReadOptions, z: Array, x: Array | None, form: str
) -> Reading:
    if options.y_column:
        raise file.error("has no columns for --y-column. Pass --y-step, or save it as a table.")
    if z.ndim != 2 or (options.layout == "cloud" and z.shape[1] < 3):
        raise file.error(
            f"has the shape {z.shape}, but a cloud is (points, 3) and a height map (rows, columns)."
        )
    if options.layout == "cloud":
        file.check_surface(len(z))
        return cloud_reading(file, options, coordinates(list(z.T[:3])), form)
    file.check_surface(z.size)
    if x is not None:
        x, z = _in_order(file, x, z)
    elif sensor_of(file, options)[0].depth_unit:
        return heights_reading(file, options, np.asarray(z), form)
    return grid_reading(file, options, masked(np.asarray(z), options.builtin_codes), form, x)


def _per_part_table(file: InputFile, arrays: dict[str, Array], parts: int) -> Table:
    """The arrays with one value per part, as the columns of a table."""
    columns = {}
    for name, array in arrays.items():
        if array.ndim < 2 and array.size == parts:
            with file.refusing((SystemError, ValueError), f"{name!r} is damaged. Save it again."):
                texts = [
                    v.decode("latin-1") if isinstance(v, bytes) else str(v) for v in array.flat
                ]
                columns[name] = as_column(pa.array(texts))
        elif key(name) in ID_NAMES:
            raise file.error(f"has {array.size} ids in {name!r} for {counted(parts, 'part')}.")
    return Table(file, list(columns), list(columns.values()), np.arange(parts) + 1)


def _load(file: InputFile) -> dict[str, Array]:
    try:
        loaded = np.load(file.path, mmap_mode="r", allow_pickle=False)
        if isinstance(loaded, np.ndarray):
            return {"": loaded}
        with loaded:
            file.check_archive(loaded.zip)
            return {name: np.asarray(loaded[name]) for name in loaded.files}
    except (ReadError, PermissionError):
        raise
    except Exception as error:  # zip, zlib and the header's parser raise a dozen types
        if re.search("Object arrays|Python objects", str(error)):
            raise file.error(
                "holds Python objects, and pickles are never loaded. Save "
                "arrays of floats, with NaN after a short curve."
            ) from None
        raise file.error("is cut off, damaged or not a NumPy file. Save it again.") from None


def _pick(file: InputFile, arrays: dict[str, Array], wanted: str | None) -> str:
    if "" in arrays:
        return ""
    if wanted is not None:
        names = [wanted] if wanted in arrays else []
    elif "z" in arrays:
        names = ["z"]
    else:
        names = [name for name, array in arrays.items() if array.ndim == 2 or len(arrays) == 1]
    if len(names) != 1:
        raise file.error(
            f"holds the arrays {listed(list(arrays)) or '(none)'}. Name the one with the readings "
            "with --sheet."
        )
    return names[0]


def _in_order(file: InputFile, x: Array, z: Array) -> tuple[Array, Array]:
    if x.dtype.kind not in "fiu" or x.shape != z.shape[1:] or not np.isfinite(x).all():
        raise file.error(f"x must hold a finite position for each of the {z.shape[1]} points.")
    order = point_order(x := x.astype(float), z[0])
    return x[order], z if (np.diff(order) == 1).all() else z[:, order]
