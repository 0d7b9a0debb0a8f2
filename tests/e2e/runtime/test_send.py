import socket
import subprocess
from contextlib import contextmanager
from datetime import datetime

import numpy as np
import pandas as pd
import pytest

from tests.e2e.commands import varisource
from tests.e2e.processes import COMMAND, environment, eventually, run
from tests.integration.harness import HEIGHTS
from tests.integration.presses import long_table, stroke
from tests.unit.prepare.test_paths import strokes
from varisource import load
from varisource_schemas.client import HttpSender, OutgoingScan
from varisource_schemas.wire import decode


def table(path, heights, **columns):
    samples = pd.DataFrame(heights).add_prefix("z")
    pd.DataFrame(columns | dict(samples)).to_csv(path, index=False)
    return path


def test_a_copy_of_a_file_with_no_ids_or_times_adds_nothing(service, tmp_path):
    original = table(tmp_path / "monday.csv", HEIGHTS[:700])
    first = service.send(original, "undated", "--unit", "mm")
    assert "700 waiting" in first.stdout
    assert "700 of the 1,000" in first.stdout
    (copy := tmp_path / "copy.csv").write_bytes(original.read_bytes())
    again = service.send(copy, "undated")
    assert (again.returncode, "700 duplicate" in again.stdout) == (0, True)
    assert service.get("undated").items() >= {"scans": 700, "unit": "mm"}.items()


def test_a_station_is_made_and_says_where_its_scans_went(service, tmp_path):
    data = table(tmp_path / "parts.csv", HEIGHTS[:3], part_id=list("abc"), variant=list("ABA"))
    sent = service.send(data, "press", "--part-number-tag", "variant").stdout
    assert "2 in stream press.A" in sent and "a model for each variant" in sent


def test_undated_files_may_use_the_same_ids(service, tmp_path):
    for rows in (slice(0, 2), slice(2, 4)):
        data = table(tmp_path / "parts.csv", HEIGHTS[rows], part_id=["a", "b"])
        assert service.send(data, "same-ids", "--history").returncode == 0
    part = service.get("same-ids/parts/a")
    assert (part["sequence"], part["history"], len(part["other_scans"])) == (3, True, 1)


def test_a_newest_first_table_goes_oldest_first_in_the_senders_zone(service, tmp_path, monkeypatch):
    times = [f"2025-07-01 08:0{minute}" for minute in (1, 1, 0, 0)]
    data = table(tmp_path / "parts.csv", HEIGHTS[:4], part_id=list("dcba"), measured_at=times)
    monkeypatch.setenv("TZ", "America/Chicago")
    assert "in the time zone America/Chicago" in service.send(data, "zoned").stdout
    parts = service.get("zoned/parts")["items"]
    assert [part["part_id"] for part in parts] == list("abcd")
    assert parts[0]["measured_at"] == "2025-07-01T13:00:00Z"

    monkeypatch.setenv("TZ", "XYZ-9")
    again = service.send(data, "zoned")
    assert "read in the stream's, America/Chicago" in again.stderr
    assert "4 duplicate" in again.stdout
    assert "time zone has no name" in service.send(data, "nameless").stderr


def test_a_stream_and_its_model_remember_that_the_codes_are_real_values(service, tmp_path):
    heights = HEIGHTS[:41].copy()
    heights[:, 7] = -32.768
    first, later = table(tmp_path / "a.csv", heights[:40]), table(tmp_path / "b.csv", heights[40:])
    service.send(first, "cold", "--no-builtin-codes", "--baseline-parts", 40, "--method", "pca")
    service.await_model("cold")
    assert "1 scored" in service.send(later, "cold").stdout
    assert {part["missing"] for part in service.get("cold/parts")["items"]} == {0}

    model, scores = tmp_path / "model", tmp_path / "scores.csv"
    run("fit", first, "--out", model, "--method", "pca", "--no-builtin-codes")
    run("score", model, later, "--out", scores)
    assert pd.read_csv(scores).missing.tolist() == [0]
    assert load(model).recipe_.used.all()


def test_each_kind_of_rejection_gets_a_line_and_the_rest_is_stored(service, tmp_path):
    ids = ["a", "a", "a", "b", "long" * 100]
    data = table(tmp_path / "parts.csv", HEIGHTS[:5], part_id=ids, measured_at="2025-03-01 08:00")
    result = service.send(data, "mixed")
    conflicts, malformed = [line for line in result.stderr.splitlines() if "error:" in line]
    assert "2 rejected as conflict, such as part a" in conflicts
    assert "1 rejected as malformed" in malformed
    assert (result.returncode, service.get("mixed")["scans"]) == (1, 2)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (("--token", "wrong"), "The token is unknown"),
        (("--token", " "), "A token is needed"),
        (("--stream", "a/b"), "can't name a stream"),
        (("--baseline-parts", "5"), "greater than or equal to 30"),
        (("--unit", "inch"), "its unit is 'mm'"),
        (("--url", "nowhere"), "is not a URL"),
        (("--kafka", "127.0.0.1:1"), "either --url or --kafka"),
        (("--settle", "5"), "need --watch"),
    ],
)
def test_a_wrong_option_gets_one_line(service, tmp_path, options, cause):
    service.http.put("/v1/streams/options", json={"unit": "mm"})
    result = service.send(table(tmp_path / "parts.csv", HEIGHTS[:2]), "options", *options)
    [line] = result.stderr.splitlines()
    assert cause in line
    assert (result.returncode, service.get("options")["scans"]) == (1, 0)


