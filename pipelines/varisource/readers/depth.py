"""Depth frames, and height maps in counts, from the pixels of an image, an array or a text grid."""

import numpy as np

from varisource.readers.distortion import distortion_of
from varisource.readers.input_file import InputFile, SideCarError
from varisource.readers.options import ReadOptions
from varisource.readers.reading import Reading, counted
from varisource.readers.sensor import FOLDER_SIDE_CAR, Sensor, sensor_of, side_car_notes
from varisource.readers.surfaces import grid_reading, masked, surface_reading
from varisource.scans import Array
from varisource.units import in_metres, unit_name
from varisource_schemas.lens import COEFFICIENTS, Intrinsics
from varisource_schemas.views import DepthFrame, has_depth

_MM = 1e-3


def is_depth_frame(file: InputFile, options: ReadOptions) -> bool:
    """Whether the options or a side-car make a bare grid of numbers one. A unit of depth alone
    does so too, and the camera is then asked for."""
    if options.layout or options.wants_grid:
        return False
    sensor, _ = sensor_of(file, options)
    return bool(sensor.pinhole or sensor.depth_unit)


def frame_reading(file: InputFile, options: ReadOptions, values: Array, form: str) -> Reading:
    """`values` (rows, columns) are as the file has them."""
    file.check_surface(values.size)
    sensor, side_cars = sensor_of(file, options)
    metres = in_metres(sensor.depth_unit or "")
    if len(sensor.pinhole) < 4 or metres is None:
        raise _unstated(file, len(sensor.pinhole) < 4, metres is None)
    camera, (height, width) = camera_of(file, sensor), values.shape
    calibrated = (sensor.width or width, sensor.height or height)
    if calibrated not in ((width, height), (str(width), str(height))):
        raise SideCarError(
            f"{file.path}: has {width} × {height} pixels, but its intrinsics are for "
            f"{calibrated[0]} × {calibrated[1]}. State those of this frame."
        )
    is_raw = values.dtype == np.uint16
    depth = np.ascontiguousarray(values) if is_raw else masked(values, options.builtin_codes)
    frame = DepthFrame(depth, camera, metres)
    if not (read := int(has_depth(depth).sum())):
        raise file.error("is an empty frame: no pixel has a depth. Check the camera's range.")
    if 2 * (lost := read - int(frame.valid.sum())) > read:
        raise SideCarError(
            f"{file.path}: its lens distortion gives most pixels no direction. Check the "
            "coefficients and their order, k1, k2, p1, p2, k3."
        )
    said = f"fx {camera.fx:g}, fy {camera.fy:g}, cx {camera.cx:g}, cy {camera.cy:g}"
    notes = [f"format: {form}", f"unit: {unit_name(metres)}", f"intrinsics: {said}"]
    if terms := [f"{k} {v:g}" for k, v in zip(COEFFICIENTS, camera.distortion, strict=False)]:
        notes.append(f"lens distortion, corrected: {', '.join(terms)}")
    if lost:
        notes.append(f"{counted(lost, 'pixel')} beyond the lens's calibration, read as no reading")
    held = f"a frame of {width} × {height} pixels"
    notes += side_car_notes(side_cars)
    return surface_reading(file, [frame], "depth", held, notes, side_cars)


def camera_of(file: InputFile, sensor: Sensor) -> Intrinsics:
    fx, fy, cx, cy = sensor.pinhole
    try:
        return Intrinsics(fx, fy, cx, cy, distortion_of(sensor.lens))
    except ValueError as error:
        raise SideCarError(f"{file.path}: in its side-car, {error}") from None


def heights_reading(file: InputFile, options: ReadOptions, values: Array, form: str) -> Reading:
    """A height map whose `values` count the depth unit."""
    sensor, _ = sensor_of(file, options)
    if (count := in_metres(sensor.depth_unit or "")) is None:
        raise _unstated(file, False, True)
    z, metres = masked(values, options.builtin_codes), sensor.metres or _MM
    if values.dtype == np.uint16 and options.builtin_codes:
        z[~has_depth(values)] = np.nan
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
