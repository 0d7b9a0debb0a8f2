"""A scan as bytes: plain JSON, or a JSON header followed by raw arrays."""

from varisource_schemas.wire.addressing import without_stream
from varisource_schemas.wire.decoding import (
    ByReferenceError,
    MalformedError,
    ReceivedScan,
    ReceivedSurface,
    decode,
)
from varisource_schemas.wire.encoding import (
    BINARY_FROM_POINTS,
    COMPRESS_FROM_BYTES,
    OutgoingScan,
    encode,
    encode_binary,
    encode_json,
    encode_reference,
)
from varisource_schemas.wire.framing import BINARY_MEDIA_TYPE, MAGIC, is_binary

__all__ = [
    "BINARY_FROM_POINTS",
    "BINARY_MEDIA_TYPE",
    "COMPRESS_FROM_BYTES",
    "MAGIC",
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
