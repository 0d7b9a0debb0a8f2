"""Replacing a file in one step, for the blob store and the library alike."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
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
    with opened(path) as handle:
        os.fsync(handle)


@contextmanager
def opened(path: Path, flags: int = 0) -> Iterator[int]:
    """The descriptor of a file or a folder, which `open` would refuse."""
    handle = os.open(path, os.O_RDONLY | flags)
    try:
        yield handle
    finally:
        os.close(handle)
