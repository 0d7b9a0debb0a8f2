"""Wires the spool, the forwarder and a door together, and runs them until they are stopped."""

import logging
import signal
import threading
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path
from queue import Empty, SimpleQueue

from varisource_schemas.bridge.config import BridgeConfig, read_config
from varisource_schemas.bridge.forwarding import Forwarder
from varisource_schemas.bridge.spool import Spool
from varisource_schemas.client import ClientError, HttpSender
from varisource_schemas.terminal import printable

REQUEST_SECONDS = 30  # no verdict comes while a request hangs on a cut network
STOP_SECONDS = 3

log = logging.getLogger("varisource_schemas.bridge")


class _OneLine(logging.Formatter):
    """A reason may quote what a line sent."""

    def format(self, record: logging.LogRecord) -> str:
        return printable(super().format(record))


def run_bridge(path: Path) -> None:
    """Returns at Ctrl-C or SIGTERM. A mistake in the configuration is a `ClientError`."""
    config, stopping = read_config(path), threading.Event()
    token = config.token.get_secret_value() if config.token else ""
    _log_to_stderr()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with (
        suppress(KeyboardInterrupt),
        HttpSender(
            config.url, token, config.stream, REQUEST_SECONDS, ca_file=config.ca_file, retries=False
        ) as sender,
        closing(Spool(config.spool, config.stream, config.spool_megabytes)) as spool,
    ):
        forwarder = Forwarder(sender, spool, stopping)
        door = _door(config, forwarder, stopping)
        log.info("%s holds %d scans. Stop with Ctrl-C.", spool.path, spool.count)
        failures: SimpleQueue[BaseException] = SimpleQueue()
        threads = [_started(work, failures) for work in (door, forwarder.run)]
        try:
            while True:
                with suppress(Empty):  # on Windows, Ctrl-C doesn't end a wait
                    raise failures.get(timeout=0.5)
        finally:
            stopping.set()
            forwarder.wake()
            for thread in threads:
                thread.join(STOP_SECONDS)


def _door(
    config: BridgeConfig, forwarder: Forwarder, stopping: threading.Event
) -> Callable[[], None]:
    deadline = config.deadline_seconds
    try:
        if config.mqtt:
            from varisource_schemas.bridge.mqtt import MqttDoor

            return MqttDoor(config.mqtt, config.stream, deadline, forwarder, stopping).run
        from varisource_schemas.bridge.opcua import OpcUaDoor

        assert config.opcua
        return OpcUaDoor(config.opcua, deadline, forwarder, stopping).run
    except ModuleNotFoundError as error:
        extra = "mqtt" if config.mqtt else "opcua"
        raise ClientError(
            f"[{extra}] needs {error.name}. In a clone, run: pip install './schemas[{extra}]'"
        ) from None


def _started(work: Callable[[], None], failures: SimpleQueue[BaseException]) -> threading.Thread:
    def run() -> None:
        try:
            work()
        except BaseException as error:
            failures.put(error)

    thread = threading.Thread(target=run, daemon=True)
    thread.start()
    return thread


def _log_to_stderr() -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_OneLine("%(asctime)s %(levelname)s %(message)s"))
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    logging.getLogger("asyncua").setLevel(logging.CRITICAL)  # it has a traceback for each outage
