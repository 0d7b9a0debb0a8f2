"""Writing a file whole or not at all."""

import os
from pathlib import Path

from varisource.errors import VarisourceError
from varisource_schemas.files import replace_whole


def write_whole(path: str | os.PathLike[str], content: bytes) -> None:
    """Replace `path` with `content` in one step, so that no reader sees half of it."""
    try:
        replace_whole(Path(path), content)
    except OSError as error:
        raise VarisourceError(f"{Path(path)}: can't be written: {error.strerror}.") from error
