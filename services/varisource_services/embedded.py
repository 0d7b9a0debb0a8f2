"""Everything in one: the API and any Kafka worker in this process, and a trainer in another."""

import fcntl
import logging
import threading
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

import structlog

from varisource_schemas.kafka import KafkaSettings
from varisource_services.api.server import serving, wait_for
from varisource_services.errors import ServiceError
from varisource_services.listening import bind, tls_of, url_of, warn_if_exposed
from varisource_services.logs import configure_logging
from varisource_services.settings import Settings
from varisource_services.store import tokens
from varisource_services.store.database import Database
from varisource_services.trainer.process import TrainerProcess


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
        wait_for(self.api)


@contextmanager
def run_service(
    settings: Settings,
    host: str,
    port: int,
    log_level: int = logging.INFO,
    kafka: KafkaSettings | None = None,
) -> Iterator[RunningService]:
    """Serve until the block is left, then finish the requests in hand and stop the trainer."""
    configure_logging(log_level)
    settings = settings.model_copy(update={"blob_url": settings.own_blob_url})
    tls = tls_of(settings)
    with ExitStack() as stack:
        stack.enter_context(_claim_folder(settings.data_dir))
        listener = stack.enter_context(bind(host, port))
        warn_if_exposed(listener, tls)
        database = stack.enter_context(closing(Database.from_settings(settings)))
        database.migrate()
        stack.enter_context(TrainerProcess(database, log_level))

        structlog.get_logger().info("starting")
        # These take seconds, so they come after all that can be refused at once.
        from varisource.models.compute import one_thread
        from varisource_services.alarms.upkeep import Upkeep
        from varisource_services.api.app import create_app

        stack.enter_context(one_thread())  # the other cores are the trainer's
        app = create_app(database, settings.admin_secret)
        context = app.state.context
        stack.enter_context(Upkeep(database, context.scorers))
        if kafka and kafka.bootstrap:
            from varisource_services.streaming.worker import Worker

            stack.enter_context(Worker(database, context.ingestor, context.metrics, kafka))
        api = stack.enter_context(serving(app, listener, tls))
        yield RunningService(url_of(listener, tls), database, api)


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
