"""The demo's steps. It knows the service only through HTTP, as a real line would."""

import logging
import secrets
import time
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, NoReturn

from pydantic import SecretStr
from typer import echo

import varisource
from varisource.errors import VarisourceError
from varisource.files import write_whole
from varisource.scans import Scan
from varisource.simulate.drifting import DriftingLine
from varisource.simulate.line import GasketLine
from varisource_schemas.charts import Chart
from varisource_schemas.client.over_http import BATCH_SCANS
from varisource_schemas.streams import StreamSettings
from varisource_services.cli.progress import show_progress
from varisource_services.client import StreamClient, client_errors_as_ours, outgoing
from varisource_services.demo.finding import RECENT_PARTS, find_drift
from varisource_services.demo.stories import STORIES, Story
from varisource_services.embedded import run_service
from varisource_services.settings import Settings

if TYPE_CHECKING:
    from varisource.model import VariationModel

LIVE_PARTS_PER_LINE = 10


def run_demo(names: Sequence[str], report: Path, method: str, *, keep_running: bool) -> None:
    """The first line's report goes to `report`, and those of the others beside it."""
    token = secrets.token_hex(16)
    echo("Starting the service on a temporary folder ...")
    with TemporaryDirectory(prefix="varisource-demo-") as folder, ExitStack() as stack:
        # Named here, so that no VARISOURCE_* variable can lead the demo to a real database.
        settings = Settings(data_dir=Path(folder), database_url=None, admin_token=SecretStr(token))
        service = stack.enter_context(run_service(settings, "127.0.0.1", 0, logging.WARNING))
        stack.enter_context(client_errors_as_ours())
        where = f"  API docs  {service.url}/docs (streams: {', '.join(names)})\n  Token     {token}"
        echo(where)

        running: list[tuple[StreamClient, DriftingLine]] = []
        reports: list[str] = []
        for name in names:
            story = STORIES[name]
            client = stack.enter_context(StreamClient(service.url, token, name))
            path = report.with_stem(f"{report.stem}-{name}") if reports else report
            running.append((client, _tell_story(client, story, method, path)))
            reports.append(f"  Report    {path.resolve().as_uri()}")
        echo("\n".join(["\nWhere to look:", *reports]))
        if keep_running:
            echo(f"{where}\nEach line keeps running, at a part a second. Stop with Ctrl-C.")
            _run_live(running)


def _tell_story(client: StreamClient, story: Story, method: str, report: Path) -> DriftingLine:
    baseline = story.baseline_parts
    line = story.line(baseline + story.steady_parts, story.drifting_parts)
    client.set_up(
        StreamSettings(kind=story.kind, unit="mm", baseline_parts=baseline, method=method)
    )

    echo(f"\n{story.opening.format(count=baseline)}")
    _send(client, line, baseline, "Sending the baseline")
    model = varisource.VariationModel.from_bytes(client.model_file(_await_model(client)))
    echo(f"The service found {model.n_sources_} sources of variation:")
    for source in model.sources_:
        move = model.describe_move(source.number, source.sigma)
        echo(f"  Source {source.number}: {source.share:.0%} of it; +1σ is {move}")

    count = story.steady_parts + story.drifting_parts
    echo(f"\nProduction goes on for {count} parts, and {story.fault}.")
    production = _send(client, line, count, "Scoring production")
    _tell_findings(client.charts(), model, baseline)
    echo(
        f"The simulator's truth: {story.truth.format(mm=line.drift_mm)}, "
        f"from part {line.part_id(line.steady_parts + 1)} on."
    )
    _write_report(model, production, story.title, report)
    return line


def _send(client: StreamClient, line: DriftingLine, count: int, step: str) -> list[Scan]:
    scans: list[Scan] = []
    with show_progress() as progress:
        while len(scans) < count:
            progress(len(scans) / count, step)
            batch = line.make(min(count // 10, BATCH_SCANS, count - len(scans)))
            client.send(map(outgoing, batch))
            scans += batch
    return scans


def _await_model(client: StreamClient) -> int:
    with show_progress() as progress:
        while (stream := client.get()).active_model is None:
            if training := stream.training:
                if training.error:
                    raise VarisourceError(f"Training failed: {training.error}")
                progress(training.progress, training.step or "Training")
            time.sleep(0.25)
    return stream.active_model


def _tell_findings(charts: Sequence[Chart], model: "VariationModel", baseline: int) -> None:
    flags = [point.flag for point in charts[0].points if point.sequence > baseline]
    echo("What the service's charts show:")
    if drift := find_drift(charts, baseline):
        move = model.describe_move(drift.source, drift.coordinate)
        moved = f"has moved by {drift.sigmas:+.1f}σ, as a mean of the last {RECENT_PARTS} parts"
        echo(f"  Source {drift.source} {moved}: {move}.")
        echo(f"  The drift began at about part {drift.first_part_id}.")
    else:
        echo("  No source has clearly moved.")
    echo(
        f"  {sum(flags)} of the {len(flags)} parts are flagged, "
        f"among them {sum(flags[-RECENT_PARTS:])} of the last {RECENT_PARTS}."
    )


def _write_report(model: "VariationModel", scans: Sequence[Scan], title: str, path: Path) -> None:
    from varisource.report import render_report

    try:
        path.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise VarisourceError(f"{path}: can't be written: {error.strerror}.") from error
    write_whole(path, render_report(model, scans, title).encode())


def _run_live(running: Sequence[tuple[StreamClient, DriftingLine]]) -> NoReturn:
    while True:
        outcomes = []
        for _ in range(LIVE_PARTS_PER_LINE):
            time.sleep(GasketLine.pace.total_seconds())
            outcomes.append(
                [client.send(map(outgoing, line.make(1)))[0] for client, line in running]
            )
        for of_line in zip(*outcomes, strict=True):
            flagged = sum(bool(outcome.score and outcome.score.flag) for outcome in of_line)
            echo(f"  {of_line[0].part_id} to {of_line[-1].part_id}: {flagged} flagged")
