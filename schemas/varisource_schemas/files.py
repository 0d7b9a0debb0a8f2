"""Replacing a file in one step, for the blob store and the library alike."""

import os
from pathlib import Path
from uuid import uuid4


def replace_whole(path: Path, content: bytes) -> None:
    """No reader sees half of it, and a failure, which is an OSError, leaves no draft behind."""
    draft = path.parent / f".{uuid4().hex}.part"
    try:
        with draft.open("xb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def sync(path: Path) -> None:
    """Put a file, or the names in a folder, on the disk. POSIX only."""
    handle = os.open(path, os.O_RDONLY)
    try:
        os.fsync(handle)
    finally:
        os.close(handle)
