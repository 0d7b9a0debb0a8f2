"""The data folder, which one `serve` or one restore has to itself."""

import fcntl
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from varisource_services.errors import ServiceError


@contextmanager
def claim_folder(folder: Path) -> Iterator[None]:
    """The system drops the lock when this process ends, so that a crash leaves none behind."""
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        lock = (folder / "serve.lock").open("w")
    except OSError as error:
        raise ServiceError(f"{folder} can't be the data folder: {error.strerror}.") from error
    with lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise ServiceError(
                f"{folder} is in use by another varisource serve or restore. "
                "Stop that one, or choose another --data-dir."
            ) from None
        yield
