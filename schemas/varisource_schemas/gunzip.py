"""Unpacking gzip from a sender who can't be trusted to have kept it small."""

import zlib

_GZIP_FRAMING = 16 + zlib.MAX_WBITS


class NotGzipError(Exception):
    """The text is the cause, as a clause."""


class UnpacksTooFarError(Exception):
    """There is more than the limit allows."""


def gunzip(packed: bytes | bytearray, limit: int) -> bytes:
    """Exactly one whole stream. It stops one byte past `limit`, however much there would be."""
    reader = zlib.decompressobj(_GZIP_FRAMING)
    try:
        data = reader.decompress(packed, limit + 1)
    except zlib.error as error:
        raise NotGzipError(str(error)) from None
    if len(data) > limit:
        raise UnpacksTooFarError
    if not reader.eof:
        raise NotGzipError("the stream is cut off")
    if reader.unused_data:
        raise NotGzipError(f"{len(reader.unused_data):,} bytes follow the end of the stream")
    return data
