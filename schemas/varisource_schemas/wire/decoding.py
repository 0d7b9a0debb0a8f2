"""From a message to its scan.

Every message is first read as a profile, so that those, which come by the thousand, pay nothing for
the other kinds.
"""

import codecs
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ValidationError

from varisource_schemas import view_arrays
from varisource_schemas.base import explain
from varisource_schemas.gunzip import NotGzipError, UnpacksTooFarError, gunzip
from varisource_schemas.scans import (
    BinaryHeader,
    MessageFields,
    PartFields,
    PartId,
    ScanFields,
    ScanMessage,
)
from varisource_schemas.sizes import MAX_HEADER_BYTES, MAX_MESSAGE_BYTES, MAX_SURFACE_BYTES
from varisource_schemas.streams import StreamName
from varisource_schemas.surfaces import ReferenceMessage, SurfaceHeader, SurfaceMessage
from varisource_schemas.tags import TagValue
from varisource_schemas.views import View
from varisource_schemas.wire.encoding import OutgoingScan, encode_binary
from varisource_schemas.wire.framing import HEADER_AT, header_length, is_binary

_TYPES: dict[str, np.dtype[Any]] = {"float32": np.dtype("<f4"), "float64": np.dtype("<f8")}

Floats = NDArray[np.float64]
Fields = TypeVar("Fields", bound=MessageFields)


@dataclass(frozen=True, eq=False, slots=True)
class ReceivedScan:
    """`measured_at` is as it was sent, so it may have no zone. `z` and `x` are (points,)."""

    stream: str | None
    part_id: str
    measured_at: datetime | None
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


def _decode_binary(payload: bytes) -> ReceivedScan:
    length = header_length(payload)
    if length > MAX_HEADER_BYTES:
        raise MalformedError(
            f"The header claims {length:,} bytes, and the limit is {MAX_HEADER_BYTES:,}. "
            "Its length must be a little-endian uint32."
        )
    data_at = HEADER_AT + length
    if len(payload) < data_at:
        raise MalformedError("The message ends inside its header.")
    try:
        header = _validate(BinaryHeader, payload[HEADER_AT:data_at])
    except _NoProfileError:
        return _decode_binary_surface(payload, data_at)
    try:
        arrays = _read_arrays(header, payload[data_at:])
    except ValueError as error:
        raise MalformedError(str(error), header.part_id, header.stream) from None
    return _received(header, arrays["z"], arrays.get("x"))


def _decode_binary_surface(payload: bytes, data_at: int) -> ReceivedSurface:
    header = _validate(SurfaceHeader, payload[HEADER_AT:data_at])
    try:
        view_arrays.check_header(header)
        data = _array_bytes(header, payload[data_at:], header.nbytes)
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
    data = _array_bytes(header, data, size)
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


def _array_bytes(header: BinaryHeader | SurfaceHeader, data: bytes, size: int) -> bytes:
    """Exactly the `size` that the header lists, decompressed if need be."""
    if header.compression:
        try:
            data = gunzip(data, size)
        except NotGzipError as error:
            raise ValueError(f"The arrays are not valid gzip: {error}.") from None
        except UnpacksTooFarError:
            raise ValueError(
                f"The arrays decompress to more than the header's {size:,} bytes."
            ) from None
    if len(data) != size:
        raise ValueError(f"The header lists {size:,} bytes of arrays, but {len(data):,} follow.")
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
