"""A scan as bytes: plain JSON, or a JSON header followed by raw arrays.

The binary form is MAGIC, the header's length as a little-endian uint32, the header
(`BinaryHeader` or `SurfaceHeader`), and the arrays that it lists. Every message is first read as
a profile, so that those, which come by the thousand, pay nothing for the other kinds.
"""

import codecs
import gzip
import json
import zlib
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pydantic import BaseModel, ValidationError

from varisource_schemas import view_arrays
from varisource_schemas.base import explain
from varisource_schemas.blobs import BlobAddress
from varisource_schemas.scans import (
    VERSION,
    BinaryHeader,
    MessageFields,
    PartFields,
    PartId,
    ScanFields,
    ScanMessage,
    StreamName,
)
from varisource_schemas.sizes import MAX_HEADER_BYTES, MAX_MESSAGE_BYTES, MAX_SURFACE_BYTES
from varisource_schemas.surfaces import ReferenceMessage, SurfaceHeader, SurfaceMessage
from varisource_schemas.tags import TagValue
from varisource_schemas.views import View

MAGIC = b"\x89VSB"  # no UTF-8 text starts with that byte
BINARY_MEDIA_TYPE = "application/octet-stream"
BINARY_FROM_POINTS = 1000  # below this, being readable in any Kafka tool is worth more than size
COMPRESS_FROM_BYTES = 1_000_000  # about what a broker takes by default

_HEADER_AT = len(MAGIC) + 4
_TYPES: dict[str, np.dtype[Any]] = {"float32": np.dtype("<f4"), "float64": np.dtype("<f8")}
_SURFACE_LEVEL = 1  # of gzip; higher ones gain little on readings, and hold a camera up
_GZIP_FRAMING = 16 + zlib.MAX_WBITS

Floats = NDArray[np.float64]
Fields = TypeVar("Fields", bound=MessageFields)


@dataclass(frozen=True, eq=False)
class OutgoingScan:
    """A profile to send, or the `views` of a surface. NaN, None and masked values are dropouts."""

    part_id: str | int
    measured_at: datetime
    z: ArrayLike = ()
    x: ArrayLike | None = None
    x0: float | None = None
    dx: float | None = None
    tags: Mapping[str, TagValue | None] = field(default_factory=dict)
    history: bool = False
    stream: str | None = None
    views: Sequence[View] = ()

    @property
    def size(self) -> int:
        """How many numbers it holds."""
        return view_arrays.count(self.views) if self.views else int(np.size(self.z))


@dataclass(frozen=True, eq=False, slots=True)
class ReceivedScan:
    """`measured_at` is as it was sent, so it may have no zone. `z` and `x` are (points,)."""

    stream: str | None
    part_id: str
    measured_at: datetime
    tags: dict[str, TagValue]
    history: bool
    z: Floats
    x: Floats | None


@dataclass(frozen=True, eq=False, slots=True)
class ReceivedSurface(ReceivedScan):
    """Its `z` is empty. `message` is in the binary form, and as it was sent if it came so."""

    views: tuple[View, ...]
    message: bytes


class MalformedError(Exception):
    """Not a scan message. `part_id` and `stream` are None where they can't be read."""

    def __init__(self, message: str, part_id: str | None = None, stream: str | None = None) -> None:
        super().__init__(message)
        self.part_id, self.stream = part_id, stream


class ByReferenceError(MalformedError):
    """The scan message is in the blob store. Fetch `blob`, and decode that."""

    def __init__(self, message: ReferenceMessage) -> None:
        super().__init__("It only refers to a blob.", message.part_id, message.stream)
        self.blob = message.blob


class _NoProfileError(Exception):
    """The message has a field that only another kind has."""

    def __init__(self, field: str) -> None:
        self.field = field


def is_binary(payload: bytes) -> bool:
    return payload.startswith(MAGIC)


def decode(payload: bytes) -> ReceivedScan:
    """Read either form. Whatever the bytes, it raises nothing but `MalformedError`."""
    if len(payload) > MAX_MESSAGE_BYTES:
        limit = MAX_SURFACE_BYTES if is_binary(payload) else MAX_MESSAGE_BYTES
        if len(payload) > limit:
            raise MalformedError(
                f"The message has {len(payload):,} bytes, and the limit is {limit:,}."
            )
    if is_binary(payload):
        return _decode_binary(payload)
    try:
        message = _validate(ScanMessage, payload)
    except _NoProfileError as other:
        if other.field == "blob":
            raise ByReferenceError(_validate(ReferenceMessage, payload)) from None
        return _decode_plain_surface(payload)
    x = None if message.x is None else np.array(message.x, dtype=np.float64)
    return _received(message, np.array(message.z, dtype=np.float64), x)


