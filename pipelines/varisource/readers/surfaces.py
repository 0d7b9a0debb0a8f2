"""From the numbers of a surface's file to a reading, the same way for every format."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from varisource.readers.input_file import InputFile
from varisource.readers.options import ReadOptions
from varisource.readers.reading import Reading, counted
from varisource.readers.sensor import sensor_of, side_car_notes
from varisource.scans import LARGEST_READING, Array, Scan, mask_no_readings
from varisource.units import unit_name
from varisource_schemas.views import Cloud, DepthFrame, HeightMap, View

_BLOCK = 2**20


def surface_reading(
    file: InputFile,
    views: Sequence[View],
    layout: str,
    held: str,
    notes: Sequence[str],
    side_cars: Iterable[Path],
) -> Reading:
    scan = Scan(part_id=file.part_id, views=tuple(views))
    notes = [f"layout: {layout} ({held}), 1 part", *notes]
    return Reading([scan], notes, layout, "surface", frozenset(side_cars))


def of_several(first: Reading, scans: Sequence[Scan], *more_notes: str) -> Reading:
    """The reading of a file with several parts, from that of its first."""
    layout = first.notes[0].removesuffix("1 part") + counted(len(scans), "part")
    return replace(first, scans=scans, notes=[layout, *first.notes[1:], *more_notes])


def cloud_reading(
    file: InputFile,
    options: ReadOptions,
    xyz: Array,
    form: str,
    faces: Array | None = None,
    metres: float | None = None,
    layout: str = "cloud",
    pose: Array | None = None,
) -> Reading:
    """`xyz` is (points, 3) or (rows, columns, 3), and is masked in place."""
    sensor, side_cars = sensor_of(file, options)
    notes = side_car_notes(side_cars)
    points = xyz.reshape(-1, 3)
    file.check_surface(len(points))
    with np.errstate(invalid="ignore"):
        missing = ~(np.abs(points) < LARGEST_READING).all(axis=1)
    if faces is None:
        missing |= np.isnan(masked(points[:, 2], options.builtin_codes))
        origin = ~points.any(axis=1)  # how many cameras write a dropout
        if options.builtin_codes and origin.sum() > 1:
            missing |= origin
            notes.append(f"{origin.sum():,} points at exactly (0, 0, 0) are read as no reading")
    if missing.all():
        raise file.error("is an empty cloud: no point has a reading. Scan or export it again.")
    points[missing] = np.nan
    held = counted(len(points), "point")
    if xyz.ndim == 3:
        held = f"organised, {xyz.shape[1]} × {xyz.shape[0]} points"
    if faces is not None:
        held += f", {counted(len(faces), 'triangle')}"
    cloud = Cloud(points.reshape(xyz.shape), metres or sensor.metres, pose, faces)
    notes = [f"format: {form}", f"unit: {unit_name(cloud.metres)}", *notes]
    return surface_reading(file, [cloud], layout, held, notes, side_cars)


def grid_reading(
    file: InputFile,
    options: ReadOptions,
    z: Array,
    form: str,
    x: Array | None = None,
    y: Array | None = None,
    metres: float | None = None,
) -> Reading:
    """`z` (rows, columns) is masked already. What the file itself states wins over the options."""
    sensor, side_cars = sensor_of(file, options)
    notes = side_car_notes(side_cars)
    file.check_surface(z.size)
    if np.isnan(z).all():
        raise file.error("is an empty height map: no cell has a reading. Scan or export it again.")
    if min(z.shape) < 2:
        raise file.error("has one row or column, so it is not a height map. Export all of it.")
    scale = sensor.metres / metres if sensor.metres and metres else 1
    if x is None and sensor.x_step:
        x = np.arange(z.shape[1]) * sensor.x_step * scale
    if y is None and sensor.y_step:
        y = np.arange(z.shape[0]) * sensor.y_step * scale
    if (x is None) != (y is None):
        has, lacks = "yx" if x is None else "xy"
        raise file.error(f"has positions in {has} but none in {lacks}. Pass --{lacks}-step.")
    if x is None or y is None:
        notes.append("no positions, only rows and columns; --x-step and --y-step give them")
    else:
        (x, across), (y, down) = _rising(file, x, "x"), _rising(file, y, "y")
        z = np.ascontiguousarray(z[down, across])
        notes.append(f"x: {x[0]:g} to {x[-1]:g}; y: {y[0]:g} to {y[-1]:g}")
    if blank := int(np.isnan(z).all(axis=1).sum()):
        notes.append(f"{counted(blank, 'row')} with no reading, kept in place")
    view = HeightMap(z, x, y, metres or sensor.metres)
    notes = [f"format: {form}", f"unit: {unit_name(view.metres)}", *notes]
    held = f"a height map of {z.shape[1]} × {z.shape[0]} cells"
    return surface_reading(file, [view], "grid", held, notes, side_cars)


def heights(view: View) -> Array:
    """Each point's z or depth, in the view's own unit and frame, with NaN for no reading."""
    if isinstance(view, DepthFrame):
        return np.where(view.valid, view.depth, np.float32("nan"))
    return view.xyz[..., 2] if isinstance(view, Cloud) else view.z


def masked(values: Array, builtin_codes: bool) -> Array:
    """A copy with NaN for the no-reading codes, as float32 where that holds the type exactly."""
    with np.errstate(invalid="ignore"):
        result = values.astype(np.result_type(values.dtype, np.float32), order="C")
        flat = result.reshape(-1)
        for start in range(0, len(flat), _BLOCK):
            block = flat[start : start + _BLOCK]
            block[~(np.abs(mask_no_readings(block, builtin_codes)) < LARGEST_READING)] = np.nan
    return result


def compact(xyz: Array) -> Array:
    """Points (points, 3) from text as float32, unless they are so far out that it would show."""
    finite = xyz[np.isfinite(xyz).all(axis=1)]
    reach = np.abs(finite).max(initial=0)
    if not reach or reach > LARGEST_READING or reach > 50 * np.ptp(finite, axis=0).max():
        return np.ascontiguousarray(xyz)
    with np.errstate(over="ignore"):
        return xyz.astype(np.float32, order="C")


def coordinates(columns: Sequence[Array]) -> Array:
    """Binary x, y and z as (points, 3), in the narrowest float that holds them."""
    with np.errstate(invalid="ignore"):
        return np.stack(columns, axis=1, dtype=np.result_type(np.float32, *columns))


def _rising(file: InputFile, positions: Array, axis: str) -> tuple[Array, slice]:
    order = slice(None, None, -1 if positions[0] > positions[-1] else 1)
    if not (np.abs(positions) < LARGEST_READING).all() or (np.diff(positions[order]) <= 0).any():
        raise file.error(f"its positions in {axis} are missing, repeated or out of order.")
    return positions[order].astype(float), order
