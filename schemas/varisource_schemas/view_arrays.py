"""A surface's arrays, to and from a message. Reading raises ValueError with the cause.

A measurement decodes to the same bits however it was written: each array in the narrowest type
that changes no value, with one pattern for zero and one for no reading.
"""

import hashlib
import json
import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from typing import Any

import numpy as np

from varisource_schemas.arrays import as_lists, layouts, narrowed
from varisource_schemas.sizes import MAX_SURFACE_POINTS
from varisource_schemas.surfaces import SurfaceHeader, SurfaceMessage, ViewFields
from varisource_schemas.views import (
    Array,
    Cloud,
    DepthFrame,
    HeightMap,
    Intrinsics,
    View,
    has_depth,
)

_NAMES = {kind.kind: kind.array_names for kind in (DepthFrame, Cloud, HeightMap)}

Shape = Sequence[int]


def count(views: Sequence[View]) -> int:
    return sum(np.size(values) for view in views for values in _given(view).values())


def nbytes(views: Sequence[View]) -> int:
    return sum(values.nbytes for view in views for values in _given(view).values())


def digest(views: Sequence[View]) -> bytes:
    """Of decoded views. It is equal for equal measurements."""
    content = hashlib.sha256()
    for view in views:
        arrays = _given(view)
        content.update(json.dumps(_fields(view) | {"arrays": layouts(arrays)}).encode())
        for values in arrays.values():
            content.update(np.ascontiguousarray(values).data)
    return content.digest()


def as_json(view: View) -> dict[str, Any]:
    return _fields(view) | as_lists(_sendable(view))


def pack(views: Sequence[View]) -> tuple[list[dict[str, Any]], bytes]:
    """The header's views, and the bytes that follow it."""
    arrays = [_sendable(view) for view in views]
    listed = [_fields(v) | {"arrays": layouts(own)} for v, own in zip(views, arrays, strict=True)]
    return listed, b"".join(values.tobytes() for own in arrays for values in own.values())


def check_header(header: SurfaceHeader) -> None:
    """All that can be checked before any memory is spent."""
    points = 0
    for at, view in enumerate(header.views):
        with _in_view(at):
            shapes = {array.name: array.shape for array in view.arrays}
            if len(shapes) < len(view.arrays):
                raise ValueError("an array is named twice")
            points += _check_shapes(view.kind, dict(shapes.items()))
    if points > MAX_SURFACE_POINTS:
        raise ValueError(f"It has {points:,} points, and the limit is {MAX_SURFACE_POINTS:,}.")


def unpack(header: SurfaceHeader, data: bytes) -> tuple[View, ...]:
    views, offset = [], 0
    for at, view in enumerate(header.views):
        arrays: dict[str, Array] = {}
        for array in view.arrays:
            flat = np.frombuffer(data, array.dtype, math.prod(array.shape), offset)
            arrays[array.name] = flat.reshape(array.shape)
            offset += array.nbytes
        with _in_view(at):
            views.append(_view(view, arrays))
    return tuple(views)


def from_json(message: SurfaceMessage) -> tuple[View, ...]:
    views = []
    for at, view in enumerate(message.views):
        given = {name: getattr(view, name) for names in _NAMES.values() for name in names}
        with _in_view(at):
            arrays = {name: _grid(name, rows) for name, rows in given.items() if rows is not None}
            _check_shapes(view.kind, {name: values.shape for name, values in arrays.items()})
            views.append(_view(view, arrays))
    return tuple(views)


@contextmanager
def _in_view(at: int) -> Iterator[None]:
    try:
        with np.errstate(all="ignore"):  # a signalling NaN is no reading, like any other
            yield
    except ValueError as error:
        raise ValueError(f"views[{at}]: {error}.") from None


def _grid(name: str, rows: list[Any]) -> Array:
    try:
        return np.array(rows, dtype=np.float64)
    except ValueError:
        raise ValueError(f"the rows of {name} differ in length") from None