def encode(scan: OutgoingScan) -> bytes:
    """In the form that suits its size."""
    if scan.size < BINARY_FROM_POINTS:
        return encode_json(scan)
    if scan.views:
        return encode_binary(scan, compress=True)
    payload = encode_binary(scan)
    return payload if len(payload) < COMPRESS_FROM_BYTES else encode_binary(scan, compress=True)


def encode_json(scan: OutgoingScan) -> bytes:
    """Unchecked, so that a bad scan is rejected by the service, which keeps a record of it."""
    if scan.views:
        return _dump(scan, {"views": [view_arrays.as_json(view) for view in _views(scan)]})
    arrays = {
        name: np.where(np.isfinite(values), values, np.array(None)).tolist()
        for name, values in _arrays(scan).items()
    }
    return _dump(scan, arrays)


def encode_binary(scan: OutgoingScan, compress: bool = False) -> bytes:
    """Unchecked too. An array goes as float32 only where that changes no value."""
    if scan.views:
        views, data = view_arrays.pack(_views(scan))
        return _framed(scan, {"views": views}, data, _SURFACE_LEVEL if compress else 0)
    arrays = {name: _narrowed(values) for name, values in _arrays(scan).items()}
    layouts = [
        {"name": name, "type": values.dtype.name, "shape": values.shape}
        for name, values in arrays.items()
    ]
    data = b"".join(values.tobytes() for values in arrays.values())
    return _framed(scan, {"arrays": layouts}, data, 6 if compress else 0)


def encode_reference(scan: OutgoingScan, blob: BlobAddress) -> bytes:
    """The message that stands for a scan whose own message is in the blob store."""
    fields = {"version": VERSION, "stream": scan.stream, "part_id": scan.part_id}
    return _json(fields | {"blob": blob.model_dump()})


def _framed(scan: OutgoingScan, layout: Mapping[str, object], data: bytes, level: int) -> bytes:
    header = _dump(scan, {**layout, "compression": "gzip" if level else None})
    if level:
        data = gzip.compress(data, compresslevel=level, mtime=0)
    return MAGIC + len(header).to_bytes(4, "little") + header + data


def _decode_binary(payload: bytes) -> ReceivedScan:
    length = int.from_bytes(payload[len(MAGIC) : _HEADER_AT], "little")
    if length > MAX_HEADER_BYTES:
        raise MalformedError(
            f"The header claims {length:,} bytes, and the limit is {MAX_HEADER_BYTES:,}. "
            "Its length must be a little-endian uint32."
        )
    data_at = _HEADER_AT + length
    if len(payload) < data_at:
        raise MalformedError("The message ends inside its header.")
    try:
        header = _validate(BinaryHeader, payload[_HEADER_AT:data_at])
    except _NoProfileError:
        return _decode_binary_surface(payload, data_at)
    try:
        arrays = _read_arrays(header, payload[data_at:])
    except ValueError as error:
        raise MalformedError(str(error), header.part_id, header.stream) from None
    return _received(header, arrays["z"], arrays.get("x"))


def _decode_binary_surface(payload: bytes, data_at: int) -> ReceivedSurface:
    header = _validate(SurfaceHeader, payload[_HEADER_AT:data_at])
    try:
        view_arrays.check_header(header)
        data, size = payload[data_at:], header.nbytes
        if header.compression:
            data = _decompress(data, size)
        if len(data) != size:
            raise ValueError(
                f"The header lists {size:,} bytes of arrays, but {len(data):,} follow."
            )
        return _received_surface(header, view_arrays.unpack(header, data), payload)
    except ValueError as error:
        raise MalformedError(str(error), header.part_id, header.stream) from None


def _decode_plain_surface(payload: bytes) -> ReceivedSurface:
    message = _validate(SurfaceMessage, payload)
    try:
        views = view_arrays.from_json(message)
    except ValueError as error:
        raise MalformedError(str(error), message.part_id, message.stream) from None
    sent = message.model_dump(exclude={"version", "views"})
    binary = encode_binary(OutgoingScan(**sent, views=views), compress=True)
    return _received_surface(message, views, binary)


def _received_surface(
    fields: PartFields, views: tuple[View, ...], message: bytes
) -> ReceivedSurface:
    named = fields.stream, fields.part_id, fields.measured_at, fields.tags, fields.history
    return ReceivedSurface(*named, np.empty(0), None, views, message)


