"""A child process. It ends with its standard input, which closes however the parent ends."""

import subprocess
import sys
import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress

from varisource_services.errors import UnavailableError

POLL_SECONDS = 0.1
STOP_SECONDS = 5.0


def run_child(
    module_and_arguments: Sequence[str],
    environment: Mapping[str, str],
    stopping: threading.Event,
    news: Callable[[], bytes] = bytes,
) -> None:
    """Raises `UnavailableError` if it ends unasked. It is sent `news` whenever that changes."""
    process = subprocess.Popen(
        # -P keeps a stray numpy.py or the like in the working folder from being imported.
        [sys.executable, "-P", "-m", *module_and_arguments],
        stdin=subprocess.PIPE,
        bufsize=0,
        env=environment,
        start_new_session=True,  # so that Ctrl-C reaches only the parent, which stops it
    )
    assert process.stdin
    told = b""
    with suppress(BrokenPipeError):
        while process.poll() is None and not stopping.wait(POLL_SECONDS):
            if (current := news()) != told:
                process.stdin.write(told := current)
    try:
        process.communicate(timeout=STOP_SECONDS)  # closes its standard input
    except subprocess.TimeoutExpired:
        process.kill()
        process.wait()
    if not stopping.is_set():
        raise UnavailableError(f"Its process ended with status {process.returncode}.")
