"""Running the demo's lines side by side, on a service of their own or on a given one."""

import logging
import secrets
import time
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

from pydantic import SecretStr
from typer import echo

from varisource_services.client import StreamClient, client_errors_as_ours
from varisource_services.demo.playing import Playing
from varisource_services.demo.stories import STORIES
from varisource_services.runtime.embedded import run_service
from varisource_services.settings import read_settings


def run_demo(names: Sequence[str], report: Path, method: str, port: int, *, live: bool) -> None:
    """The first line's report goes to `report`, and those of the others beside it."""
    token = secrets.token_hex(16)
    echo("Starting the service on a temporary folder ...")
    with TemporaryDirectory(prefix="varisource-demo-") as folder, ExitStack() as stack:
        # Named here, so that no VARISOURCE_* variable can lead the demo to a real database.
        settings = read_settings(
            data_dir=Path(folder),
            database_url=None,
            blob_url=None,
            admin_token=SecretStr(token),
            tls_cert=None,
            tls_key=None,
            keep_scans_days=None,
        )
        url = stack.enter_context(run_service(settings, "127.0.0.1", port, logging.WARNING)).url
        where = (
            f"\n  Open      {url}/#token={token}\n  API docs  {url}/docs\n  Token     {token}\n"
            if live
            else ""
        )
        echo(where, nl=live)
        reports = [report, *(report.with_stem(f"{report.stem}-{name}") for name in names[1:])]
        lines = [
            Playing(
                stack.enter_context(StreamClient(url, token, name)), STORIES[name], method, path
            )
            for name, path in zip(names, reports, strict=True)
        ]
        _play(lines, live, where)


def feed(url: str, token: str, names: Sequence[str], method: str, *, live: bool) -> None:
    """The streams' names say that they are no real ones. A later run goes on where this stops."""
    with client_errors_as_ours(), ExitStack() as stack:
        clients = [stack.enter_context(StreamClient(url, token, f"demo-{name}")) for name in names]
        pairs = zip(clients, names, strict=True)
        _play([Playing(client, STORIES[name], method, None) for client, name in pairs], live, "")


def _play(lines: Sequence[Playing], live: bool, where: str) -> None:
    """Live, each line keeps its pace and never stops. Otherwise it hurries to its story's end."""
    due, announced = {(line, line.steps()): 0.0 for line in lines}, False
    with client_errors_as_ours():
        while due:
            line, steps = turn = min(due, key=due.__getitem__)
            time.sleep(max(due[turn] - time.monotonic(), 0))
            began, wait = time.monotonic(), next(steps)
            due[turn] = began + (wait if live or not line.producing else 0)
            if line.told and not live:
                del due[turn]
            if live and not announced and all(each.told for each in lines):
                announced = True
                echo(f"{where}The lines keep running. Stop with Ctrl-C.")
