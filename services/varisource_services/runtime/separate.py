"""The API, an ingest worker and a trainer, each as a process of its own."""

import atexit
import os
import socket
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager

import structlog
from fastapi import FastAPI
from uvicorn.supervisors import Multiprocess

from varisource_services.api.probes import probes_alone
from varisource_services.errors import ServiceError
from varisource_services.metrics import SHARED_FOLDER, Metrics
from varisource_services.runtime.http_server import configure, serving, wait_for
from varisource_services.runtime.listening import Tls, bind, check_not_exposed, tls_of, url_of
from varisource_services.runtime.logs import configure_logging
from varisource_services.runtime.tuning import set_imports_aside
from varisource_services.settings import needed_kafka, read_settings
from varisource_services.store.database import Database
from varisource_services.training.trainer import Trainer

log = structlog.get_logger()


def run_api(host: str, port: int, processes: int) -> None:
    settings = read_settings()
    tls = tls_of(settings)
    check_not_exposed(host, settings)
    with _started("api", host, port, tls) as (_, listener):
        if processes == 1:
            with serving(api_app(), listener, tls) as server:
                wait_for(server)
        with tempfile.TemporaryDirectory(prefix="varisource-metrics-") as folder:
            os.environ[SHARED_FOLDER] = folder
            options = {"factory": True, "workers": processes, "timeout_worker_healthcheck": 60}
            Multiprocess(configure(f"{__name__}:api_app", tls, **options), [listener]).run()


def api_app() -> FastAPI:
    """With the background tasks, which last as long as the process."""
    from varisource_services.runtime.application import create_app
    from varisource_services.runtime.background_tasks import background_tasks

    configure_logging()
    _score_on_one_core()
    settings = read_settings()
    database = Database.from_settings(settings)
    app = create_app(database, settings.admin_secret)
    set_imports_aside()
    stack = ExitStack()
    stack.enter_context(
        background_tasks(database, app.state.context.scorers, settings.keep_scans_days)
    )
    atexit.register(stack.close)
    return app


def run_ingest(host: str, port: int) -> None:
    kafka = needed_kafka()
    with _started("ingest", host, port) as (database, listener):
        from varisource_services.ingest.ingestor import Ingestor
        from varisource_services.runtime.ingest_worker import Worker

        _score_on_one_core()
        metrics = Metrics(database)
        worker = Worker(database, Ingestor(database, metrics), metrics, kafka)
        with serving(probes_alone(metrics, worker.check), listener) as server, worker.working():
            wait_for(server)


def run_trainer(host: str, port: int, device: str) -> None:
    with _started("trainer", host, port) as (database, listener):
        trainer = Trainer(database, device)
        with serving(probes_alone(Metrics(database), database.check), listener):
            try:
                trainer.run()
            finally:
                trainer.hand_back()


@contextmanager
def _started(
    service: str, host: str, port: int, tls: Tls | None = None
) -> Iterator[tuple[Database, socket.socket]]:
    settings = read_settings()
    if settings.database_url is None:
        raise ServiceError(
            "Set VARISOURCE_DATABASE_URL to the database that the services share, such as "
            "postgresql://user@host/plant. For everything in one, use varisource serve."
        )
    configure_logging()
    with closing(Database.from_settings(settings)) as database, bind(host, port) as listener:
        log.info("starting", service=service, url=url_of(listener, tls), database=str(database))
        if database.blobs is None:
            log.info("no VARISOURCE_BLOB_URL: surfaces are kept in the database")
        database.migrate_when_it_answers()
        yield database, listener
    log.info("stopped", service=service)


def _score_on_one_core() -> None:
    """Batches are too small to share out, so more processes do more than more threads."""
    import torch
    from threadpoolctl import threadpool_limits

    torch.set_num_threads(1)
    threadpool_limits(1)
