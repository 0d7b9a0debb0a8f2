"""The demo's steps. It knows the service only through HTTP, as a real line would."""

import logging
import secrets
import time
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, NoReturn

from pydantic import SecretStr
from typer import echo

import varisource
from varisource.errors import VarisourceError
from varisource.files import write_whole
from varisource.scans import Scan
from varisource.simulate.line import GasketLine
from varisource_schemas.charts import Chart
from varisource_schemas.client.over_http import BATCH_SCANS
from varisource_schemas.streams import StreamSettings
from varisource_services.cli.progress import show_progress
from varisource_services.client import StreamClient, client_errors_as_ours, outgoing
from varisource_services.demo.finding import RECENT_PARTS, find_drift
from varisource_services.embedded import run_service
from varisource_services.settings import Settings

if TYPE_CHECKING:
    from varisource.model import VariationModel

STREAM = "gasket"
BASELINE_PARTS = 1000
STEADY_PARTS = 200
DRIFTING_PARTS = 300
LIVE_PARTS_PER_LINE = 10


def run_demo(report: Path, method: str, *, keep_running: bool) -> None:
    token = secrets.token_hex(16)
    line = GasketLine(BASELINE_PARTS + STEADY_PARTS, DRIFTING_PARTS)
    echo("Starting the service on a temporary folder ...")
    with TemporaryDirectory(prefix="varisource-demo-") as folder:
        # Named here, so that no VARISOURCE_* variable can lead the demo to a real database.
        settings = Settings(data_dir=Path(folder), database_url=None, admin_token=SecretStr(token))
        with (
            run_service(settings, "127.0.0.1", 0, logging.WARNING) as service,
            client_errors_as_ours(),
            StreamClient(service.url, token, STREAM) as client,
        ):
            where = f"  API docs  {service.url}/docs (stream {STREAM})\n  Token     {token}"
            echo(where)
            client.set_up(StreamSettings(unit="mm", baseline_parts=BASELINE_PARTS, method=method))

            echo(f"\nA nozzle lays gasket beads, and a laser scans {BASELINE_PARTS:,} good ones.")
            _send(client, line.make(BASELINE_PARTS), "Sending the baseline")
            model = varisource.VariationModel.from_bytes(client.model_file(_await_model(client)))
            echo(f"The service found {model.n_sources_} sources of variation:")
            for source in model.sources_:
                move = model.describe_move(source.number, source.sigma)
                echo(f"  Source {source.number}: {source.share:.0%} of it; +1σ is {move}")

            production = line.make(STEADY_PARTS + DRIFTING_PARTS)
            echo(f"\nProduction goes on for {len(production)} parts, and the nozzle works loose.")
            _send(client, production, "Scoring production")
            _tell_findings(client.charts(), model, line)

            _write_report(model, production, report)
            echo(f"\nWhere to look:\n  Report    {report.resolve().as_uri()}")
            if keep_running:
                echo(f"{where}\nThe line keeps running, at a part a second. Stop with Ctrl-C.")
                _run_live(client, line)


def _send(client: StreamClient, scans: Sequence[Scan], step: str) -> None:
    with show_progress() as progress:
        for start in range(0, len(scans), BATCH_SCANS):
            progress(start / len(scans), step)
            client.send(map(outgoing, scans[start : start + BATCH_SCANS]))


def _await_model(client: StreamClient) -> int:
    with show_progress() as progress:
        while (stream := client.get()).active_model is None:
            if training := stream.training:
                if training.error:
                    raise VarisourceError(f"Training failed: {training.error}")
                progress(training.progress, training.step or "Training")
            time.sleep(0.25)
    return stream.active_model


def _tell_findings(charts: Sequence[Chart], model: "VariationModel", line: GasketLine) -> None:
    flags = [point.flag for point in charts[0].points if point.sequence > BASELINE_PARTS]
    echo("What the service's charts show:")
    if drift := find_drift(charts, BASELINE_PARTS):
        move = model.describe_move(drift.source, drift.coordinate)
        echo(f"  Source {drift.source} has moved by {drift.sigmas:+.1f}σ: {move}.")
        echo(f"  The drift began at about part {drift.first_part_id}.")
    else:
        echo("  No source has clearly moved.")
    echo(
        f"  {sum(flags)} of the {len(flags)} parts are flagged, "
        f"among them {sum(flags[-RECENT_PARTS:])} of the last {RECENT_PARTS}."
    )
    echo(
        f"The simulator's truth: the nozzle drifted {line.drift_mm} mm to the right, "
        f"from part {line.part_id(line.steady_parts + 1)} on."
    )


def _write_report(model: "VariationModel", scans: Sequence[Scan], path: Path) -> None:
    from varisource.report import render_report

    try:
        path.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise VarisourceError(f"{path}: can't be written: {error.strerror}.") from error
    write_whole(path, render_report(model, scans, title="Gasket line").encode())


def _run_live(client: StreamClient, line: GasketLine) -> NoReturn:
    while True:
        outcomes = []
        for _ in range(LIVE_PARTS_PER_LINE):
            time.sleep(line.pace.total_seconds())
            outcomes += client.send(map(outgoing, line.make(1)))
        flagged = sum(bool(outcome.score and outcome.score.flag) for outcome in outcomes)
        echo(f"  {outcomes[0].part_id} to {outcomes[-1].part_id}: {flagged} flagged")