def test_a_service_that_is_down_gets_one_line(tmp_path):
    with socket.socket() as not_listening:
        not_listening.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{not_listening.getsockname()[1]}"
        data = table(tmp_path / "parts.csv", HEIGHTS[:2])
        result = run("send", data, "--stream", "bead", "--url", url, token="any")
    [line] = result.stderr.splitlines()
    assert (result.returncode, "can't be reached" in line) == (1, True)


def line_token(service, stream):
    service.http.put(f"/v1/streams/{stream}", json={}).raise_for_status()
    request = {"name": stream, "role": "line", "streams": [stream]}
    return service.http.post("/v1/tokens", json=request).raise_for_status().json()["token"]


@contextmanager
def watching(*arguments, **settings):
    command = [COMMAND, "send", "--watch", "--settle", "0.2", *map(str, arguments)]
    with subprocess.Popen(command, env=environment(**settings), stdout=subprocess.PIPE) as process:
        try:
            assert b"Ctrl-C" in process.stdout.readline()
            yield process
        finally:
            process.kill()


def test_a_line_token_sends_but_sets_nothing_up(service, tmp_path):
    data, token = table(tmp_path / "parts.csv", HEIGHTS[:3]), line_token(service, "by-line")
    refused = service.send(data, "by-line", "--token", token, "--unit", "mm")
    assert (refused.returncode, "can't set a stream up" in refused.stderr) == (1, True)
    result = service.send(data, "by-line", "--token", token)
    assert (result.returncode, service.get("by-line")["scans"]) == (0, 3)


def test_the_service_takes_a_large_scan_as_one_binary_body(service):
    scan = OutgoingScan("large", datetime(2025, 3, 1), np.linspace(0, 1, 50_000), history=True)
    with HttpSender(service.url, line_token(service, "binary"), "binary") as line:
        assert [outcome.status for outcome in line.send([scan, scan])] == ["waiting", "duplicate"]
    assert service.get("binary/parts/large")["history"]


def test_a_table_goes_to_a_secured_kafka(kafka, tmp_path):
    topic, data = kafka.new_topic(), table(tmp_path / "parts.csv", HEIGHTS[:3], id=["a", "b", "c"])
    variables = {f"kafka_{name}": value for name, value in kafka.secure_settings.items()}
    arguments = ["send", data, "--stream", "bead", "--kafka", variables.pop("kafka_bootstrap")]
    refused = run(*arguments, "--unit", "mm", kafka_scans_topic=topic, **variables)
    assert (refused.returncode, "can't be set up through Kafka" in refused.stderr) == (1, True)
    result = run(*arguments, "--history", kafka_scans_topic=topic, **variables)
    assert (result.returncode, result.stdout) == (0, "Kafka confirmed 3 scans.\n")
    scans = [decode(record.value) for record in kafka.records(topic)]
    assert [(scan.part_id, scan.history) for scan in scans] == [(name, True) for name in "abc"]
    np.testing.assert_array_equal([scan.z for scan in scans], HEIGHTS[:3])


def test_a_watcher_that_is_killed_and_loses_its_state_doubles_nothing(service, tmp_path):
    (folder := tmp_path / "exports").mkdir()
    content = table(tmp_path / "all.csv", HEIGHTS[:30]).read_bytes()
    cut = len(b"".join(content.splitlines(keepends=True)[:12])) - 6
    (folder / "log.csv").write_bytes(content[:cut])
    arguments = [folder, "--stream", "watched", "--url", service.url, "--state"]
    token = line_token(service, "watched")
    with watching(*arguments, tmp_path / "first.db", token=token):
        eventually(lambda: service.get("watched")["scans"] >= 10)
    with (folder / "log.csv").open("ab") as log:
        log.write(content[cut:])
    with watching(*arguments, tmp_path / "second.db", token=token) as process:
        assert b"20 waiting, 10 duplicate, 0 rejected" in process.stdout.readline()
        process.terminate()
        assert process.wait() == 0
    assert service.get("watched")["scans"] == 30


def test_help_does_not_import_torch():
    result = varisource("send", "--help", python_options=["-X", "importtime"])
    assert "--watch" in result.stdout
    assert "torch" not in result.stderr


def test_a_long_table_of_channels_starts_a_stream_that_trains(service, tmp_path):
    (data := tmp_path / "press.csv").write_text(long_table(map(stroke, range(40))))
    said = "--channels", "force,travel", "--x-column", "time"
    service.send(data, "channels", *said, "--baseline-parts", 40, "--method", "pca")
    service.await_model("channels")
    data.write_text(long_table(map(stroke, range(39, 42))))
    sent = service.send(data, "channels").stdout  # the model knows its channels
    assert "2 scored" in sent and "1 duplicate" in sent


def test_strokes_that_double_back_are_sent_and_scored_as_plain_curves(service, tmp_path):
    def write(scans, first):
        rows = [
            f"p{n},{x:.4f},{z:.4f}\n"
            for n, scan in enumerate(scans, first)
            for x, z in zip(scan.x, scan.z, strict=True)
        ]
        (path := tmp_path / "press.csv").write_text("part,position,force\n" + "".join(rows))
        return path

    service.send(write(strokes(40, 0)[0], 0), "paths", "--baseline-parts", 40, "--method", "pca")
    service.await_model("paths")
    assert "2 scored" in service.send(write(strokes(2, 1)[0], 40), "paths").stdout