def _read_arrays(header: BinaryHeader, data: bytes) -> dict[str, Floats]:
    size = sum(_TYPES[array.type].itemsize * array.shape[0] for array in header.arrays)
    if header.compression:
        data = _decompress(data, size)
    if len(data) != size:
        raise ValueError(f"The header lists {size:,} bytes of arrays, but {len(data):,} follow.")
    arrays: dict[str, Floats] = {}
    at = 0
    with np.errstate(invalid="ignore"):  # a signalling NaN is a dropout like any other
        for array in header.arrays:
            values = np.frombuffer(data, _TYPES[array.type], array.shape[0], at)
            arrays[array.name] = values.astype(np.float64)
            at += values.nbytes
    if "x" in arrays and not np.isfinite(arrays["x"]).all():
        raise ValueError("x: every position must be a finite number.")
    return arrays


def _decompress(data: bytes, size: int) -> bytes:
    """Stops one byte past `size`, however much the data would expand to."""
    reader = zlib.decompressobj(_GZIP_FRAMING)
    try:
        data = reader.decompress(data, size + 1)
    except zlib.error as error:
        raise ValueError(f"The arrays are not valid gzip: {error}.") from None
    if len(data) > size:
        raise ValueError(f"The arrays decompress to more than the header's {size:,} bytes.")
    if not reader.eof:
        raise ValueError("The message ends inside its compressed arrays.")
    if reader.unused_data:
        raise ValueError(f"{len(reader.unused_data):,} bytes follow the compressed arrays.")
    return data


def _received(fields: ScanFields, z: Floats, x: Floats | None) -> ReceivedScan:
    """Gives every dropout one bit pattern, and every zero: JSON's -0 is read as 0."""
    z[~np.isfinite(z)] = np.nan
    z += 0.0
    if x is not None:
        x += 0.0
    elif fields.dx is not None:
        x = (fields.x0 or 0) + fields.dx * np.arange(len(z))
    return ReceivedScan(
        fields.stream, fields.part_id, fields.measured_at, fields.tags, fields.history, z, x
    )


class _PartNamed(BaseModel):
    part_id: PartId


class _StreamNamed(BaseModel):
    stream: StreamName


def _validate(contract: type[Fields], text: bytes) -> Fields:
    text = text.removeprefix(codecs.BOM_UTF8)
    try:
        return contract.model_validate_json(text)
    except ValidationError as error:
        errors = error.errors(include_url=False, include_context=False, include_input=False)
    if issubclass(contract, ScanFields):
        for name in ("views", "blob"):
            if any(each["loc"] == (name,) for each in errors):
                raise _NoProfileError(name)
    part_id = stream = None
    with suppress(ValidationError):
        part_id = _PartNamed.model_validate_json(text).part_id
    with suppress(ValidationError):
        stream = _StreamNamed.model_validate_json(text).stream
    # Another version has other fields, and complaints about those would hide the cause.
    errors = [each for each in errors if each["loc"] == ("version",)] or errors
    raise MalformedError(explain(errors), part_id, stream)


def _views(scan: OutgoingScan) -> Sequence[View]:
    if np.size(scan.z) or scan.x is not None:
        raise ValueError("A scan is a profile or a surface: give either z or views.")
    return scan.views


def _arrays(scan: OutgoingScan) -> dict[str, Floats]:
    given = {"z": scan.z} if scan.x is None else {"z": scan.z, "x": scan.x}
    return {
        name: np.ma.asarray(values, dtype=np.float64).filled(np.nan)
        for name, values in given.items()
    }


def _narrowed(values: Floats) -> NDArray[Any]:
    with np.errstate(over="ignore", under="ignore"):
        narrow = values.astype(_TYPES["float32"])
    if np.array_equal(narrow, values, equal_nan=True):
        return narrow
    return values.astype(_TYPES["float64"])


def _dump(scan: OutgoingScan, rest: Mapping[str, object]) -> bytes:
    fields = {
        "version": VERSION,
        "stream": scan.stream,
        "part_id": scan.part_id,
        "measured_at": scan.measured_at.isoformat(),
        "tags": dict(scan.tags) or None,
        "history": scan.history or None,
        "x0": scan.x0,
        "dx": scan.dx,
        **rest,
    }
    return _json(fields)


def _json(fields: Mapping[str, object]) -> bytes:
    given = {name: value for name, value in fields.items() if value is not None}
    return json.dumps(given, separators=(",", ":"), default=_plain).encode()


def _plain(value: object) -> object:
    if isinstance(value, np.number | np.bool_):
        return value.item()
    raise TypeError(f"A scan's fields and tags take text and numbers, not {type(value).__name__}.")
