"""A scan as bytes: plain JSON, or a JSON header followed by raw arrays."""

from varisource_schemas.wire.decoding import (
    ByReferenceError,
    MalformedError,
    ReceivedScan,
    ReceivedSurface,
    decode,
)
from varisource_schemas.wire.encoding import (
    OutgoingScan,
    encode,
    encode_binary,
    encode_json,
    encode_reference,
)
from varisource_schemas.wire.framing import BINARY_MEDIA_TYPE, is_binary, without_stream

__all__ = [
    "BINARY_MEDIA_TYPE",
    "ByReferenceError",
    "MalformedError",
    "OutgoingScan",
    "ReceivedScan",
    "ReceivedSurface",
    "decode",
    "encode",
    "encode_binary",
    "encode_json",
    "encode_reference",
    "is_binary",
    "without_stream",
]
