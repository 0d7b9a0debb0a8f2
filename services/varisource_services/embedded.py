"""Everything in one: the API in this process, and a trainer in another."""

import fcntl
import logging
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

import structlog
import uvicorn

from varisource_services.errors import ServiceError
from varisource_services.logs import configure_logging
from varisource_services.settings import Settings
from varisource_services.store import tokens
from varisource_services.store.database import Database
from varisource_services.trainer.process import TrainerProcess

DRAIN_SECONDS = 10


@dataclass(frozen=True)
class RunningService:
    url: str
    database: Database
    api: threading.Thread

    def issue_admin_token(self, *, replace: bool) -> str | None:
        """Return a new token, or None if one is stored and stays."""
        with self.database.write() as connection:
            if replace or not tokens.exists(connection, tokens.ADMIN):
                return tokens.issue(connection, tokens.ADMIN)
        return None

    def wait(self) -> None:
        """Block until interrupted."""
        while self.api.is_alive():
            time.sleep(0.5)
        raise ServiceError("The API stopped by itself; see the log above.")


@contextmanager
def run_service(
    settings: Settings, host: str, port: int, log_level: int = logging.INFO
) -> Iterator[RunningService]:
    """Serve until the block is left, then finish the requests in hand and stop the trainer."""
    configure_logging(log_level)
    with ExitStack() as stack:
        stack.enter_context(_claim_folder(settings.data_dir))
        listener = stack.enter_context(_bind(host, port))
        database = stack.enter_context(closing(Database.from_settings(settings)))
        database.migrate()
        stack.enter_context(TrainerProcess(database.url, log_level))

        structlog.get_logger().info("starting")
        # These take seconds, so they come after all that can be refused at once.
        from varisource.models.compute import one_thread
        from varisource_services.api.app import create_app

        stack.enter_context(one_thread())  # the other cores are the trainer's
        token = settings.admin_token and settings.admin_token.get_secret_value()
        config = uvicorn.Config(
            create_app(database, token or None),
            log_level="warning",
            lifespan="off",
            timeout_graceful_shutdown=DRAIN_SECONDS,
        )
        api = stack.enter_context(_serve_in_thread(uvicorn.Server(config), listener))
        name = f"[{host}]" if ":" in host else host
        yield RunningService(f"http://{name}:{listener.getsockname()[1]}", database, api)


@contextmanager
def _claim_folder(folder: Path) -> Iterator[None]:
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
                f"{folder} is in use by another varisource serve. "
                "Stop that one, or choose another --data-dir."
            ) from None
        yield


def _bind(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    # Only on a socket that names its protocol does asyncio turn off the 40 ms delay of Nagle.
    listener = socket.socket(family, socket.SOCK_STREAM, socket.IPPROTO_TCP)
    try:
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        listener.bind((host, port))
        listener.listen()
    except OSError as error:
        listener.close()
        raise ServiceError(
            f"Can't listen on {host} port {port}: {error.strerror}. "
            "Choose another --port or --host."
        ) from error
    return listener


@contextmanager
def _serve_in_thread(server: uvicorn.Server, listener: socket.socket) -> Iterator[threading.Thread]:
    thread = threading.Thread(target=server.run, args=[[listener]], daemon=True)
    thread.start()
    try:
        yield thread
    finally:
        server.should_exit = True
        thread.join()
