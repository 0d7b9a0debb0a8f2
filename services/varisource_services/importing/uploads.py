"""Reads an upload, and keeps it for a while, so that a changed option needn't send it again.

What is kept is only this process's cache. A process that lacks a file asks for it.
"""

import os
import threading
from dataclasses import dataclass, field, replace
from pathlib import Path, PureWindowsPath
from tempfile import TemporaryDirectory

from varisource.errors import ReadError
from varisource.readers import Reading, ReadOptions, read
from varisource_schemas.recipe import RecipeOptions
from varisource_schemas.sizes import MAX_POINTS
from varisource_services.errors import ServiceError
from varisource_services.importing.queries import FileRequest, PreviewRequest
from varisource_services.importing.unpacking import unpack

KEPT_FILES = 2
KEPT_SECONDS = 600


@dataclass
class _Upload:
    content: bytes
    last: tuple[tuple[str, ReadOptions], Reading] | None = None
    lock: threading.Lock = field(default_factory=threading.Lock)

    def read(self, name: str, options: ReadOptions) -> Reading:
        with self.lock:
            if self.last is None or self.last[0] != (name, options):
                self.last = None  # so that two readings are never held
                self.last = (name, options), _read(name, self.content, options)
            return self.last[1]


class Uploads:
    def __init__(self) -> None:
        self._kept: dict[tuple[str, str], tuple[_Upload, threading.Timer]] = {}
        self._lock = threading.RLock()

    def read(self, actor: str, request: FileRequest, body: bytes) -> Reading | None:
        """None if there is no body, and nothing is kept under the actor's key."""
        options = _options(request)
        upload = self._keep((actor, request.key), body) if request.key else _Upload(body)
        return upload.read(request.name, options) if upload else None

    def _keep(self, key: tuple[str, str], body: bytes) -> _Upload | None:
        with self._lock:
            found = self._take(key)
            if upload := _Upload(body) if body else found:
                if len(self._kept) >= KEPT_FILES:
                    self._take(next(iter(self._kept)))
                timer = threading.Timer(KEPT_SECONDS, self._take, [key])
                timer.daemon = True
                timer.start()
                self._kept[key] = upload, timer
            return upload

    def _take(self, key: tuple[str, str]) -> _Upload | None:
        with self._lock:
            upload, timer = self._kept.pop(key, (None, None))
        if timer:
            timer.cancel()
        return upload


def _options(request: FileRequest) -> ReadOptions:
    given = request.model_dump()
    if isinstance(request, PreviewRequest):
        given["builtin_codes"] = RecipeOptions.model_validate_json(request.recipe).builtin_codes
    try:
        return ReadOptions.as_typed(given)
    except ReadError as error:
        raise ServiceError(str(error)) from None


def _read(name: str, content: bytes, options: ReadOptions) -> Reading:
    name = PureWindowsPath(name).name
    with TemporaryDirectory(prefix="varisource-import-") as temporary:
        folder = Path(temporary, "files")  # a reader may look for a side-car one folder up
        folder.mkdir()

        def as_uploaded(text: str) -> str:
            return text.replace(f"{folder}{os.sep}", "").replace(str(folder), name)

        try:
            reading = read(unpack(name, content, folder), options)
        except ReadError as error:
            raise ServiceError(as_uploaded(str(error))) from None
    if (points := max(scan.points for scan in reading)) > MAX_POINTS:
        noun = "scan" if reading[0].channels else "profile"
        raise ServiceError(
            f"{name}: has a {noun} of {points:,} points, and a stream takes {MAX_POINTS:,}. "
            "Crop or thin the scans."
        )
    return replace(reading, notes=[as_uploaded(note) for note in reading.notes])
