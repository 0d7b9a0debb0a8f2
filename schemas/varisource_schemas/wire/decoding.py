"""From a message to its scan.

Every message is first read as a profile, so that those, which come by the thousand, pay nothing for
the other kinds.
"""

import codecs
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ValidationError

from varisource_schemas import view_arrays
from varisource_schemas.base import explain
from varisource_schemas.channels import Channel
from varisource_schemas.gunzip import NotGzipError, UnpacksTooFarError, gunzip
from varisource_schemas.scans import (
    BinaryHeader,
    MessageFields,
    PartFields,
    PartId,
    ScanFields,
    ScanMessage,
    Spacing,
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
_Curve = tuple[Floats, Floats | None]  # z and x
Fields = TypeVar("Fields", bound=MessageFields)


@dataclass(frozen=True, eq=False, slots=True)
class ReceivedScan:
    """`measured_at` is as it was sent, so it may have no zone. `z` and `x` are (points,).

    One that has `channels` has an empty `z`.
    """

    stream: str | None
    part_id: str
    measured_at: datetime | None
    tags: dict[str, TagValue]
    history: bool
    z: Floats
    x: Floats | None
    channels: Mapping[str, Channel]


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
    curves = message.channels.values() if message.channels else [message]
    return _received(message, [_as_arrays(each.z, each.x) for each in curves])


def _as_arrays(z: list[float | None] | None, x: list[float] | None) -> _Curve:
    return np.array(z, dtype=np.float64), None if x is None else np.array(x, dtype=np.float64)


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
        curves = _read_curves(header, payload[data_at:])
    except ValueError as error:
        raise MalformedError(str(error), header.part_id, header.stream) from None
    return _received(header, curves)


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
    return ReceivedSurface(*named, np.empty(0), None, {}, views, message)


def _read_curves(header: BinaryHeader, data: bytes) -> list[_Curve]:
    layouts = (
        [each.arrays for each in header.channels.values()] if header.channels else [header.arrays]
    )
    size = sum(_TYPES[array.type].itemsize * array.shape[0] for own in layouts for array in own)
    data = _array_bytes(header, data, size)
    curves, at = [], 0
    for name, layout in zip(header.channels or [""], layouts, strict=True):
        arrays: dict[str, Floats] = {}
        with np.errstate(invalid="ignore"):  # a signalling NaN is a dropout like any other
            for array in layout:
                values = np.frombuffer(data, _TYPES[array.type], array.shape[0], at)
                arrays[array.name] = values.astype(np.float64)
                at += values.nbytes
        if "x" in arrays and not np.isfinite(arrays["x"]).all():
            place = f"channels.{name}.x" if name else "x"
            raise ValueError(f"{place}: every position must be a finite number.")
        curves.append((arrays["z"], arrays.get("x")))
    return curves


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


def _received(fields: ScanMessage | BinaryHeader, curves: list[_Curve]) -> ReceivedScan:
    """`curves` has the profile, or one for each of the channels."""
    named = fields.stream, fields.part_id, fields.measured_at, fields.tags, fields.history
    if not fields.channels:
        return ReceivedScan(*named, *_normalised(*curves[0], fields), {})
    channels = {
        name: Channel(*_normalised(z, x, own if own.dx else fields), own.unit, own.x_unit)
        for (name, own), (z, x) in zip(fields.channels.items(), curves, strict=True)
        if len(z)
    }
    return ReceivedScan(*named, np.empty(0), None, channels)


def _normalised(z: Floats, x: Floats | None, spacing: Spacing) -> _Curve:
    """Gives every dropout one bit pattern, and every zero: JSON's -0 is read as 0."""
    z[~np.isfinite(z)] = np.nan
    z += 0.0
    if x is not None:
        x += 0.0
    elif spacing.dx is not None:
        x = (spacing.x0 or 0) + spacing.dx * np.arange(len(z))
    return z, x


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
