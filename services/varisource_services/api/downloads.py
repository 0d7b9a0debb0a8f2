"""Replies that are files."""

from collections.abc import Iterator
from typing import Any, ClassVar
from urllib.parse import quote

from fastapi import Response
from fastapi.responses import StreamingResponse


class Download(Response):
    media_type = "application/octet-stream"
    RESPONSES: ClassVar[dict[int | str, dict[str, Any]]] = {200: {"content": {media_type: {}}}}

    def __init__(self, content: bytes, filename: str) -> None:
        super().__init__(content, headers=_attachment(filename))


class _StreamedDownload(StreamingResponse):
    """If `chunks` raises, the connection is cut before its end, which a client reports."""

    def __init__(self, chunks: Iterator[bytes], filename: str) -> None:
        super().__init__(chunks, headers=_attachment(filename))

    @classmethod
    def responses(cls) -> dict[int | str, dict[str, Any]]:
        return {200: {"content": {cls.media_type: {}}}}


class CsvDownload(_StreamedDownload):
    media_type = "text/csv"


class ParquetDownload(_StreamedDownload):
    media_type = "application/vnd.apache.parquet"


def _attachment(filename: str) -> dict[str, str]:
    name = quote(filename, safe="")
    return {
        "Content-Disposition": f'attachment; filename="{name}"',
        "X-Content-Type-Options": "nosniff",  # a user's bytes are never shown as a page
    }
