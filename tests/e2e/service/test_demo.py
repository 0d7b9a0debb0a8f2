import re

import pytest

from tests.e2e.service.processes import eventually, run, running_processes, started


def test_the_demo_finds_the_drift_and_leaves_only_its_report(tmp_path):
    real_database = f"sqlite:///{tmp_path}/plant.db"
    result = run("demo", "--exit", "--line", "gasket", cwd=tmp_path, database_url=real_database)
    assert result.returncode == 0, result.stderr
    moved = re.search(r"has moved .* ([\d.]+) mm to the right", result.stdout)[1]
    began = re.search(r"began at about part G(\d+)", result.stdout)[1]
    assert float(moved) == pytest.approx(0.5, abs=0.1)
    assert int(began) == pytest.approx(1201, abs=50)
    [report] = [path for path in tmp_path.rglob("*") if path.is_file()]
    assert report.as_uri() in result.stdout
    assert "Gasket line" in report.read_text()


def test_the_kinect_line_shows_its_drift_and_without_exit_runs_until_it_is_stopped(tmp_path):
    report = tmp_path / "report.html"
    with started("demo", "--line", "kinect", "--report", report) as demo:
        before, trainer = demo.get("kinect")["scored"], demo.trainer()
        eventually(lambda: demo.get("kinect")["scored"] > before)
    grown = re.search(r"has moved .* ([\d.]+) mm higher", demo.banner)[1]
    assert float(grown) == pytest.approx(3.3, abs=1)  # the last third of a ramp to 4 mm
    assert int(re.search(r"began at about part H(\d+)", demo.banner)[1]) == pytest.approx(
        231, abs=20
    )
    assert "middle bowed" in demo.banner and "towards" in demo.banner  # the other two sources
    assert "Kinect line" in report.read_text()
    assert demo.process.returncode == 0
    assert trainer not in running_processes()
