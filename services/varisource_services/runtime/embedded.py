"""Everything in one: the API and any Kafka worker in this process, and a trainer in another."""

import logging
import threading
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass

import structlog

from varisource_schemas.kafka import KafkaSettings
from varisource_services.runtime.data_folder import claim_folder
from varisource_services.runtime.http_server import serving, wait_for
from varisource_services.runtime.listening import bind, check_not_exposed, tls_of, url_of
from varisource_services.runtime.logs import configure_logging
from varisource_services.runtime.trainer_process import trainer_process
from varisource_services.runtime.tuning import set_imports_aside
from varisource_services.settings import Settings
from varisource_services.store import tokens
from varisource_services.store.database import Database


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
    settings = settings.model_copy(
        update={"blob_url": settings.own_blob_url, "data_dir_lasts": True}
    )
    tls = tls_of(settings)
    check_not_exposed(host, settings)
    with ExitStack() as stack:
        stack.enter_context(claim_folder(settings.data_dir))
        listener = stack.enter_context(bind(host, port))
        database = stack.enter_context(closing(Database.from_settings(settings)))
        database.migrate()
        stack.enter_context(trainer_process(database, log_level))

        structlog.get_logger().info("starting")
        # These take seconds, so they come after all that can be refused at once.
        from varisource.models.compute import one_thread
        from varisource_services.runtime.application import create_app
        from varisource_services.runtime.background_tasks import background_tasks

        stack.enter_context(one_thread())  # the other cores are the trainer's
        app = create_app(database, settings.admin_secret)
        set_imports_aside()
        context = app.state.context
        stack.enter_context(background_tasks(database, context.scorers, settings.keep_scans_days))
        if kafka and kafka.bootstrap:
            from varisource_services.runtime.ingest_worker import Worker

            worker = Worker(database, context.ingestor, context.metrics, kafka)
            stack.enter_context(worker.working())
        api = stack.enter_context(serving(app, listener, tls))
        yield RunningService(url_of(listener, tls), database, api)
