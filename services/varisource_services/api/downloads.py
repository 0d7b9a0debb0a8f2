"""Replies that are files."""

from collections.abc import Iterator
from typing import Any
from urllib.parse import quote

from fastapi import Response
from fastapi.responses import StreamingResponse


class Download(Response):
    media_type = "application/octet-stream"

    def __init__(self, content: bytes, filename: str) -> None:
        super().__init__(content, headers=_attachment(filename))


def streamed(chunks: Iterator[bytes], filename: str, media_type: str) -> Response:
    """If `chunks` raises, the connection is cut before its end, which a client reports."""
    return StreamingResponse(chunks, headers=_attachment(filename), media_type=media_type)


def a_file(media_type: str = Download.media_type) -> dict[int | str, dict[str, Any]]:
    """A route's `responses`."""
    return {200: {"content": {media_type: {}}}}


def _attachment(filename: str) -> dict[str, str]:
    name = quote(filename, safe="")
    return {
        "Content-Disposition": f'attachment; filename="{name}"',
        "X-Content-Type-Options": "nosniff",  # a user's bytes are never shown as a page
    }
