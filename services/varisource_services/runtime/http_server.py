"""Serving an app in a thread, so that the main one is free to take signals."""

import socket
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NoReturn

import uvicorn
from fastapi import FastAPI

from varisource_services.errors import ServiceError
from varisource_services.runtime.listening import Tls

DRAIN_SECONDS = 10


def configure(app: FastAPI | str, tls: Tls | None, **options: Any) -> uvicorn.Config:
    if tls:
        options |= {"ssl_certfile": tls.cert, "ssl_keyfile": tls.key}
    return uvicorn.Config(
        app, log_level="warning", lifespan="off", timeout_graceful_shutdown=DRAIN_SECONDS, **options
    )


@contextmanager
def serving(
    app: FastAPI, listener: socket.socket, tls: Tls | None = None
) -> Iterator[threading.Thread]:
    """On leaving, the requests in hand are finished."""
    server = uvicorn.Server(configure(app, tls))
    thread = threading.Thread(target=server.run, args=[[listener]], daemon=True)
    thread.start()
    try:
        yield thread
    finally:
        server.should_exit = True
        thread.join()


def wait_for(thread: threading.Thread) -> NoReturn:
    """Block until interrupted."""
    while thread.is_alive():
        time.sleep(0.5)
    raise ServiceError("The service stopped by itself; see the log above.")
