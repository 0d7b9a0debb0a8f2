"""The binary form: MAGIC, the header's length as a little-endian uint32, the header
(`BinaryHeader` or `SurfaceHeader`), and the arrays that it lists."""

MAGIC = b"\x89VSB"  # no UTF-8 text starts with that byte
BINARY_MEDIA_TYPE = "application/octet-stream"
HEADER_AT = len(MAGIC) + 4


def is_binary(payload: bytes) -> bool:
    return payload.startswith(MAGIC)
