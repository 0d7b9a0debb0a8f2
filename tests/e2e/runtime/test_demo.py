import re

import pytest

from tests.e2e.processes import eventually, run, running_processes, started


def test_the_demo_finds_the_nozzle_and_leaves_only_its_report(tmp_path):
    real_database = f"sqlite:///{tmp_path}/plant.db"
    result = run("demo", "--exit", "--line", "gasket", cwd=tmp_path, database_url=real_database)
    assert result.returncode == 0, result.stderr
    told = r"faulty parts: .* part G(\d+),.* on nozzle 3 only: .*?([\d.]+) mm to the right"
    [(began, moved)] = re.findall(told, result.stdout)
    assert float(moved) == pytest.approx(0.45, abs=0.08)
    assert int(began) == pytest.approx(1103, abs=8)
    held = r"points to (\d+) parts: those with nozzle 3 that were scanned from G(\d+) on"
    [(count, first)] = re.findall(held, result.stdout)
    assert int(first) <= 1103 and 40 <= int(count) <= 60  # 40 came from the loose nozzle
    assert "It is held under alarm 1." in result.stdout
    [report] = [path for path in tmp_path.rglob("*") if path.is_file()]
    assert report.as_uri() in result.stdout
    assert "Gasket line" in report.read_text()


def test_the_mould_line_is_quiet_through_cavities_and_wear_until_one_cavity_moves(tmp_path):
    result = run("demo", "--exit", "--line", "mould", cwd=tmp_path)
    assert result.returncode == 0, result.stderr
    before, after = result.stdout.split("After 320 good parts: no alarm.")
    accepted = " ".join(re.findall(r"Accepted as normal: .*", before))
    assert "cavity" in accepted and "tool_age" in accepted
    [sentence] = re.findall(r"faulty parts: (.*)", after)
    [(began, moved)] = re.findall(
        r"part M(\d+),.* on cavity 2 only: .*?([\d.]+) mm to the right", sentence
    )
    assert float(moved) == pytest.approx(0.3, rel=0.2)
    assert int(began) == pytest.approx(1322, abs=8)


def test_the_kinect_line_raises_its_alarm_and_runs_until_it_is_stopped(tmp_path):
    report = tmp_path / "report.html"
    with started("demo", "--line", "kinect", "--report", report) as demo:
        before, trainer = demo.get("kinect")["scored"], demo.trainer()
        eventually(lambda: demo.get("kinect")["scored"] > before)
    [(began, grown)] = re.findall(
        r"faulty parts: .* part H(\d+),.* ([\d.]+) mm higher", demo.banner
    )
    assert float(grown) == pytest.approx(4, abs=1)
    assert int(began) == pytest.approx(240, abs=20)  # the ramp runs from 231 to 270
    assert f"{demo.url}/#token={demo.token}" in demo.banner
    assert "middle bowed" in demo.banner and "towards" in demo.banner  # the other two sources
    assert "Kinect line" in report.read_text()
    assert demo.process.exitcode == 0
    assert trainer not in running_processes()


def test_the_press_feeds_a_running_service_and_learns_how_far_to_turn_back(service):
    result = run("demo", "--exit", "--line", "press", "--url", service.url, token=service.token)
    assert result.returncode == 0, result.stderr
    assert service.get("demo-press")["scans"] == 520
    [knob] = service.get("demo-press/alarms")["items"][0]["knobs"]
    assert abs(knob["amount"] - 12) <= knob["margin"] < 3
    told = r"faulty parts: .* in channel force.* lower holding_pressure by [\d.]+ ± [\d.]+ bar"
    assert re.search(told, result.stdout)
    failed = [
        p for p in service.get("demo-press/parts", verdict="fail")["items"] if p["sequence"] > 400
    ]
    assert f"FAIL: part {failed[0]['part_id']} is the first." in result.stdout
    assert f"Verdicts: {120 - len(failed)} pass, {len(failed)} fail, 0 none." in result.stdout
