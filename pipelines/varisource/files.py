"""Writing a file whole or not at all."""

import os
from pathlib import Path
from uuid import uuid4

from varisource.errors import VarisourceError


def write_whole(path: str | os.PathLike[str], content: bytes) -> None:
    """Replace `path` with `content` in one step, so that no reader sees half of it."""
    target = Path(path)
    draft = target.parent / f".{uuid4().hex}.part"
    try:
        with draft.open("xb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    except OSError as error:
        raise VarisourceError(f"{target}: can't be written: {error.strerror}.") from error
    finally:
        if draft.exists():
            draft.unlink()
