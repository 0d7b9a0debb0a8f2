"""Taking a stream's name out of a message, so that it can go to another."""

import json

from varisource_schemas.wire.framing import HEADER_AT, MAGIC, is_binary


def without_stream(payload: bytes) -> tuple[object, bytes]:
    """The `stream` that it had, and the rest. What can't be read so far is left as it is."""
    start, end = 0, len(payload)
    if binary := is_binary(payload):
        start, end = (
            HEADER_AT,
            HEADER_AT + int.from_bytes(payload[len(MAGIC) : HEADER_AT], "little"),
        )
    try:
        fields = json.loads(payload[start:end].decode("utf-8-sig"))
    except (ValueError, RecursionError):
        return None, payload
    if not isinstance(fields, dict) or "stream" not in fields:
        return None, payload
    stream = fields.pop("stream")
    text = json.dumps(fields, separators=(",", ":")).encode()
    return stream, MAGIC + len(text).to_bytes(4, "little") + text + payload[
        end:
    ] if binary else text
