"""Replies that are files."""

from typing import Any, ClassVar

from fastapi import Response


class Download(Response):
    media_type = "application/octet-stream"
    RESPONSES: ClassVar[dict[int | str, dict[str, Any]]] = {200: {"content": {media_type: {}}}}

    def __init__(self, content: bytes, filename: str) -> None:
        disposition = f'attachment; filename="{filename}"'
        super().__init__(content, headers={"Content-Disposition": disposition})
