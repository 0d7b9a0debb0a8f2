"""The binary form: MAGIC, the header's length as a little-endian uint32, the header
(`BinaryHeader` or `SurfaceHeader`), and the arrays that it lists."""

import json

MAGIC = b"\x89VSB"  # no UTF-8 text starts with that byte
BINARY_MEDIA_TYPE = "application/octet-stream"
HEADER_AT = len(MAGIC) + 4


def is_binary(payload: bytes) -> bool:
    return payload.startswith(MAGIC)


def framed(header: bytes, data: bytes) -> bytes:
    return MAGIC + len(header).to_bytes(4, "little") + header + data


def header_length(payload: bytes) -> int:
    return int.from_bytes(payload[len(MAGIC) : HEADER_AT], "little")


def fields_of(payload: bytes) -> dict[str, object] | None:
    """Those of a JSON message or a binary one's header, unchecked. None if it has no object."""
    end = HEADER_AT + header_length(payload)
    try:
        text = payload[HEADER_AT:end] if is_binary(payload) else payload
        fields = json.loads(text.decode("utf-8-sig"))
    except (ValueError, RecursionError):
        return None
    return fields if isinstance(fields, dict) else None


def without_stream(payload: bytes) -> tuple[object, bytes]:
    """The `stream` that a message names, and the rest, which can then go to another stream.

    What can't be read so far is left as it is.
    """
    fields = fields_of(payload)
    if fields is None or "stream" not in fields:
        return None, payload
    stream = fields.pop("stream")
    text = json.dumps(fields, separators=(",", ":")).encode()
    end = HEADER_AT + header_length(payload)
    return stream, framed(text, payload[end:]) if is_binary(payload) else text
