"""Depth frames and height maps in PNG and TIFF, and organised clouds in TIFF."""

import numpy as np

from varisource.readers.formats.pixels import read_pixels
from varisource.readers.input_file import InputFile, SideCarError
from varisource.readers.options import ReadOptions
from varisource.readers.reading import Reading
from varisource.readers.sensor import FOLDER_SIDE_CAR, Sensor, sensor_of, side_car_notes
from varisource.readers.surfaces import cloud_reading, grid_reading, masked, surface_reading
from varisource.scans import Array
from varisource.units import in_metres, unit_name
from varisource_schemas.views import DepthFrame

_MM = 1e-3


def read(file: InputFile, options: ReadOptions) -> Reading:
    """With a camera it is a depth frame. Floats, or whole numbers with steps, are a height map."""
    values, form = read_pixels(file)
    form = f"{form} of {values.dtype.name}"
    if values.ndim == 3:
        xyz = np.ascontiguousarray(values, np.result_type(values.dtype, np.float32))
        return cloud_reading(file, options, xyz, f"{form}, with x, y and z")
    sensor, side_cars = sensor_of(file, options)
    # A unit of depth beside floats says that they are depths, whose camera is missing.
    heights = sensor.x_step or sensor.y_step or (values.dtype.kind == "f" and not sensor.depth_unit)
    if options.layout == "grid" or (heights and not sensor.has_some_intrinsics):
        return _height_map(file, options, values, form, sensor)

    camera, metres = sensor.intrinsics, in_metres(sensor.depth_unit or "")
    if camera is None or metres is None:
        raise _unstated(file, camera is None, metres is None)
    height, width = values.shape
    calibrated = (sensor.width or width, sensor.height or height)
    if calibrated != (width, height):
        raise SideCarError(
            f"{file.path}: has {width} × {height} pixels, but its intrinsics are for "
            f"{calibrated[0]} × {calibrated[1]}. State those of this frame."
        )
    depth = values if values.dtype == np.uint16 else masked(values, options.builtin_codes)
    frame = DepthFrame(depth, camera, metres)
    if not frame.valid.any():
        raise file.error("is an empty frame: no pixel has a depth. Check the camera's range.")
    said = f"fx {camera.fx:g}, fy {camera.fy:g}, cx {camera.cx:g}, cy {camera.cy:g}"
    notes = [f"format: {form}", f"unit: {unit_name(metres)}", f"intrinsics: {said}"]
    notes += side_car_notes(side_cars)
    held = f"a frame of {width} × {height} pixels"
    return surface_reading(file, [frame], "depth", held, notes, side_cars)


def _height_map(
    file: InputFile, options: ReadOptions, values: Array, form: str, sensor: Sensor
) -> Reading:
    z, count = masked(values, options.builtin_codes), in_metres(sensor.depth_unit or "")
    if values.dtype == np.uint16 and options.builtin_codes:
        z[(values == 0) | (values == 65535)] = np.nan
    if count is None:
        if values.dtype.kind != "f":
            raise _unstated(file, False, True)
        return grid_reading(file, options, z, form)
    metres = sensor.metres or _MM
    z *= count / metres
    return grid_reading(file, options, z, form, metres=metres)


def _unstated(file: InputFile, camera: bool, unit: bool) -> SideCarError:
    lacks = [("intrinsics", "--intrinsics FX,FY,CX,CY")] * camera
    lacks += [("depth unit", "--depth-unit (such as mm)")] * unit
    what, flags = zip(*lacks, strict=True)
    return SideCarError(
        f"{file.path}: has no {' and no '.join(what)}. Pass {' and '.join(flags)}, or write a "
        f"side-car, {file.path.stem}.json or {FOLDER_SIDE_CAR}."
        + (" If it is a height map, pass --layout grid." if camera else "")
    )
