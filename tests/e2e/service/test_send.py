import socket

import pandas as pd
import pytest

from tests.e2e.service.processes import run
from tests.integration.harness import HEIGHTS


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


def test_undated_files_may_use_the_same_ids(service, tmp_path):
    for rows in (slice(0, 2), slice(2, 4)):
        data = table(tmp_path / "parts.csv", HEIGHTS[rows], part_id=["a", "b"])
        assert service.send(data, "same-ids", "--history").returncode == 0
    part = service.get("same-ids/parts/a")
    assert (part["sequence"], part["history"], len(part["other_scans"])) == (3, True, 1)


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
        (("--token", "wrong"), "The token is not valid"),
        (("--token", " "), "A token is needed"),
        (("--stream", "a/b"), "can't name a stream"),
        (("--baseline-parts", "5"), "greater than or equal to 30"),
        (("--unit", "inch"), "its unit is 'mm'"),
        (("--url", "nowhere"), "is not a URL"),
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
