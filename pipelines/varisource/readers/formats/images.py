"""Depth frames and height maps in PNG and TIFF, and organised clouds in TIFF.

A cloud has three channels of floats, interleaved or in planes, and names no unit. A TIFF's
GDAL_NODATA is no reading.
"""

import numpy as np

from varisource.readers.depth import frame_reading, heights_reading
from varisource.readers.formats.pixels import read_pixels
from varisource.readers.input_file import InputFile
from varisource.readers.options import ReadOptions
from varisource.readers.reading import Reading
from varisource.readers.sensor import sensor_of
from varisource.readers.surfaces import cloud_reading, grid_reading, masked


def read(file: InputFile, options: ReadOptions) -> Reading:
    """With a camera it is a depth frame. Floats, or whole numbers with steps, are a height map."""
    values, form = read_pixels(file)
    form = f"{form} of {values.dtype.name}"
    if values.ndim == 3:
        xyz = np.ascontiguousarray(values, np.result_type(values.dtype, np.float32))
        return cloud_reading(file, options, xyz, f"{form}, with x, y and z")
    sensor, _ = sensor_of(file, options)
    # A unit of depth beside floats says that they are depths, whose camera is missing.
    are_lengths = values.dtype.kind == "f" and not sensor.depth_unit
    is_map = options.layout == "grid" or sensor.x_step or sensor.y_step or are_lengths
    if (sensor.pinhole and not options.layout) or not is_map:
        return frame_reading(file, options, values, form)
    if are_lengths:
        return grid_reading(file, options, masked(values, options.builtin_codes), form)
    return heights_reading(file, options, values, form)
