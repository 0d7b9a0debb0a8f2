"""Each kind of line through Python, the command line, HTTP and Kafka."""

import os
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from statistics import median

import httpx
import numpy as np
import pandas as pd
from PIL import Image

from tests.benchmarks.harness import print_table, run_parts
from tests.benchmarks.many_streams import await_published, stored
from tests.benchmarks.release import release_sources
from tests.e2e.commands import MAIN
from tests.e2e.processes import eventually
from tests.integration.harness import TOKEN
from tests.plant import AUTHORIZATION, running_plant
from tests.servers.kafka import running_kafka
from tests.servers.postgres import running_postgres
from varisource import VariationModel, find_alarms
from varisource.report.page import render_report
from varisource_schemas.client import HttpSender, KafkaSender
from varisource_schemas.kafka import KafkaSettings
from varisource_services.client import outgoing
from varisource_services.demo.stories import STORIES

SEED = 2027  # not the demo's
FEW, SINGLES = 300, 40
MANY = {"profile": 10_000, "surface": 600}


def seconds(work, *arguments, **options):
    start = time.perf_counter()
    work(*arguments, **options)
    return time.perf_counter() - start


@cache
def line(name):
    """The baseline, its model and the seconds of that fit, and then parts of which a fifth,
    the last, have the line's fault."""
    story = STORIES[name]
    count = MANY[story.kind]
    maker = story.line(story.baseline_parts + count * 4 // 5, story.drifting_parts, seed=SEED)
    baseline, model = maker.make(story.baseline_parts, count), VariationModel(unit="mm")
    return baseline, model, seconds(model.fit, baseline), maker.make(count)


def save(scans, folder):
    """As the line's instrument would. Return the command's DATA, and its reading options."""
    folder.mkdir()
    if scans[0].views:
        for scan in scans:
            Image.fromarray(scan.views[0].depth).save(folder / f"{scan.part_id}.png")
        camera = scans[0].views[0].intrinsics
        lens = f"{camera.fx},{camera.fy},{camera.cx},{camera.cy}"
        return folder, "--intrinsics", lens, "--depth-unit", "mm"
    for name in scans[0].channels or [""]:
        curves = [scan.channels[name] if name else scan for scan in scans]
        labels = [{"part_id": s.part_id, "measured_at": s.measured_at, **s.tags} for s in scans]
        readings = pd.DataFrame([each.z for each in curves], columns=curves[0].x).round(4)
        pd.DataFrame(labels).join(readings).to_csv(folder / f"{name or 'z'}.csv", index=False)
    return (folder if scans[0].channels else folder / "z.csv",)


def command(*arguments, sources=()):
    path = {"PYTHONPATH": os.pathsep.join(sources)} if sources else {}
    whole = [sys.executable, "-c", MAIN, *map(str, arguments)]
    subprocess.run(whole, env=os.environ | path, check=True, capture_output=True)


def start():
    """Each release fits its own model, and scores parts that raise an alarm."""
    baseline, _, _, parts = line("gasket")
    with tempfile.TemporaryDirectory() as scratch, release_sources() as release:
        folder, runs = Path(scratch), []
        good, today = save(baseline, folder / "good"), save(parts[-FEW:], folder / "today")
        for number, sources in enumerate([(), release]):
            model = folder / f"{number}.model"
            command("fit", *good, "--out", model, sources=sources)
            out = "--out", folder / "scores.csv"
            runs.append(partial(command, "score", model, *today, *out, sources=sources))
        ours, theirs = np.median([[seconds(run) for run in runs] for _ in range(7)], axis=0)
    print_table(
        f"`varisource score` on {FEW} parts",
        ["today", "0.1.0", "ratio"],
        [[f"{ours:.2f} s", f"{theirs:.2f} s", f"{ours / theirs:.2f}"]],
    )
    return ours / theirs


def in_python(name):
    baseline, model, fitting, parts = line(name)
    scores, few = model.assess(parts), parts[-FEW:]
    return {
        "`fit`": fitting,
        "`assess`, one part": median(seconds(model.assess, [each]) for each in parts[:SINGLES]),
        "`assess`, many": seconds(model.assess, parts),
        "`find_alarms`, many": seconds(find_alarms, model, parts, scores),
        "new limits, from the baseline": seconds(model.take_limits, baseline),
        f"a report, {FEW} parts": seconds(render_report, model, few, name),
    }


def by_command(name):
    _, model, _, parts = line(name)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        model.save(path := folder / "line.model")
        few, many = save(parts[-FEW:], folder / "few"), save(parts, folder / "many")
        return {
            f"`varisource {verb}`, {size}": seconds(
                command, verb, path, *data, "--out", folder / out
            )
            for verb, out in (("score", "scores.csv"), ("report", "report.html"))
            for size, data in ((f"{FEW} parts", few), ("many", many))
        }


def by_service(name, kafka, postgres):
    _, model, _, parts = line(name)
    scans = [outgoing(each) for each in parts]
    singles = [replace(each, part_id=f"single {each.part_id}") for each in scans[:SINGLES]]
    with running_plant(kafka, postgres.new_database()) as plant:
        for stream in "http", "kafka":
            version = plant.add_stream(stream, model, kind=model.kind_, unit="mm")
        api = plant.start("api")
        plant.start("ingest")
        eventually(lambda: api.status("/readyz") == 200)
        topic = KafkaSettings(bootstrap=kafka.bootstrap, scans_topic=plant.topic)
        with HttpSender(api.url, TOKEN, "http") as http, KafkaSender(topic, "kafka") as producer:

            def publish(some):
                total = stored(plant) + len(some)
                producer.send(some)
                await_published(plant, total, 0.005 if len(some) == 1 else 0.1)

            found = {
                "HTTP, one part": median(seconds(http.send, [each]) for each in singles),
                "HTTP, many": seconds(http.send, scans),
                "Kafka, one part": median(seconds(publish, [each]) for each in singles),
                "Kafka, many": seconds(publish, scans),
            }
        base = f"{api.url}/v1/streams/kafka/"
        with httpx.Client(base_url=base, headers=AUTHORIZATION, trust_env=False, timeout=60) as web:
            routes = {
                "the alarms, with their diagnoses": "alarms",
                "the charts": "series",
                "a slider's shapes": f"models/{version}/sources/1/sweep",
                "one part's shape": "scans/1",
                "the sources' drivers": "sources/drivers",
            }
            return found | {
                f"HTTP, {words}": seconds(lambda path=path: web.get(path).raise_for_status())
                for words, path in routes.items()
            }


def lines():
    with running_kafka() as kafka, running_postgres() as postgres:
        columns = [
            in_python(name) | by_command(name) | by_service(name, kafka, postgres)
            for name in STORIES
        ]

    def cell(times, row):
        shown = f"{times[row]:.2f} s" if times[row] >= 0.1 else f"{1000 * times[row]:.1f} ms"
        size = row.rpartition(", ")[2]
        usual = times.get(f"`assess`, {size}")
        return f"{shown} ({times[row] / usual:.1f})" if usual and "assess" not in row else shown

    print_table(
        "Through each door, and in brackets over `assess`",
        ["", *STORIES],
        [[row, *(cell(times, row) for times in columns)] for row in columns[0]],
    )


def main(parts):
    run_parts({"start": start, "lines": lines}, parts)