def _check_shapes(kind: str, shapes: Mapping[str, Shape]) -> int:
    """Return the number of points."""
    main, *optional = _NAMES[kind]
    if main not in shapes or shapes.keys() - {main, *optional}:
        others = f", and may have {' and '.join(optional)}" if optional else ""
        raise ValueError(f"the kind {kind} has the array {main}{others}, but no other")
    shape = shapes[main]
    if 0 in shape:
        raise ValueError(f"{main} is empty")
    if kind == "cloud":
        if len(shape) < 2 or shape[-1] != 3:
            raise ValueError("xyz must be points × 3, or rows × columns × 3")
        if "faces" in shapes and (list(shapes["faces"][1:]) != [3] or 0 in shapes["faces"]):
            raise ValueError("faces must be triangles × 3")
        return math.prod(shape[:-1])
    if len(shape) != 2:
        raise ValueError(f"{main} must be rows × columns")
    for name, length, what in (("x", shape[1], "columns"), ("y", shape[0], "rows")):
        if list(shapes.get(name, [length])) != [length]:
            raise ValueError(f"{name} must have a position for each of z's {length:,} {what}")
    return math.prod(shape)


def _view(fields: ViewFields, arrays: Mapping[str, Array]) -> View:
    pose = None if fields.pose is None else np.array(fields.pose) + 0.0
    if fields.intrinsics and fields.metres:
        said = fields.intrinsics
        camera = Intrinsics(said.fx, said.fy, said.cx + 0.0, said.cy + 0.0, tuple(said.distortion))
        return DepthFrame(_depth(arrays["depth"]), camera, fields.metres, pose)
    if fields.kind == "cloud":
        valid = np.asarray(np.isfinite(arrays["xyz"]).all(axis=-1, keepdims=True))
        if not valid.any():
            raise ValueError("the cloud is empty: none of its points has a reading")
        faces = _faces(arrays["faces"], valid.size) if "faces" in arrays else None
        return Cloud(_readings(arrays["xyz"], valid), fields.metres, pose, faces)
    x, y = (_positions(name, arrays[name]) if name in arrays else None for name in "xy")
    return HeightMap(_readings(arrays["z"], np.isfinite(arrays["z"])), x, y, fields.metres, pose)


def _depth(depth: Array) -> Array:
    valid = has_depth(depth)
    readings = np.where(valid, depth, 0)
    whole = readings.astype("<u2", copy=False)
    return whole if whole is readings or (whole == readings).all() else _readings(depth, valid)


def _readings(values: Array, valid: Array) -> Array:
    values = values if values.dtype.kind == "f" else values.astype(np.float64)
    values = np.where(valid, values, np.nan)
    values += 0.0
    return narrowed(values)


def _positions(name: str, values: Array) -> Array:
    if not np.isfinite(values).all():
        raise ValueError(f"every position in {name} must be a finite number")
    return values.astype(np.float64) + 0.0


def _faces(faces: Array, points: int) -> Array:
    if not ((faces >= 0) & (faces < points) & (faces % 1 == 0)).all():
        raise ValueError(f"faces must hold the numbers of points, from 0 to {points - 1:,}")
    return faces.astype(np.int64)


def _given(view: View) -> dict[str, Array]:
    arrays = {name: getattr(view, name) for name in view.array_names}
    return {name: values for name, values in arrays.items() if values is not None}


def _sendable(view: View) -> dict[str, Array]:
    """Each array in one of the wire's types, with its values unchanged."""
    arrays = {}
    for name, given in _given(view).items():
        values = np.asarray(given)
        if values.dtype.kind in "iu" and values.size and not np.ma.is_masked(given):
            narrow = values.astype("<u2" if values.max() < 2**16 else "<u4")
            if np.array_equal(narrow, values):
                arrays[name] = narrow
                continue
        kind = np.float32 if values.dtype == np.float32 else np.float64
        arrays[name] = narrowed(np.ma.asarray(given, dtype=kind).filled(np.nan))
    return arrays


def _fields(view: View) -> dict[str, Any]:
    camera = asdict(view.intrinsics) if isinstance(view, DepthFrame) else None
    if camera and not camera["distortion"]:
        del camera["distortion"]  # so that such a frame has the digest under which it is stored
    fields = {
        "kind": view.kind,
        "metres": view.metres,
        "intrinsics": camera,
        "pose": None if view.pose is None else np.asarray(view.pose).tolist(),
    }
    return {name: value for name, value in fields.items() if value is not None}
